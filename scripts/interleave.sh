#!/usr/bin/env bash
# Runs two builds of linerate in turns, so that the machine's drift hits both alike.
#
# Usage: scripts/interleave.sh BASE_BINARY NEW_BINARY TRIALS FOLDER [ARGUMENT OF `run`...]
#
# Afterwards: linerate compare FOLDER/base FOLDER/new
set -euo pipefail

# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
(($# >= 4)) || die "usage: scripts/interleave.sh BASE_BINARY NEW_BINARY TRIALS FOLDER [ARGUMENT...]"
[[ $3 =~ ^[1-9][0-9]*$ ]] || die "$3 is not a number of trials; give one like 10"
[[ ! -e $4 ]] || die "$4 exists; remove it, or name another folder"
declare -A binary=([base]=$1 [new]=$2)

trap 'exit 130' INT TERM
order=(base new)
for ((trial = 1; trial <= $3; trial++)); do
    for side in "${order[@]}"; do
        # A run that fails is for `compare` to judge. One that could not run ends this.
        "${binary[$side]}" run "${@:5}" --out "$4/$side/$trial" || (($? == 1))
        [[ -e $4/$side/$trial/result.json ]] || die "${binary[$side]} wrote no result"
        if grep -q '"verdict": "interrupted"' "$4/$side/$trial/result.json"; then die "the run was interrupted"; fi
    done
    order=("${order[1]}" "${order[0]}")
done
