#!/usr/bin/env bash
# Checks the harness against other releases of Apache Kafka. scripts/interop/install.sh must have run.
# Usage: scripts/interop/versions.sh [VERSION...]
set -euo pipefail

cd "$(dirname "$0")/../.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
export LINERATE=${LINERATE:-$(build dev)}
(($# > 0)) || set -- 2.1.1 2.8.2 3.9.1 4.3.2 4.4.0

for version in "$@"; do
    echo "== Apache Kafka $version"
    export KAFKA_VERSION=$version
    scripts/interop/policies.sh
    # Sessions can be renewed from 2.2 on.
    kafka_is_before 2.2 || scripts/interop/logins.sh
done
