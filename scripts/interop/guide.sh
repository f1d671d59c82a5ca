#!/usr/bin/env bash
# Runs the guide from a log file to S3 as a reader would, and compares its query's answer with the page's.
# scripts/interop/install.sh must have run.
set -euo pipefail

cd "$(dirname "$0")/../.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
linerate=${LINERATE:-$(build dev --all-features)}
page=$PWD/docs/guides/logs-to-s3.md
conda=$PWD/target/interop/conda/bin
work=$(mktemp -d)
reader=
# `timeout` leads a process group, in which a page that fails leaves its servers.
trap '[[ -z $reader ]] || kill -- "-$reader" 2>/dev/null || true; rm -rf "$work"' EXIT

blocks() {
    awk -v fence='```' -v language="$1" '$0 == fence { is_inside = 0 } is_inside; $0 == fence language { is_inside = 1 }' "$page"
}

cd "$work"
mkdir bin
ln -s "$linerate" bin/linerate
ln -s "$conda/minio" bin/minio
# conda-forge does not sign its build of httpfs.
printf '#!/usr/bin/env bash\nexec %q -unsigned "$@"\n' "$conda/duckdb" >bin/duckdb
chmod +x bin/duckdb
env -i PATH="$work/bin:$PATH" HOME="$work" AWS_EC2_METADATA_DISABLED=true timeout 120 sh -e -c "$(blocks sh)" >said 2>&1 &
reader=$!
wait "$reader" || die "$(cat said)"
expect "the guide to S3 gives the answer on its page" "$(blocks csv)" "$(sed -n '/^day,/,$p' said)"
