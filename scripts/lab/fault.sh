#!/usr/bin/env bash
# Makes one thing go wrong in the lab of scripts/lab.sh, after it has healed the last.
#
#   fault.sh pause       broker 3 stands still for a fifth of each second
#   fault.sh delay       broker 3 is 300 ms away
#   fault.sh follower    broker 3's fetches from the other brokers take 100 ms longer
#   fault.sh handler     broker 3 has one request handler thread
#   fault.sh down        broker 3 is killed
#   fault.sh shape       this shell's link carries 100 Mbit/s
#   fault.sh loss        it loses 1% of its packets
#   fault.sh far         it has a round trip of 40 ms
#   fault.sh none
set -euo pipefail

cd "$(dirname "$0")/../.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
[[ -d /run/lab && -n ${KAFKA_NETWORK:-} ]] || die "there is no lab here; start one with scripts/lab.sh"
router=(nsenter --net=/run/netns/router)
client=$KAFKA_NETWORK.0.2
third=$(sed -n 3p "$KAFKA_FOLDER/pids")

# undo_by COMMAND: it is run when the fault is healed.
undo_by() {
    echo "$*" >>/run/lab/undo
}

in_background() {
    "$@" </dev/null >/dev/null 2>&1 &
    undo_by "kill $!"
}

# delay MILLISECONDS SELECTOR...: for the packets that `ip rule` selects so.
delay() {
    in_background "${router[@]}" python3 scripts/lab/delay_line.py line "$1"
    timeout 10 sh -c 'until ip -n router link set line up txqueuelen 10000 2>/dev/null; do sleep 0.05; done' ||
        die "the delay line did not start; check that you may open /dev/net/tun"
    ip -n router route add default dev line table 7
    ip -n router rule add priority 1 iif line lookup main
    ip -n router rule add priority 2 "${@:2}" lookup 7
    undo_by "ip -n router rule delete priority 1; ip -n router rule delete priority 2"
    undo_by "while ip -n router link show line >/dev/null 2>&1; do sleep 0.05; done"
}

stutter() {
    trap 'kill -CONT "$third"; exit' TERM
    while kill -STOP "$third"; do
        sleep 0.2
        kill -CONT "$third"
        sleep 0.8 &
        wait $!
    done
}

# handlers COUNT...: Kafka lets the number only halve or double at a time.
handlers() {
    local count
    for count in "$@"; do
        java -XX:TieredStopAtLevel=1 -cp 'target/interop/jars/*' kafka.admin.ConfigCommand --bootstrap-server "$BROKERS" \
            --alter --broker 3 --add-config "num.io.threads=$count" >/dev/null
    done
}

# await_leaders COUNT: until the topic `even` has so many leaders, and as many replicas in sync.
await_leaders() {
    local deadline=$((SECONDS + 120))
    until kcat -L -J -b "${BROKERS%%,*}" -t even 2>/dev/null |
        jq -e --argjson count "$1" '.topics[0].partitions | [(map(.leader) | unique), .[].isrs | length] | unique == [$count]' >/dev/null; do
        ((SECONDS < deadline)) || die "the cluster did not settle; see $KAFKA_FOLDER/3.log"
        sleep 1
    done
}

case ${1:-} in
pause | delay | follower | handler | down | shape | loss | far | none) ;;
*) die "usage: fault.sh pause | delay | follower | handler | down | shape | loss | far | none" ;;
esac

if [[ -f /run/lab/undo ]]; then
    undoing=$(cat /run/lab/undo)
    rm /run/lab/undo
    eval "$undoing"
    third=$(sed -n 3p "$KAFKA_FOLDER/pids")
fi

case $1 in
pause) in_background stutter ;;
delay) delay 300 iif port3 ;;
follower) delay 100 iif port3 ipproto tcp dport "$KAFKA_PORT" ;;
far) delay 40 to "$client" ;;
handler)
    handlers 4 2 1
    undo_by handlers 2 4 8
    ;;
down)
    scripts/kafka.sh kill 3
    undo_by "scripts/kafka.sh revive 3; await_leaders 3"
    await_leaders 2
    ;;
shape)
    shaper=(root tbf rate 100mbit burst 128kb latency 100ms)
    tc qdisc add dev eth0 "${shaper[@]}"
    tc -n router qdisc add dev port0 "${shaper[@]}"
    undo_by "tc qdisc delete dev eth0 root; tc -n router qdisc delete dev port0 root"
    ;;
loss)
    "${router[@]}" nft "table ip loss { chain forward { type filter hook forward priority 0
        ip saddr $client numgen random mod 100 < 1 drop; ip daddr $client numgen random mod 100 < 1 drop; }; }"
    undo_by "${router[*]} nft delete table ip loss"
    ;;
esac
