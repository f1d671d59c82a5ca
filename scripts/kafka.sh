#!/usr/bin/env bash
# Starts and stops Apache Kafka in KRaft mode on loopback, with its files in target/kafka.
#
#   scripts/kafka.sh start [1|3]    prints the brokers' addresses once they serve
#   scripts/kafka.sh stop           also deletes their data
#
# KAFKA_PORT (19092) is the first port. KAFKA_PARTITION_MIB (32) is each partition's retention.
# The cluster is stopped if its data outgrows KAFKA_DATA_MIB (2048).
set -euo pipefail

cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
home=$PWD/target/kafka
classes=$PWD/target/interop/jars/'*'
first_port=${KAFKA_PORT:-19092}
controller=127.0.0.1:$((first_port + 3))

address() {
    echo "127.0.0.1:$((first_port + $1 - 1))"
}

# properties NODE: node 1 is also the controller.
properties() {
    local roles=broker listeners
    listeners=PLAINTEXT://$(address "$1")
    if (($1 == 1)); then
        roles+=,controller
        listeners+=,CONTROLLER://$controller
    fi
    # Without the last four, Kafka keeps over a minute of writes whatever its retention says.
    cat <<EOF
node.id=$1
process.roles=$roles
listeners=$listeners
advertised.listeners=PLAINTEXT://$(address "$1")
controller.listener.names=CONTROLLER
controller.quorum.voters=1@$controller
log.dirs=$home/data/$1
offsets.topic.replication.factor=1
log.retention.bytes=$((${KAFKA_PARTITION_MIB:-32} << 20))
log.segment.bytes=$((8 << 20))
log.retention.check.interval.ms=1000
log.initial.task.delay.ms=0
log.segment.delete.delay.ms=0
EOF
}

# The ids of this script's brokers that are running. An id in an old file may be another's by now.
running() {
    local id
    [[ -f $home/pids ]] || return 0
    while read -r id; do
        if grep -qsF "$home/" "/proc/$id/cmdline"; then echo "$id"; fi
    done <"$home/pids"
}

stop() {
    running | xargs -r kill -KILL
    while [[ -n $(running) ]]; do sleep 0.1; done
    rm -rf "$home/data" "$home/pids"
}

guard_disk() {
    while sleep 1 && [[ -n $(running) ]]; do
        if (($(du -sm "$home/data" | cut -f1) > ${KAFKA_DATA_MIB:-2048})); then
            echo "stopping Kafka: its data outgrew KAFKA_DATA_MIB"
            stop
        fi
    done
}

start() {
    local count=$1 node cluster deadline=$((SECONDS + 120))
    [[ -z $(running) ]] || die "Kafka is running already; stop it with scripts/kafka.sh stop"
    fetch_kafka_jars >&2
    need kcat jq >&2
    stop
    mkdir -p "$home/data"
    cluster=$(java -cp "$classes" kafka.tools.StorageTool random-uuid)
    for ((node = 1; node <= count; node++)); do
        properties "$node" >"$home/$node.properties"
        java -cp "$classes" kafka.tools.StorageTool format --cluster-id="$cluster" -c "$home/$node.properties" >/dev/null
        java -Xmx1g -cp "$classes" kafka.Kafka "$home/$node.properties" </dev/null >"$home/$node.log" 2>&1 &
        echo $! >>"$home/pids"
    done
    guard_disk </dev/null >"$home/guard.log" 2>&1 &
    until [[ $(kcat -L -J -m 2 -b "$(address 1)" 2>/dev/null | jq '.brokers | length') == "$count" ]]; do
        if ((SECONDS > deadline || $(running | wc -l) < count)); then
            stop
            die "Kafka did not start; check that ports $first_port to $((first_port + 3)) are free"
        fi
        sleep 1
    done
    for ((node = 1; node <= count; node++)); do address "$node"; done | paste -sd,
}

case "$*" in
start | "start 1" | "start 3") start "${2:-1}" ;;
stop) stop ;;
*) die "usage: scripts/kafka.sh start [1|3] | stop" ;;
esac
