#!/usr/bin/env bash
# Measures iperf3, ingest and one consumer across a veth pair with an MTU of 1500, shaped to
# 10 Gbit/s. Prints a name and bytes a second for each. It must have a network namespace of its own.
#
# Usage: unshare --user --map-root-user --net shaped-link.sh LINERATE SERVER_CORE CLIENT_CORE
set -euo pipefail

linerate=$1 server_core=$2 client_core=$3
address=10.77.0.1
[[ $(ip -o link | wc -l) == 1 ]] || { echo "run it under unshare --net" >&2; exit 2; }

unshare --net sleep infinity &
far=$!
server=
trap 'kill $far $server; wait; rm -rf data' EXIT
until [[ $(readlink "/proc/$far/ns/net") != "$(readlink /proc/self/ns/net)" ]]; do sleep 0.01; done
near_side=(taskset -c "$client_core")
far_side=(nsenter --target "$far" --net taskset -c "$server_core")

# shape ADDRESS COMMAND...: sets up the end of the link that COMMAND runs at.
shape() {
    "${@:2}" ip address add "$1/24" dev link0
    "${@:2}" ip link set link0 mtu 1500 up
    # The queue holds all that the producers have in flight, so the link loses nothing.
    "${@:2}" tc qdisc add dev link0 root tbf rate 10gbit burst 4mb limit 128mb
}

# iperf NAME [OPTION]
iperf() {
    "${far_side[@]}" iperf3 --server --one-off --bind $address >/dev/null &
    sleep 0.3
    "${near_side[@]}" iperf3 --client $address --omit 1 --time 2 --json "${@:2}" |
        jq -r --arg name "$1" '"\($name) \(.end.sum_received.bits_per_second / 8)"'
    wait $!
}

# ours NAME SIDE SCENARIO...
ours() {
    "${near_side[@]}" "$linerate" run "${@:3}" --brokers "$broker" --warmup 1s --duration 2s --out shaped >said 2>&1 || { cat said >&2; exit 1; }
    echo "$1 $(jq ".$2.wire_bytes_per_second" shaped/result.json)"
}

ip link add link0 type veth peer name link0 netns "$far"
shape $address "${far_side[@]}"
shape 10.77.0.2 "${near_side[@]}"
mkfifo ready
"${far_side[@]}" "$linerate" serve --data-dir data --listen $address:9092 --retention 1GiB >ready &
server=$!
read -r _ _ broker <ready
rm ready

iperf shaped-iperf3-in
ours shaped-ingest produce line-rate --consumers 0
iperf shaped-iperf3-out --reverse
ours shaped-consumer consume single-consumer
