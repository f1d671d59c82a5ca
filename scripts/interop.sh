#!/usr/bin/env bash
# Checks linerate against six Kafka clients, Kafka's tools, Kafka itself, Prometheus, DuckDB, Spark,
# MinIO, HDFS, PostgreSQL, MariaDB, MySQL, network namespaces and a browser. It installs what it needs.
# Usage: scripts/interop.sh [LOG_FILE]    (for kcat to write and read back; default: generated lines)
set -euo pipefail

log=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
scripts/interop/install.sh
LINERATE=${LINERATE:-$(build dev --all-features)}
export LINERATE
python=target/interop/python/bin/python
work=$(mktemp -d)
trap 'wait; rm -rf "$work"' EXIT

heading() {
    echo "== $1 (at $SECONDS s)"
}

# None of these depends on speed, so they can share the machine.
check_tables() {
    "$python" scripts/interop/tables.py "$LINERATE" "$work"
    "$python" scripts/interop/destinations.py "$LINERATE"
    scripts/interop/guide.sh
}

scripts/interop/server.sh "$log"
heading "Apache Kafka"
scripts/interop/harness.sh
heading "Policies and logins; tables, stores and databases"
start_beside check_tables
scripts/interop/policies.sh
scripts/interop/logins.sh
finish_beside
heading "Requests beside Java's"
scripts/interop/like_java.py "$LINERATE"
heading "Consumer groups, and Prometheus"
start_beside scripts/interop/prometheus.py "$LINERATE"
scripts/interop/groups.sh
finish_beside
heading "Log files"
scripts/interop/logs.sh
heading "Workers in network namespaces"
scripts/interop/hosts.sh
heading "The gate, and pages in a browser"
scripts/interop/pages.sh "$PWD/target/merged.html"
