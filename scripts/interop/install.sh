#!/usr/bin/env bash
# Fetches the outside clients into target/interop. Needs Go 1.26 or later, and installs the rest.
set -euo pipefail

cd "$(dirname "$0")/../.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
need kcat jq python3 go:golang-go
installed=$PWD/target/interop

[[ -x $installed/python/bin/pip ]] || python3 -m venv "$installed/python"
"$installed/python/bin/pip" install -q --disable-pip-version-check -r scripts/interop/requirements.txt
fetch_kafka_jars ""
go build -C scripts/interop/go -buildvcs=false -o "$installed/go-clients"
unpack prometheus logrotate libpopt0 nginx apache2-bin libapr1 libaprutil1 rsyslog rsyslog-kafka libestr0 libfastjson4
