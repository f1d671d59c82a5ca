#!/usr/bin/env bash
# Checks planned disk against the segment files that Kafka makes of a log, which kcat writes with
# no stamps. The brokers must be those of scripts/kafka.sh.
# Usage: scripts/interop/plan.sh BROKERS LOG_FILE
set -euo pipefail

kafka=$1
log=$(realpath "$2")
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
linerate=${LINERATE:-$(build dev)}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
payload_bytes=$(tr -d '\n' <"$log" | wc -c)

# check PRODUCER_CODEC TOPIC_CODEC
check() {
    local topic=plan-$1-$2 rate stored
    timeout 90 scripts/interop/client.sh tool TopicCommand --bootstrap-server "$kafka" --create --topic "$topic" \
        --partitions 1 --replication-factor 1 --config "compression.type=$2" >/dev/null
    kcat -P -b "$kafka" -t "$topic" -X "compression.codec=$1" -X batch.size=65536 -X linger.ms=1000 -l "$log"
    stored=$(cat target/kafka/data/*/"$topic-0"/*.log | wc -c)
    for rate in 3000 40000; do
        "$linerate" run --brokers "$kafka" --partitions 4 --payload-file "$log" --compression "$1" --topic-config "compression.type=$2" \
            --rate $rate/s --min-rate 0% --warmup 0s --duration 1s --out "$work/run" >"$work/said" 2>&1 || die "$(cat "$work/said")"
        # One second of this load is the log, once.
        "$linerate" plan "$work/run" --ingest "${payload_bytes}B/s" --keep 1s --replication 1 --json |
            jq --argjson stored "$stored" -c '[.stored_bytes / $stored, .log_size_ratio | . * 1000 | round / 1000]' >"$work/ratios"
        expect "sent as $1 and stored as $2, from $rate records/s, the plan and the check of log sizes are within 10% $(cat "$work/ratios")" \
            true "$(jq 'all(0.9 <= . and . <= 1.1)' "$work/ratios")"
    done
}

check none producer
check lz4 producer
check zstd producer
check none zstd
