#!/usr/bin/env bash
# Checks the server against six Kafka clients and Kafka's tools. scripts/interop/install.sh must have run.
# Usage: scripts/interop/server.sh [LOG_FILE]    (for kcat to write and read back; default: generated lines)
set -euo pipefail

log=${1:+$(realpath "$1")}
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
linerate=${LINERATE:-$(build dev)}
work=$(mktemp -d)
server=
launcher=()
shards=1
trap '[[ -z $server ]] || kill "$server"; wait; rm -rf "$work"' EXIT

start_server() {
    mkfifo "$work/ready"
    "${launcher[@]}" "$linerate" serve --data-dir "$work/data" --listen 127.0.0.1:0 --retention 512MiB --shards "$shards" \
        >"$work/ready" &
    server=$!
    read -r _ _ broker <"$work/ready"
    rm "$work/ready"
}

stop_server() {
    kill -TERM "$server"
    wait "$server"
    server=
}

restart_server() {
    stop_server
    start_server
}

client() {
    timeout 90 scripts/interop/client.sh "$@"
}

tool() {
    client tool "$1" --bootstrap-server "$broker" "${@:2}"
}

read_topic() {
    timeout 60 kcat -C -b "$broker" -t "$1" -e -q -X check.crcs=true "${@:2}"
}

# consumed TOPIC KEY: a figure from linerate's own reading of a topic.
consumed() {
    "$linerate" consume --brokers "$broker" --topic "$1" --out "$work/read" >"$work/said" || die "$(cat "$work/said")"
    jq "$2" "$work/read/result.json"
}

# lines LABEL: 200 distinct lines that compress well even one at a time.
lines() {
    seq -f "%08.0f $1 $(printf 'padding %.0s' {1..100})" 200
}

check_kcat_and_the_harness() {
    timeout 60 kcat -P -b "$broker" -t lines -l "$log"
    "$linerate" produce --brokers "$broker" --topic stamped --records 123457 --out "$work/sent" >/dev/null
    restart_server
    expect "kcat reads back its own bytes after a restart" "$(sha256sum <"$log")" "$(read_topic lines | sha256sum)"
    expect "kcat counts the 123457 records that linerate reports" \
        "$(jq .produce.records "$work/sent/result.json")" "$(read_topic stamped | wc -l)"
    expect "linerate counts what kcat produced" "$(wc -l <"$log")" "$(consumed lines .verify.unstamped)"
    for codec in "${codecs[@]}"; do
        "$linerate" produce --brokers "$broker" --topic "$codec" --compression "$codec" --records 5000 \
            --partitions 1 --producers 1 --out "$work/sent" >/dev/null
        expect "Java reads linerate's $codec" 5000 "$(client java consume "$broker" "$codec" 5000 | wc -l)"
    done
}

check_client() {
    local name=$1 before=0 after
    tool TopicCommand --create --topic "$name" --partitions 4 >/dev/null
    for codec in "${codecs[@]}" none; do
        lines "$codec" | client "$name" produce "$broker" "$name" "$codec"
        # Some clients stop compressing in silence when they mistrust a broker.
        after=$(consumed "$name" .consume.wire_bytes)
        ((after > before)) || die "$name wrote nothing with $codec"
        [[ $codec == none ]] || ((after - before < 80000)) || die "$name did not compress with $codec"
        before=$after
    done
    expect "$name produces with every codec and consumes in a group" \
        "$(for codec in "${codecs[@]}" none; do lines "$codec"; done | sort | sha256sum)" \
        "$(client "$name" consume "$broker" "$name" 1000 | sort | sha256sum)"
    restart_server
    lines later | client "$name" produce "$broker" "$name" none
    expect "$name resumes from its committed offsets after a restart" \
        "$(lines later | sha256sum)" "$(client "$name" consume "$broker" "$name" 200 | sort | sha256sum)"
}

check_kafka_tools() {
    tool ProducerPerformance --topic perf --num-records 50000 --record-size 200 --throughput -1 >/dev/null
    expect "kafka-producer-perf-test" 50000 "$(consumed perf .consume.records)"
    expect "kafka-consumer-perf-test" 50000 \
        "$(tool ConsumerPerformance --topic perf --num-records 50000 | awk -F', ' 'END { print $5 }')"
    expect "kafka-topics --describe" 4 "$(tool TopicCommand --describe --topic java | grep -c 'Leader: ')"
    expect "kafka-consumer-groups --list" 1 "$(tool consumer.group.ConsumerGroupCommand --list | grep -cx java)"
    expect "kafka-consumer-groups --describe" 1200 \
        "$(tool consumer.group.ConsumerGroupCommand --describe --group java | awk '$1 == "java" { sum += $4 } END { print sum }')"
    expect "kafka-get-offsets by time" "perf:0:0" "$(tool GetOffsetShell --topic perf --time 1)"
}

# The kernel's count is the whole machine's, so it is the lowest readings that tell.
check_idleness() {
    expect "an idle server does not count as waiting for I/O" 0 \
        "$(for _ in {1..40}; do sleep 0.03 && awk '$1 == "procs_blocked" { print $2 }' /proc/stat; done | sort -n | sed -n 5p)"
}

# The first batch of a new log is damaged, and then written off.
check_repair() {
    rm -rf "$work/data"
    start_server
    "$linerate" produce --brokers "$broker" --topic rotten --partitions 1 --producers 1 --records 100 --rate max \
        --batch-size 1B --out "$work/sent" >/dev/null
    stop_server
    printf rot | dd of="$work/data/log/00000000.segment" bs=1 seek=150 conv=notrunc status=none
    "$linerate" check "$work/data" --repair >/dev/null
    start_server
    expect "kcat reads past a repair" 99 "$(read_topic rotten | wc -l)"
    expect "Java reads past a repair" 99 "$(client java consume "$broker" rotten 99 | wc -l)"
    stop_server
}

if [[ -z $log ]]; then
    log=$work/lines.log
    seq -f 'line %.0f of a log with some ünïcode in it' 200000 >"$log"
fi
codecs=(gzip snappy lz4 zstd)

check_server() {
    echo "== $shards shard(s) ${launcher[*]}"
    rm -rf "$work/data"
    start_server
    check_kcat_and_the_harness
    for name in kcat java confluent-kafka kafka-python franz-go sarama; do
        check_client "$name"
    done
    check_kafka_tools
    check_idleness
    stop_server
}

shards=1 check_server
shards=2 check_server
launcher=(scripts/without-io-uring.py)
shards=2 check_server
launcher=()
shards=1 check_repair
