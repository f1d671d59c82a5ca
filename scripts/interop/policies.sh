#!/usr/bin/env bash
# Checks the harness against three Apache Kafka brokers with the policies of a managed cluster: ACLs,
# a short idle timeout, quotas and racks. It also checks transactions.
# scripts/interop/install.sh must have run. KAFKA_VERSION chooses the release.
set -euo pipefail

cd "$(dirname "$0")/../.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
linerate=${LINERATE:-$(build dev)}
work=$(mktemp -d)
kafka=
trap '[[ -z $kafka ]] || scripts/kafka.sh stop; wait; rm -rf "$work"' EXIT
small=(--rate 2000/s --min-rate 0% --producers 4 --partitions 3 --replication-factor 3 --warmup 0s --duration 2s)

# tool CLASS ARGUMENT...: Kafka's present tools serve every release of the broker.
tool() {
    timeout 90 java -XX:TieredStopAtLevel=1 -cp "target/interop/jars/*" "$1" --bootstrap-server "$kafka" "${@:2}"
}

# measure FILTER ARGUMENT...: what jq's FILTER finds in the result of a run that passes.
measure() {
    "$linerate" "${@:2}" --out "$work/out" >"$work/said" 2>&1 || die "$(cat "$work/said")"
    jq -c "$1" "$work/out/result.json"
}

# refused WHAT CAUSE ARGUMENT...
refused() {
    ! "$linerate" "${@:3}" --out "$work/out" >"$work/said" 2>&1 || die "$1: it passed"
    grep -q "$2" "$work/said" || die "$1: $(cat "$work/said")"
    echo "ok: $1 is named"
}

broker_properties() {
    local authorizer=org.apache.kafka.metadata.authorizer.StandardAuthorizer
    if kafka_is_before 3.5; then authorizer=kafka.security.authorizer.AclAuthorizer; fi
    if kafka_is_before 2.4; then authorizer=kafka.security.auth.SimpleAclAuthorizer; fi
    cat <<EOF
authorizer.class.name=$authorizer
super.users=User:ANONYMOUS
connections.max.idle.ms=2000
replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector
transaction.state.log.replication.factor=3
transaction.state.log.min.isr=2
transaction.state.log.num.partitions=6
listener.name.ssl.max.connection.creation.rate=10
EOF
}

check_codecs_and_settings() {
    local codec
    for codec in gzip:1 snappy lz4:17 zstd:9; do
        printf '%s\n' "compression.type=${codec%:*}" "compression.${codec%:*}.level=${codec#*:}" batch.size=16384 linger.ms=50 \
            fetch.min.bytes=20000 fetch.max.wait.ms=300 send.buffer.bytes=65536 acks=all >"$work/client.properties"
        expect "$codec" 4000 "$(measure .verify.received run --brokers "$kafka" --client-config "$work/client.properties" "${small[@]}" --keys uniform)"
    done
    expect "acks=0 acknowledges nothing, and all arrives" "[0,4000]" \
        "$(measure '[.verify.acknowledged, .verify.received]' run --brokers "$kafka" "${small[@]}" --topic events --acks 0)"
    refused "a write that is refused at acks=0" "never reached the log" \
        produce --brokers "$kafka" --topic tiny "${small[@]}" --acks 0 --topic-config max.message.bytes=200 --timeout 3s
}

check_idle_connections() {
    expect "connections that are closed while idle cost nothing" "[10,10,null,null]" \
        "$(measure '[.verify.acknowledged, .verify.received, .generator.first_error, .consumers.first_error]' \
            run --brokers "$kafka" --topic events "${small[@]}" --rate 1/s --duration 10s --acks 1)"
}

check_connection_rate() {
    expect "a limit of 10 connections a second is waited out" "[4000,true]" \
        "$(measure '[.verify.received, .connect_seconds > 4]' run --client-config target/kafka/mutual.properties \
            "${small[@]}" --topic limited --partitions 1 --producers 120)"
}

allow() {
    tool org.apache.kafka.tools.AclCommand --add --resource-pattern-type prefixed --allow-principal "$@" >/dev/null
    sleep 1
}

check_acls() {
    local user=(--client-config target/kafka/sasl.properties "${small[@]}")
    refused "a topic that the user may not describe" "check this user's ACLs" run "${user[@]}" --topic events
    allow User:linerate --operation Write --topic events
    refused "a topic whose records the user may not see" "may not read.*--shared-topic" produce "${user[@]}" --topic events
    refused "a topic that the user may not read" "check this user's ACLs" run "${user[@]}" --topic events --shared-topic
    allow User:linerate --operation Read --topic events
    expect "rights to write and read one topic are enough" 4000 "$(measure .verify.received run "${user[@]}" --topic events)"
    refused "a transactional id that the user may not use" "ACLs allow as a prefix" run "${user[@]}" --topic events --transactional-id app
    allow User:linerate --operation Write --transactional-id app
    expect "a prefix of transactional ids is enough" 4000 "$(measure .verify.received run "${user[@]}" --topic events --transactional-id app)"
    allow User:linerate --operation Create --operation Delete --operation Write --operation Read --topic linerate-
    expect "rights on linerate's own prefix are enough for a run" 4000 "$(measure .verify.received run "${user[@]}")"
    "$linerate" clean --client-config target/kafka/sasl.properties --delete >"$work/said" 2>&1 || die "$(cat "$work/said")"
    allow User:CN=client --operation All --topic limited
}

# Broker 1 leads, so only a consumer has a reason to connect to broker 2.
check_rack() {
    tool org.apache.kafka.tools.TopicCommand --create --topic near --replica-assignment 1:2 >/dev/null
    "$linerate" run --brokers "${kafka%%,*}" --topic near --rack rack-2 "${small[@]}" --acks all --duration 5s --out "$work/out" >"$work/said" 2>&1 &
    sleep 4
    expect "a consumer fetches from the follower in its rack" 1 \
        "$(ss -Htnp state established dst "$(cut -d, -f2 <<<"$kafka")" | grep -c "pid=$!,")"
    wait $! || die "$(cat "$work/said")"
}

check_controller_quota() {
    tool kafka.admin.ConfigCommand --alter --entity-type clients --entity-name slow --add-config controller_mutation_rate=20 >/dev/null
    echo client.id=slow >"$work/client.properties"
    expect "a controller quota is waited out" "[4000,300]" "$(measure '[.verify.received, .cluster.partitions]' \
        run --brokers "$kafka" --client-config "$work/client.properties" "${small[@]}" --topics 100 --replication-factor 1)"
}

# Last, since the cluster is a broker short afterwards.
check_transactions() {
    local load=(run --brokers "$kafka" "${small[@]}" --producers 12 --topic-config min.insync.replicas=2 --abort-share 0.25)
    local facts='[.verify.received == .verify.acknowledged, .verify.aborted == .transactions.aborted_records, .verify.acknowledged + .verify.aborted, .transactions.aborted > 0]'
    expect "committed records are read and aborted ones are not" "[true,true,4000,true]" \
        "$(measure "$facts" "${load[@]}" --topic orders --transaction-every 200ms --keys uniform)"
    expect "another client reads the same" "$(jq .verify.acknowledged "$work/out/result.json")" \
        "$(kcat -C -b "$kafka" -t orders -e -q -X isolation.level=read_committed | wc -l)"
    expect "at full speed, by count" "[true,true,20000,true]" \
        "$(measure "$facts" run --brokers "$kafka" --partitions 3 --replication-factor 3 --producers 4 --rate max --records 20000 \
            --transaction-every 500 --abort-share 0.25)"
    measure . produce --brokers "$kafka" --topic open "${small[@]}" --duration 100ms --acks all >/dev/null
    timeout -s KILL 3 "$linerate" produce --brokers "$kafka" --topic open "${small[@]}" --duration 20s --transaction-every 20s \
        --out "$work/killed" >/dev/null 2>&1 || true
    measure . produce --brokers "$kafka" --topic open "${small[@]}" --duration 100ms --acks all >/dev/null
    mv "$work/out" "$work/behind"
    expect "an open transaction is told of" true "$(measure 'any(.warnings[]; .code == "open_transaction")' consume --brokers "$kafka" --topic open)"
    refused "a transaction that hides expected records" "^FAIL consume: The run could not finish.*open transaction" \
        consume --brokers "$kafka" --topic open --expect "$work/behind" --timeout 2s
    (sleep 4 && scripts/kafka.sh kill 3) &
    expect "and with a broker killed" "[true,true,40000,true,true]" \
        "$(measure "$facts + [.cluster.leader_changes > 0]" "${load[@]}" --topic orders --transaction-every 200ms --duration 20s)"
}

need ss:iproute2
broker_properties >"$work/broker.properties"
kafka=$(KAFKA_PROPERTIES=$work/broker.properties scripts/kafka.sh start 3 secure)
check_codecs_and_settings
check_idle_connections
check_acls
kafka_is_before 2.4 || check_rack
kafka_is_before 2.7 || check_connection_rate
kafka_is_before 2.7 || check_controller_quota
check_transactions
