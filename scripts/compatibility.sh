#!/usr/bin/env bash
# Builds the first release's tests, benchmarks and fuzz targets against today's crates, and runs its
# tests. They may fail only where they asserted a result that was wrong.
set -euo pipefail

cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
release=42e95c2
# Each of these tests expects a result that has since been corrected, or a limit that has been lifted.
corrected=(
    # It expects a refusal to run, where epoll is now used.
    bad_input::blocked_io_uring
    # It expects a damaged header to cost its whole segment.
    crashes::damage_below_the_frontier_costs_only_its_own_batch_and_can_be_undone
    # It expects --slo to refuse p98.
    gate::a_missed_goal_or_rate_fails_a_run
    # They expect lower limits on producers and partitions, or a refusal of acks=0.
    bad_input::mistakes_in_flags_and_files
    requests::topics_are_checked_deleted_and_made_on_first_use
    # They expect a refusal of OAUTHBEARER and JKS, or one try of 4 s at a connection.
    security::each_mistake_in_security_is_named
    security::a_port_that_is_not_what_it_was_taken_for_is_named
    # They expect a page to have no script at all.
    reports::every_page_keeps_a_name_as_text
    runs::a_name_stays_text_in_the_report_and_in_the_folder_s_name
    # They expect a refusal of JSON arrays, of --input with --follow, of xz, or of a copy that can now be checked.
    export::refusals::a_mistake_is_refused_before_any_table_is_made
    export::resuming::an_archive_of_another_kind_is_not_taken_for_bad_lines
    export::copies::a_short_copy_that_can_no_longer_be_checked_is_refused
    export::copies::a_short_copy_stays_refused_through_later_rotations
)

export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target/compatibility}
copy=$PWD/target/compatibility/source
rm -rf "$copy"
mkdir -p "$copy"
git ls-files -z | tar --null -T - -c | tar -x -C "$copy"
mapfile -t folders < <(git ls-tree -rd --name-only "$release" | grep -E '^(([a-z]+/)?tests|benches|fuzz/targets)$')
(cd "$copy" && rm -r "${folders[@]}")
# The manifest of the fuzz targets also names later ones, and unit tests read later fixtures.
git ls-files -z fuzz/targets tests/formats | tar --null -T - -c | tar -x -C "$copy"
git archive "$release" "${folders[@]}" | tar -xm -C "$copy"
cd "$copy"

cargo check --locked --benches
cargo check --locked --examples --manifest-path fuzz/Cargo.toml
cargo test --locked --no-fail-fast -- --exact "${corrected[@]/#/--skip=}"
echo "ok: the first release's tests pass, but for ${#corrected[@]} of corrected results"
