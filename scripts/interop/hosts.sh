#!/usr/bin/env bash
# Checks three workers in network namespaces, started by scripts/workers.sh. It needs no privilege.
# scripts/interop/install.sh must have run.
set -euo pipefail

cd "$(dirname "$0")/../.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh

# As `hosts.sh -- HOST COMMAND` it stands in for ssh. The last host's clock is 200 ms ahead.
if [[ ${1:-} == -- ]]; then
    clock=()
    [[ $2 != host3 ]] || clock=(faketime -m --exclude-monotonic -f +0.2)
    # shellcheck disable=SC2016
    exec ip netns exec "$2" unshare --uts sh -c 'hostname "$1"; shift; exec "$@"' - "$2" "${clock[@]}" sh -c "$3"
elif [[ ${1:-} != inside ]]; then
    need ip:iproute2 faketime
    LINERATE=${LINERATE:-$(build dev)} exec unshare --map-root-user --net --mount "$0" inside
fi

work=$(mktemp -d)
server='' listener=''
trap 'kill $server $listener; wait; rm -rf "$work"' EXIT
PATH=$(dirname "$LINERATE"):$PATH

mount -t tmpfs none /run
ip link set lo up
ip link add switch up type bridge
ip address add 10.9.0.254/24 dev switch
for number in 1 2 3; do
    ip netns add "host$number"
    ip link add "port$number" up master switch type veth peer eth0 netns "host$number"
    ip -n "host$number" address add "10.9.0.$number/24" dev eth0
    ip -n "host$number" link set eth0 up
done
mkfifo "$work/ready"
"$LINERATE" serve --data-dir "$work/data" --listen 10.9.0.254:0 --retention 256MiB --shards 2 >"$work/ready" &
server=$!
read -r _ _ broker <"$work/ready"
"$LINERATE" probe --listen 10.9.0.254:0 >"$work/ready" &
listener=$!
read -r _ _ peer <"$work/ready"

found() {
    jq -c "$1" "$work/all/result.json"
}

SSH=$0 LEAD=8 scripts/workers.sh "$work/all" host{1..3} -- --brokers "$broker" --topic load \
    --name "it's \$HOME" --partitions 8 --producers 50 --rate 10000/s --min-rate 0% --warmup 1s --duration 7s
cp "$work/all/report.html" target/merged.html
expect "three hosts merge into one pass" '["pass",["host1","host2","host3"]]' "$(found '[.verdict, [.fleet.workers[].host]]')"
expect "arguments reach the hosts as typed" "\"it's \$HOME\"" "$(found .name)"
expect "together they keep the whole schedule" '[80000,80000,50]' \
    "$(found '[.verify.acknowledged, .verify.received, .generator.producers]')"
expect "the bound covers a clock that is 200 ms ahead" true "$(found '.fleet.clock_bound_us >= 200000')"
for side in produce:ack consume:end-to-end; do
    java -cp 'target/interop/jars/*' org.HdrHistogram.HistogramLogProcessor -i "$work/all/latency.hlog" \
        -tag "${side#*:}" -outputValueUnitRatio 1 >"$work/percentiles"
    expect "Java's HdrHistogram finds the count and maximum of ${side#*:}" \
        "$(found ".${side%:*}.latency_us | [.max, .count]")" \
        "$(sed -nE 's/^#\[Max *= *([0-9]+).*count *= *([0-9]+).*/[\1,\2]/p' "$work/percentiles")"
done
expect "one host probes the link to another" true \
    "$(ip netns exec host1 "$LINERATE" probe "$peer" --only link --duration 100ms --json | jq '.link.send_bytes_per_second > 0')"
