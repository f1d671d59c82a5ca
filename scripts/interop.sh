#!/usr/bin/env bash
# Checks linerate against kcat. Installs kcat with apt if it is missing.
# Usage: scripts/interop.sh [LOG_FILE]    (default: generated lines)
set -euo pipefail

log=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
need kcat jq
linerate=${LINERATE:-$(build dev)}
work=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill "$server"; wait; rm -rf "$work"' EXIT

start_server() {
    mkfifo "$work/ready"
    "$linerate" serve --data-dir "$work/data" --listen 127.0.0.1:0 --retention 512MiB "$@" >"$work/ready" &
    server=$!
    read -r _ _ broker <"$work/ready"
    rm "$work/ready"
}

stop_server() {
    kill -TERM "$server"
    wait "$server"
    server=
}

read_topic() {
    timeout 60 kcat -C -b "$broker" -t "$1" -e -q -X check.crcs=true "${@:2}"
}

expect() {
    [[ $2 == "$3" ]] || die "$1: expected $2, got $3"
    echo "ok: $1 ($3)"
}

if [[ -z $log ]]; then
    log=$work/lines.log
    seq -f 'line %.0f of a log with some ünïcode in it' 200000 >"$log"
fi

for shards in 1 2; do
    echo "== $shards shard(s)"
    rm -rf "$work/data"
    start_server --shards "$shards"
    timeout 60 kcat -P -b "$broker" -t lines -l "$log"
    "$linerate" produce --brokers "$broker" --topic stamped --records 123457 --out "$work/sent" >/dev/null
    stop_server

    start_server --shards "$shards"
    expect "kcat reads back its own bytes after a restart" \
        "$(sha256sum <"$log")" "$(read_topic lines | sha256sum)"
    expect "kcat reads from an offset" "$(tail -n 3 "$log" | sha256sum)" "$(read_topic lines -o -3 | sha256sum)"
    expect "kcat counts what linerate produced" \
        "$(jq .produce.records "$work/sent/result.json")" "$(read_topic stamped | wc -l)"
    "$linerate" consume --brokers "$broker" --topic lines --out "$work/read" >/dev/null
    expect "linerate counts what kcat produced" \
        "$(wc -l <"$log")" "$(jq .verify.unstamped "$work/read/result.json")"
    stop_server
done
