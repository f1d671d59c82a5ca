#!/usr/bin/env bash
# Runs one worker on each host over ssh, fetches their results and merges them.
#
# Usage: scripts/workers.sh FOLDER HOST... -- ARGUMENT OF `run`...
#
# Every host needs linerate on its PATH, and any file that the arguments name. LEAD is the seconds
# that they get to connect (20), SSH the command that reaches a host, and LINERATE the binary here.
set -euo pipefail

# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
folder=${1:-} hosts=()
shift || true
while (($# > 0)) && [[ $1 != -- ]]; do
    hosts+=("$1")
    shift
done
((${#hosts[@]} > 0 && $# > 1)) || die "usage: scripts/workers.sh FOLDER HOST... -- --brokers HOST:PORT --topic NAME [ARGUMENT...]"
[[ ! -e $folder ]] || die "$folder exists; remove it, or name another folder"
shift
read -ra ssh <<<"${SSH:-ssh -o BatchMode=yes}"
start=$((EPOCHSECONDS + ${LEAD:-20}))
mkdir -p "$folder"
mkfifo "$folder/.alive"
exec 3<>"$folder/.alive"

for index in "${!hosts[@]}"; do
    run=(linerate run "$@" --worker "$index/${#hosts[@]}" --start-at "$start")
    mkdir -p "$folder/workers/$index"
    # The result comes back on standard output. Standard input closes when this script ends,
    # however it does, and that stops the worker.
    "${ssh[@]}" -- "${hosts[index]}" \
        "out=\$(mktemp -d); exec 3<&0; ${run[*]@Q} --out \"\$out\" >&2 & worker=\$!
        { read -r _ <&3; kill \$worker; } >/dev/null 2>&1 & watcher=\$!
        wait \$worker; kill \$watcher; tar -C \"\$out\" -c .; rm -r \"\$out\"" \
        <"$folder/.alive" 3>&- 2>"$folder/workers/$index.log" | tar -C "$folder/workers/$index" -x --no-same-owner 2>/dev/null 3>&- &
done
wait
rm "$folder/.alive"
for index in "${!hosts[@]}"; do
    [[ -e $folder/workers/$index/result.json ]] ||
        die "${hosts[index]} gave no result: $(tail -n 1 "$folder/workers/$index.log")"
done
"${LINERATE:-linerate}" merge "$folder/workers" --out "$folder"
