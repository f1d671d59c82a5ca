#!/usr/bin/env bash
# Checks the harness against three Apache Kafka brokers. scripts/interop/install.sh must have run.
# Usage: scripts/interop/harness.sh [LOG_FILE]    (by its full path, for the plan; default: generated events)
set -euo pipefail

cd "$(dirname "$0")/../.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
linerate=${LINERATE:-$(build dev)}
work=$(mktemp -d)
scenario=scripts/interop/any-cluster.toml
files=$PWD/target/kafka
kafka=
trap '[[ -z $kafka ]] || scripts/kafka.sh stop; wait; rm -rf "$work"' EXIT

client() {
    timeout 90 scripts/interop/client.sh "$@"
}

tool() {
    client tool "$1" --bootstrap-server "$kafka" "${@:2}" >/dev/null
}

# measure FILTER ARGUMENT...: what jq's FILTER finds in the result of a run that passes.
measure() {
    "$linerate" "${@:2}" --out "$work/out" >"$work/said" 2>&1 || die "$(cat "$work/said")"
    jq -c "$1" "$work/out/result.json"
}

# eventually WHAT EXPECTED COMMAND...: for what brokers do in the background.
eventually() {
    local deadline=$((SECONDS + 60))
    until [[ $("${@:3}") == "$2" ]] || ((SECONDS > deadline)); do sleep 1; done
    expect "$1" "$2" "$("${@:3}")"
}

# changed FILE LINE...: the name of a copy of a client's properties, with these lines added.
changed() {
    cat "$files/$1" <(printf '%s\n' "${@:2}") >"$work/changed.properties"
    echo "$work/changed.properties"
}

# refused WHAT CAUSE ARGUMENT...
refused() {
    local status=0
    timeout 10 "$linerate" run --records 1 "${@:3}" --out "$work/out" 2>"$work/said" || status=$?
    grep -q "$2" "$work/said" || die "$1: $(cat "$work/said")"
    expect "$1 is named within 10 s" 2 "$status"
}

check_one_scenario_everywhere() {
    local facts='[.verify.received, .cluster.brokers, .cluster.replicas, .cluster.topic_settings["min.insync.replicas"], .cluster.security]'
    expect "the scenario passes on linerate's server" '[30000,1,1,null,"PLAINTEXT"]' \
        "$(measure "$facts" run $scenario --retention 64MiB)"
    expect "and on three brokers" '[30000,3,3,"2","PLAINTEXT"]' "$(measure "$facts" run $scenario --brokers "$kafka")"
    expect "and with TLS and SCRAM" '[30000,3,3,"2","SASL_SSL, SCRAM-SHA-512"]' \
        "$(measure "$facts" run $scenario --client-config "$files/sasl.properties")"
    expect "no password is in what it wrote" "grep: 1" "$(grep -rlF "$password" "$work"; echo "grep: $?")"
    expect "and with mutual TLS" '[30000,3,3,"2","SSL"]' "$(measure "$facts" run $scenario --client-config "$files/mutual.properties")"
    for mechanism in PLAIN SCRAM-SHA-256; do
        expect "$mechanism" 200 \
            "$(measure .verify.received run $scenario --records 100 --client-config "$(changed sasl.properties sasl.mechanism=$mechanism)")"
    done
    openssl pkcs8 -topk8 -in "$files/client.key" -out "$work/locked.key" -passout "pass:$password"
    expect "an encrypted PEM key" 200 "$(measure .verify.received run $scenario --records 100 --client-config \
        "$(changed mutual.properties "ssl.key.location=$work/locked.key" "ssl.certificate.location=$files/client.pem")")"
    for codec in gzip snappy lz4 zstd; do
        expect "$codec on two topics" 10000 \
            "$(measure .verify.received run $scenario --brokers "$kafka" --records 5000 --topics 2 --compression $codec)"
    done
    topics() { kcat -L -J -b "$kafka" | jq '.topics | length'; }
    eventually "the runs left no topic behind" 0 topics
}

check_refusals() {
    refused "a wrong password" "refused the user name or password" --client-config "$(changed sasl.properties sasl.password=wrong)"
    refused "an untrusted certificate" "untrusted TLS certificate" \
        --client-config "$(changed sasl.properties "ssl.truststore.location=$files/client.pem")"
    refused "a missing client certificate" "client certificate" --client-config "$(changed mutual.properties ssl.keystore.location=)"
    refused "a missing login" "listener with SASL" --client-config "$(changed sasl.properties security.protocol=SSL)"
    refused "missing TLS" "expects TLS" --client-config "$(changed sasl.properties security.protocol=PLAINTEXT)"
    refused "needless TLS" "listener with TLS" --client-config "$files/sasl.properties" --brokers "$kafka"
    refused "a controller's port" "KRaft controller" --brokers "127.0.0.1:$((${KAFKA_PORT:-19092} + 3))"
    refused "compaction without keys" "add --keys" --brokers "$kafka" --topic-config cleanup.policy=compact
    refused "too many replicas" "lower --replication-factor" --brokers "$kafka" --replication-factor 4
}

check_keys() {
    placed() { kcat -C -b "$kafka" -t "$1" -e -q -f '%k %p\n' | sort -u; }
    measure . produce --brokers "$kafka" --topic ours --partitions 7 --producers 1 --keys sequential --key-count 500 --records 500 >/dev/null
    tool TopicCommand --create --topic theirs --partitions 7
    placed ours | sed 's/ /\t/' | tool ConsoleProducer --topic theirs --reader-property parse.key=true
    expect "500 keys are placed as Java places them" 500 "$(comm -12 <(placed ours) <(placed theirs) | wc -l)"
}

check_other_producers_topics() {
    local read=(consume --brokers "$kafka" --topic) groups
    seq 200 | client java produce "$kafka" foreign lz4
    expect "linerate reads what Java wrote" 200 "$(measure .verify.unstamped "${read[@]}" foreign)"
    client confluent-kafka transact "$kafka" transactions
    eventually "committed records are read and aborted ones skipped" "[130,70]" \
        measure '[.verify.received, .verify.aborted]' "${read[@]}" transactions
    expect "uncommitted ones are read on request" 205 "$(measure .verify.received "${read[@]}" transactions --isolation read-uncommitted)"

    measure . produce --brokers "$kafka" --topic compacted --partitions 1 --producers 2 --keys zipf --records 40000 --rate max \
        --topic-config cleanup.policy=compact,segment.bytes=1048576,min.cleanable.dirty.ratio=0.01 >/dev/null
    mv "$work/out" "$work/sent"
    eventually "a compacted topic has no loss and no gap" "[true,40000,0]" \
        measure '.verify | [.compacted > 0 and .received > 0, .received + .compacted, .lost + .gaps]' "${read[@]}" compacted \
        --expect "$work/sent" --allow-expired
    groups=$(client tool consumer.group.ConsumerGroupCommand --bootstrap-server "$kafka" --list)
    expect "reading made no group" "" "$groups"
}

# exported TOPIC FILTER: what jq's FILTER finds in the checkpoint of that topic's table.
exported() {
    jq -c "$2" "$work/$1/_checkpoint.json"
}

# It reads the topics of the check before.
check_export() {
    local export=("$linerate" export --brokers "$kafka" --max-rejected 100%) topic follower
    for topic in transactions compacted transactions compacted; do
        "${export[@]}" --topic $topic --to "$work/$topic" >/dev/null
    done
    expect "an export takes committed records only, and once" 130 "$(exported transactions .counters.read)"
    expect "an export passes over what was compacted" "[true,0,40000]" \
        "$(exported compacted '[(.counters.written | 0 < . and . < 40000), .counters.expired, .marks.partitions[0].next]')"

    measure . produce --brokers "$kafka" --topic growing --partitions 1 --records 100 >/dev/null
    timeout 90 "${export[@]}" --topic growing --to "$work/growing" --follow --commit-every 100ms >/dev/null 2>&1 &
    follower=$!
    tool TopicCommand --alter --topic growing --partitions 3
    measure . produce --brokers "$kafka" --topic growing --records 900 >/dev/null
    eventually "an export follows a topic into new partitions" "[1000,3]" exported growing '[.counters.written, (.marks.partitions | length)]'
    kill -TERM $follower
    wait $follower
}

check_quota() {
    java -cp "target/interop/jars/*" kafka.admin.ConfigCommand --bootstrap-server "$kafka" --alter \
        --entity-type clients --entity-name limited --add-config producer_byte_rate=100000 >/dev/null
    echo client.id=limited >"$work/limited.properties"
    eventually "a quota is noticed" true measure '.generator.throttled_seconds > 0' run --brokers "$kafka" \
        --client-config "$work/limited.properties" --partitions 1 --producers 1 --in-flight 1 --rate max --records 6000
}

# It uses the quota of the check before. Each broker counts for itself, so all trials share one partition.
check_the_gate_under_a_quota() {
    local load=(run --brokers "$kafka" --topic gated --partitions 1 --producers 1 --rate 500KB/s --min-rate 0% --warmup 0s --duration 1500ms --repeat 3) status=0
    "$linerate" "${load[@]}" --out "$work/free" >"$work/said" 2>&1 || die "$(cat "$work/said")"
    "$linerate" "${load[@]}" --client-config "$work/limited.properties" --out "$work/limited" >"$work/said" 2>&1 || (($? == 1))
    "$linerate" compare "$work/free" "$work/limited" >"$work/said" || status=$?
    ((status == 1)) || cat "$work/said" >&2
    expect "the gate fails a run under a quota, and tells of it" "1 true" \
        "$status $(grep -q 'this measured a quota' "$work/said" && echo true)"
}

check_the_plan() {
    local sample=${1:-$work/events.log}
    if (($# == 0)); then
        measure . produce --brokers "$kafka" --topic events --partitions 1 --producers 1 --records 10000 >/dev/null
        kcat -C -b "$kafka" -t events -e -q >"$sample"
    fi
    LINERATE=$linerate scripts/interop/plan.sh "$kafka" "$sample"
}

check_a_lagging_follower() {
    local follower
    follower=$(sed -n 3p "$files/pids")
    tool TopicCommand --create --topic lagging --replica-assignment 1:3
    (sleep 2 && kill -STOP "$follower" && sleep 4 && kill -CONT "$follower") &
    expect "at acks=1, what a follower has yet to copy is not lost" 0 \
        "$(measure .verify.lost run --brokers "$kafka" --topic lagging --rate 1000/s --min-rate 0% --producers 1 --warmup 0 --duration 3s)"
    wait $!
}

# Last, since the cluster is a broker short afterwards.
check_a_killed_leader() {
    (sleep 4 && scripts/kafka.sh kill 3) &
    expect "with a leader killed, nothing is lost or duplicated" "[100000,200000,true]" \
        "$(measure '[.verify.acknowledged, .verify.received, .cluster.leader_changes > 0]' run $scenario --brokers "$kafka" --duration 20s)"
    expect "the report tells of the stall" 1 "$(grep -c 'Writes stalled for' "$work/out/report.html")"
}

kafka=$(scripts/kafka.sh start 3 secure)
password=$(sed -n 's/^ssl.keystore.password=//p' "$files/mutual.properties")
check_one_scenario_everywhere
check_refusals
check_keys
check_other_producers_topics
check_export
check_the_plan "$@"
check_quota
check_the_gate_under_a_quota
check_a_lagging_follower
check_a_killed_leader
