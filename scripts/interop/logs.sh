#!/usr/bin/env bash
# Checks `ship` under logrotate on linerate's server and on Apache Kafka, and the export of real
# servers' logs. scripts/interop/install.sh must have run.
set -euo pipefail

cd "$(dirname "$0")/../.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
linerate=${LINERATE:-$(build dev)}
python=target/interop/python/bin/python
kafka=
trap '[[ -z $kafka ]] || scripts/kafka.sh stop' EXIT

"$python" scripts/interop/real_logs.py "$linerate"
"$python" scripts/interop/ship.py "$linerate"
kafka=$(KAFKA_PARTITION_MIB=256 scripts/kafka.sh start)
"$python" scripts/interop/ship.py "$linerate" "$kafka"
