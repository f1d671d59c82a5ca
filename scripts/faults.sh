#!/usr/bin/env bash
# The long tests of docs/guarantees.md, on loopback.
#
# Usage: scripts/faults.sh kills | bad-peers | full-disk | soak
set -euo pipefail

cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
need jq python3
linerate=${LINERATE:-$(build release)}
work=$(mktemp -d -p "$PWD/target")
started=()
trap '((${#started[@]} == 0)) || kill "${started[@]}" 2>/dev/null; wait; rm -rf "$work"' EXIT

# serve OPEN_FILES ARGUMENT...
serve() {
    mkfifo "$work/ready"
    (ulimit -n "$1" && exec "$linerate" serve --listen 127.0.0.1:0 --data-dir "$work/data" "${@:2}" >"$work/ready") &
    server=$! started+=($!)
    read -r _ _ broker <"$work/ready"
}

# pester [churn]
pester() {
    "$linerate" produce --brokers "$broker" --topic bait --partitions 1 --records 600000 --rate max --out "$work/bait" >/dev/null
    python3 scripts/faults/bad_peers.py "${broker#*:}" "$@" &
    peers=$! started+=($!)
}

still_pestered() {
    kill -0 "$peers" 2>/dev/null || die "the bad peers ended early"
}

# mebibytes FIELD: of the server's status.
mebibytes() {
    awk -v field="$1:" '$1 == field { print int($2 / 1024) }' "/proc/$server/status"
}

descriptors() {
    find "/proc/$server/fd" -mindepth 1 | wc -l
}

found() {
    jq -c "$1" "$work/out/result.json"
}

kills() {
    "$linerate" run --chaos kill --chaos-every 400ms --acks all --shards "${SHARDS:-1}" --producers 50 --rate 50000/s \
        --warmup 0 --duration 150s --out "$work/out"
    expect "200 kills or more" true "$(found '.strikes | length >= 200')"
    expect "the whole schedule arrived once" '[7500000,7500000]' "$(found '[.verify.acknowledged, .verify.received]')"
}

bad-peers() {
    serve 8192 --retention 1GiB
    pester
    sleep 15
    echo "the server has $(descriptors) of 8192 descriptors in use"
    expect "the bad peers hold over 1000 of them" 1 $(($(descriptors) > 1000))
    "$linerate" run --brokers "$broker" --producers 50 --rate 50000/s --duration 30s --out "$work/out"
    still_pestered
    echo "its peak memory was $(mebibytes VmHWM) MiB"
    expect "it stayed under 512 MiB" 1 $(($(mebibytes VmHWM) < 512))
}

# On a small tmpfs in a mount namespace of its own.
full-disk() {
    [[ -n ${IS_INSIDE:-} ]] || { IS_INSIDE=1 LINERATE=$linerate unshare --map-root-user --mount scripts/faults.sh full-disk && return; } || exit
    mkdir "$work/data"
    mount -t tmpfs -o size=200m none "$work/data"
    trap 'kill "${started[@]}"; wait; umount --lazy "$work/data"; rm -rf "$work"' EXIT
    fallocate -l 100m "$work/data/ballast"
    serve 1024 2>"$work/errors"
    local to=(--brokers "$broker" --topic logs) load=(--partitions 1 --producers 4 --rate max --acks all --timeout 3s)
    "$linerate" produce "${to[@]}" "${load[@]}" --records 400000 --out "$work/out" >/dev/null 2>&1 && die "it never filled"
    expect "producers get Kafka's storage error" true "$(found '.generator.first_error | contains("KAFKA_STORAGE_ERROR")')"
    expect "some records were acknowledged first" true "$(found '.verify.acknowledged > 0')"
    "$linerate" consume "${to[@]}" --expect "$work/out" --out "$work/read" >/dev/null
    expect "all that was acknowledged can be read meanwhile" "$(found .verify.acknowledged)" "$(jq .verify.received "$work/read/result.json")"
    rm "$work/data/ballast"
    "$linerate" run "${to[@]}" "${load[@]}" --records 100000 --out "$work/out" >/dev/null
    expect "it takes records again once there is room" 100000 "$(found .verify.received)"
}

soak() {
    serve 8192 --retention 1GiB
    pester churn
    "$linerate" run --brokers "$broker" --acks all --producers 100 --rate 20000/s --duration 10min --out "$work/out" 2>/dev/null &
    local run=$!
    for _ in {1..60}; do
        sleep 10
        echo "[$(mebibytes VmRSS), $(descriptors)]"
    done >"$work/samples"
    wait "$run"
    still_pestered
    # The first two minutes fill the retention budget.
    jq -sc 'def median: sort | .[length / 2 | floor];
        [.[12:24], .[48:] | transpose | map(median)] | transpose | {mebibytes: .[0], descriptors: .[1]}' "$work/samples" | tee "$work/levels"
    expect "minutes 9 and 10 are within 5% of minutes 3 and 4" true "$(jq 'all(.[1] <= .[0] * 1.05)' "$work/levels")"
}

case ${1:-} in
kills | bad-peers | full-disk | soak) "$1" ;;
*) die "usage: scripts/faults.sh kills | bad-peers | full-disk | soak" ;;
esac
