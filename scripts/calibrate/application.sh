#!/usr/bin/env bash
# One try of `ab` on a consumer on librdkafka, which is restarted for each side. It prints the
# judgement and the time that it took.
#
# Usage: application.sh LINERATE BROKER FOLDER NEW_MILLISECONDS [FLAG OF `ab`...]    (the base takes 5 ms a record)
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
linerate=$1 broker=$2 work=$3 name=$(basename "$3")

stop() {
    [[ -s $work/pid ]] || return 0
    kill "$(<"$work/pid")"
    # It leaves its group before it ends, so that the next one need not wait for its session.
    while [[ $(ps -o state= -p "$(<"$work/pid")") == [^Z] ]]; do sleep 0.05; done
}

if [[ $4 == switch ]]; then
    stop
    "$root/target/interop/python/bin/python" "$root/tests/interop/clients/application.py" "$broker" "$name" "$name" 1 "$5" \
        auto.commit.interval.ms=100 fetch.wait.max.ms=50 >/dev/null 2>&1 &
    echo $! >"$work/pid"
    exit
fi

mkdir "$work"
trap stop EXIT
topic=(--brokers "$broker" --topic "$name" --partitions 1 --producers 1)
"$linerate" produce "${topic[@]}" --records 1 --out "$work/first" >/dev/null 2>&1
switch="$0 $linerate $broker $work switch"
"$linerate" ab "${topic[@]}" --watch-group "$name" "${@:5}" --base-command "$switch 5" --new-command "$switch $4" \
    --budget 2min --out "$work/ab" >"$work/said" 2>"$work/told" || (($? == 1)) || { grep '^error' "$work/told" && exit; }
echo "$(sed -n '1s/.*: \([a-z]*\),.*/\1/p' "$work/said"): $SECONDS s, $(find "$work/ab/new" -name result.json | wc -l) pairs," \
    "$(grep -E '^  .*  (worse|better|same|inconclusive)$' "$work/said" | tr -s ' \n' ' ')"
