#!/usr/bin/env bash
# Fetches the outside clients and servers into target/interop. Needs Go 1.26 or later and micromamba, and installs the rest.
set -euo pipefail

cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
need kcat jq python3 go:golang-go openssl ps:procps ss:iproute2 faketime chromium xmllint:libxml2-utils
installed=$PWD/target/interop

[[ -x $installed/python/bin/pip ]] || python3 -m venv "$installed/python"
"$installed/python/bin/pip" install -q --disable-pip-version-check -r tests/interop/requirements.txt
fetch_kafka_jars ""
go build -C tests/interop/clients/go -buildvcs=false -o "$installed/go-clients"
unpack prometheus logrotate libpopt0 nginx apache2-bin libapr1 libaprutil1 rsyslog rsyslog-kafka libestr0 libfastjson4
mvn -q -B -f tests/interop/jars/hadoop.xml dependency:copy-dependencies -DoutputDirectory="$installed/hadoop"
unpack_postgres
unpack pgbouncer libevent-2.1-7 libc-ares2
unpack mariadb-server mariadb-server-core mariadb-client-core libmariadb3 libaio1 libnuma1 liburing2 libedit2 libncurses6
command -v micromamba >/dev/null || die "MinIO and MySQL come from conda-forge; install micromamba"
[[ -x $installed/conda/bin/minio ]] || micromamba create -y -q -p "$installed/conda" -c conda-forge minio-server duckdb-cli duckdb-extension-httpfs
[[ -x $installed/mysql/bin/mysqld ]] || micromamba create -y -q -p "$installed/mysql" -c conda-forge mysql-server mysql-client
