#!/usr/bin/env bash
# Runs libFuzzer on each target in fuzz/, as many at once as there are cores, with AddressSanitizer
# if the toolchain has it. It needs only stable Rust and a C++ compiler. Corpora, logs and findings
# stay in target/fuzz.
#
# Usage: scripts/fuzz.sh [CPU-SECONDS [TARGET...]]    (default: 600, and all)
set -euo pipefail

cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
need c++:g++
seconds=${1:-600} targets=("${@:2}")
((${#targets[@]} > 0)) || targets=(requests responses batches recovery fields logs)
host=$(rustc --print host-tuple)

sanitizer=
if compgen -G "$(rustc --print target-libdir)/*asan.a" >/dev/null; then
    # Stable Rust ships the library, and takes the flag only with this variable.
    export RUSTC_BOOTSTRAP=1
    sanitizer=-Zsanitizer=address
else
    echo "this toolchain has no AddressSanitizer, so it runs without" >&2
fi
RUSTFLAGS="$sanitizer --cfg fuzzing -Cpasses=sancov-module $(printf -- '-Cllvm-args=-sanitizer-coverage-%s ' \
    level=4 inline-8bit-counters pc-table trace-compares)" \
    cargo build --locked --release --examples --manifest-path fuzz/Cargo.toml --target "$host" --target-dir target/fuzz

# libFuzzer counts the time on the clock, so it is run again until it has had its CPU time.
fuzz() {
    local folder=target/fuzz/$1 data used=0 status=0 TIMEFORMAT='%0U + %0S'
    mkdir -p "$folder/corpus"
    data=$(mktemp -d)
    printf %s '{"a":"é\n","b":{"c":[1.5e3,null],"\u0061":{}}}' >"$folder/corpus/event"
    [[ ! -d fuzz/seeds/$1 ]] || cp fuzz/seeds/"$1"/* "$folder/corpus"
    : >"$folder/log"
    while ((used < seconds && status == 0)); do
        { time TMPDIR=$data "target/fuzz/$host/release/examples/$1" "$folder/corpus" -timeout=20 \
            -max_total_time=$((seconds - used + 5)) -artifact_prefix="$folder/" >>"$folder/log" 2>&1; } 2>"$folder/time" || status=1
        used=$((used + $(<"$folder/time")))
    done
    rm -r "$data"
    echo "$1: $(awk '/^Done/ { runs += $2 } END { print runs + 0 }' "$folder/log") runs in $used CPU-seconds"
    ((status == 0)) || grep -m1 -E 'panicked|ERROR' "$folder/log"
    return "$status"
}
export -f fuzz
export host seconds
# shellcheck disable=SC2016
printf '%s\n' "${targets[@]}" | xargs -P "${JOBS:-$(nproc)}" -I{} bash -c 'fuzz "$1"' - {}
