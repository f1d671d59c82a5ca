#!/usr/bin/env bash
# Counts how often each fault of the lab is named, with the right broker. It fails below 9 in 10, or
# if healthy runs blame a broker more than once in 20. TRIES (10) is the runs of each fault.
#
# Usage: scripts/lab.sh scripts/calibrate/brokers.sh [CASE...]
set -euo pipefail

tries=${TRIES:-10}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
read -ra exporters <<<"$SCRAPE"
status=0

# tried NAME COUNT LEAST_PERCENT FILTER ARGUMENT...: jq's FILTER must hold for so many of the runs' diagnoses.
tried() {
    local right=0 try
    for ((try = 1; try <= $2; try++)); do
        linerate run --brokers "$BROKERS" --topic even --producers 6 --rate 10000/s --min-rate 0% --warmup 1s --duration 4s \
            "${@:5}" --out "$work/out" >"$work/said" 2>&1 || (($? == 1)) || { cat "$work/said" && exit 2; }
        if jq -e "$4" "$work/out/result.json" >/dev/null; then
            right=$((right + 1))
        else
            jq -r '"  missed: \(.diagnosis.summary)"' "$work/out/result.json"
        fi
    done
    echo "$1: $right of $2"
    ((100 * right >= $3 * $2)) || status=1
}

# named FAULT CAUSE BROKER ARGUMENT...
named() {
    fault.sh "$1"
    tried "$1, $2" "$tries" 90 ".diagnosis | .bottleneck == \"$2\" and .broker == $3" "${@:4}"
}

healthy() {
    local unblamed='.diagnosis | .broker == null and (.bottleneck | IN(null, "generator_cpu", "consumer_cpu", "round_trips"))'
    fault.sh none
    tried "healthy, at a set rate" "$tries" 90 "$unblamed" --acks all
    tried "healthy, flat out" "$tries" 100 "$unblamed" --acks all --rate max --duration 3s
}

scraped() {
    local agrees='([.scraped[].series[] | select(.name == "bytes_in").mean] | add) / .produce.wire_bytes_per_second - 1 | fabs <= 0.05'
    local load=("${exporters[@]}" --consumers 0 --duration 6s)
    fault.sh none
    tried "scraped bytes" "$tries" 90 "$agrees" "${load[@]}"
    fault.sh pause
    tried "scraped, paused" "$tries" 90 '.diagnosis | .broker == 3 and .broker_limit == "paused"' "${load[@]}"
    fault.sh handler
    tried "scraped, one handler" "$tries" 90 '.diagnosis | .broker == 3 and .broker_limit == "request_handlers"' "${load[@]}" \
        --topic gzipped --rate max --in-flight 1
}

# A cold broker stalls while Java compiles it.
tried "warming up" 1 0 true --acks all --rate 50000/s --duration 10s >/dev/null
(($# > 0)) || set -- healthy pause delay follower skew shape loss far scraped down
for case in "$@"; do
    case $case in
    healthy) healthy ;;
    scraped) scraped ;;
    pause | delay) named "$case" slow_broker 3 ;;
    follower) named follower slow_follower 3 --acks all ;;
    skew) named none leader_skew 3 --topic skewed ;;
    shape)
        named shape link null --rate max --consumers 0
        named shape link null --rate max --backlog 10MB
        ;;
    loss) named loss packet_loss null ;;
    far) named far socket_buffer null --rate max --consumers 0 --send-buffer 16KiB ;;
    down) named down under_replicated 3 --acks all ;;
    *) echo "there is no case $case" >&2 && exit 2 ;;
    esac
done
exit $status
