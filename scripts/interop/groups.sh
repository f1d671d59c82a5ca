#!/usr/bin/env bash
# Runs the checks of groups.py and production.py against Apache Kafka.
# scripts/interop/install.sh must have run.
# Usage: scripts/interop/groups.sh [CHECK OF groups.py...]
set -euo pipefail

cd "$(dirname "$0")/../.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
linerate=${LINERATE:-$(build dev)}
work=$(mktemp -d)
kafka=
trap '[[ -z $kafka ]] || scripts/kafka.sh stop; wait; rm -rf "$work"' EXIT

# Under group.protocol=consumer, the broker decides how soon a member's death is noticed.
printf '%s\n' group.consumer.{,min.}session.timeout.ms=6000 group.consumer.{,min.}heartbeat.interval.ms=500 >"$work/properties"
kafka=$(KAFKA_PROPERTIES=$work/properties scripts/kafka.sh start)
(($# > 0)) || start_beside target/interop/python/bin/python scripts/interop/production.py "$linerate" "$kafka"
scripts/interop/groups.py "$linerate" "$kafka" "$@"
(($# > 0)) || finish_beside
