#!/usr/bin/env bash
# Runs the storage simulation on every core, or shows that it notices a safeguard's removal.
#
# Usage: scripts/simulate.sh [SEEDS]    (default: 100000, about 10 ms each)
#        scripts/simulate.sh mutants
set -euo pipefail

cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
need jq

simulation() {
    cargo test --locked -p linerate-storage --test store --no-run --message-format json-render-diagnostics |
        jq -r 'select(.target.name == "store").executable'
}

# mutant WHAT FILE TEXT REPLACEMENT: in a copy of the source.
mutant() {
    local file=storage/src/$2 source
    source=$(<"$file")
    [[ $source == *"$3"* ]] || die "$file no longer has: $3"
    echo "${source/"$3"/"$4"}" >"$file"
    local binary said
    binary=$(simulation 2>/dev/null) || die "it does not build without $1"
    said=$(SEEDS=0..20000 RUST_BACKTRACE=0 "$binary" simulation 2>&1) && die "it passes without $1"
    [[ $said == *"it failed with"* ]] || die "$said"
    echo "ok: without $1 $(grep -o 'it failed with.*' <<<"$said"): $(grep -m1 -A1 'panicked at' <<<"$said" | tail -n1)"
    echo "$source" >"$file"
}

if [[ ${1:-} == mutants ]]; then
    export CARGO_TARGET_DIR=$PWD/target/mutants
    mkdir -p target/mutants/source
    git ls-files -z | tar --null -T - -c | tar -xm -C target/mutants/source
    cd target/mutants/source
    "$(simulation)" -q simulation
    mutant "the sync" lane/state.rs 'self.appender.written(), self.durable)' 'self.appender.written(), self.appender.written())'
    mutant "the folder's sync" lane/advance.rs 'if file.is_listed {' 'if true {'
    mutant "the frontier check" recovery/segment.rs 'end >= bounds.until' 'true'
    mutant "the salt against stale batches" format/entry.rs 'out.put_u64_le(salt)' 'out.put_u64_le(0)'
    mutant "the epoch against stale batches" recovery/segment.rs '== ordinal && header.epoch >= least_epoch' '== ordinal'
    mutant "the journal's sync" group_offsets.rs '|()| folder.sync(JOURNAL_FILE)' '|()| Ok(())'
    mutant "the trailers" recovery/trailers.rs 'boot == checkpoint.boot && written > 0' 'false'
    mutant "the catalog's checksum" catalog_file.rs 'crc != catalog.checksum()' 'false'
    mutant "the catalog's revision" recovery/cross_check.rs 'then.catalog_revision > now.catalog_revision' 'false'
    mutant "the journal's line numbers" group_offsets.rs 'self.last_line >= line' 'true'
    exit
fi

seeds=${1:-100000} cores=$(nproc) binary=$(simulation) runs=()
for ((core = 0; core < cores; core++)); do
    SEEDS=$((seeds * core / cores))..$((seeds * (core + 1) / cores)) "$binary" -q simulation |
        grep ' 1 passed' &
    runs+=($!)
done
for run in "${runs[@]}"; do wait "$run"; done
echo "ok: $seeds seeds"
