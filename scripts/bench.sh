#!/usr/bin/env bash
# Measures the figures in docs/performance.md, interleaved, and prints each median with its range.
# Usage: scripts/bench.sh [ROUNDS]    (default: 5; nothing else should be running)
set -euo pipefail

cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
need jq
linerate=${LINERATE:-$(build release)}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The side whose throughput counts, and the run.
rows=(
    "produce line-rate --consumers 0"
    "produce line-rate --consumers 0 --acks all"
    "consume line-rate"
    "consume single-consumer"
    "consume single-consumer --backlog 512MiB"
)

for ((round = 1; round <= ${1:-5}; round++)); do
    for index in "${!rows[@]}"; do
        read -ra words <<<"${rows[index]}"
        "$linerate" run "${words[@]:1}" --warmup 2s --duration 5s --out "$work/$index-$round" >"$work/output" 2>&1 ||
            die "$(cat "$work/output")"
    done
done

for index in "${!rows[@]}"; do
    read -r side run <<<"${rows[index]}"
    jq -rs --arg side "$side" --arg run "$run" '
        def median(f): map(f) | sort | .[length / 2 | floor];
        def cpu(name): median(.resources[name].busy_cores // 0) * 100 | round;
        map(.[$side].wire_bytes_per_second / 1e6 | round) as $rates
        | "\($run): \($rates | median(.)) MB/s (\($rates | min) to \($rates | max)); CPU: server \(cpu("server"))%, "
          + "generator \(cpu("generator"))%, consumer \(cpu("consumer"))%"
    ' "$work/$index"-*/result.json
done
