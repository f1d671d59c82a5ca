#!/usr/bin/env bash
# Runs libFuzzer on each target in fuzz/, as many at once as there are cores. It needs only stable
# Rust and a C++ compiler. Corpora, logs and findings stay in target/fuzz.
#
# Usage: scripts/fuzz.sh [SECONDS [TARGET...]]    (default: 600, and all)
set -euo pipefail

cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
need c++:g++
seconds=${1:-600} targets=("${@:2}")
((${#targets[@]} > 0)) || targets=(requests responses batches recovery fields)
host=$(rustc --print host-tuple)

RUSTFLAGS="--cfg fuzzing -Cpasses=sancov-module $(printf -- '-Cllvm-args=-sanitizer-coverage-%s ' \
    level=4 inline-8bit-counters pc-table trace-compares)" \
    cargo build --locked --release --examples --manifest-path fuzz/Cargo.toml --target "$host" --target-dir target/fuzz

fuzz() {
    local folder=target/fuzz/$1 data status=0
    mkdir -p "$folder/corpus"
    data=$(mktemp -d)
    printf %s '{"a":"é\n","b":{"c":[1.5e3,null],"\u0061":{}}}' >"$folder/corpus/event"
    TMPDIR=$data "target/fuzz/$host/release/examples/$1" "$folder/corpus" -max_total_time="$seconds" -timeout=20 \
        -artifact_prefix="$folder/" >"$folder/log" 2>&1 || status=1
    rm -r "$data"
    echo "$1: $(grep -E 'DONE|panicked|ERROR' "$folder/log" | head -n1)"
    return "$status"
}
export -f fuzz
export host seconds
# shellcheck disable=SC2016
printf '%s\n' "${targets[@]}" | xargs -P "${JOBS:-$(nproc)}" -I{} bash -c 'fuzz "$1"' - {}
