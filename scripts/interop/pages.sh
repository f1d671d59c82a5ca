#!/usr/bin/env bash
# Makes each kind of page, exercises the gate on the way, and opens them all in a browser.
# Arguments are more pages, by their full paths. Screenshots stay in target/pages.
# scripts/interop/install.sh must have run.
set -euo pipefail

cd "$(dirname "$0")/../.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
need chromium xmllint:libxml2-utils
linerate=${LINERATE:-$(build dev)}
root=$PWD
rm -rf target/pages
mkdir -p target/pages
cd target/pages

small=(--producers 32 --warmup 250ms --duration 1s --retention 256MiB)
name='<img src=x onerror=alert(1)> & "so" on'

quietly() {
    "$@" >said 2>&1 || die "$(cat said)"
}

# status ARGUMENT...: of `compare`.
status() {
    "$linerate" compare "$@" >said 2>&1 && echo 0 || echo $?
}

# The verdicts come from figures that are set here, so the machine's speed decides nothing.
check_the_gate() {
    quietly "$root/scripts/interleave.sh" "$linerate" "$linerate" 3 gate "${small[@]}" --rate 20000/s --name "$name"
    expect "the gate passes a build against its own trials" 0 "$(status gate/base gate/base)"
    for speed in 100 80; do
        jq --argjson speed "$speed" '.trials = [0, 1, 0.5 | {produce: ($speed + .)}]' gate/base/1/result.json >"$speed.json"
    done
    expect "the gate fails a 20% slowdown" 1 "$(status 100.json 80.json --format junit)"
    expect "its JUnit is XML with one failure" 1 "$(xmllint --xpath 'count(//testcase/failure)' said)"
    jq '.scenario.producers = 1' 80.json >unlike.json
    expect "the gate refuses another workload" 2 "$(status 100.json unlike.json)"
    grep -q 'differ in producers' said || die "$(cat said)"
    (($(status gate/base gate/new --out compare.html) < 2)) || die "$(cat said)"
}

check_the_gate
quietly "$linerate" run "${small[@]}" --rate max --keys zipf --parse full --probe --name "$name" --out run
quietly "$linerate" run "${small[@]}" --rate max --sweep batch-size=1KiB,8KiB,64KiB --out sweep
"$linerate" run "${small[@]}" --find-max --slo p99=200ms --out search >said 2>&1 ||
    grep -q 'No rate could be confirmed' said || die "$(cat said)"
quietly "$linerate" run "${small[@]}" --rate 20000/s --acks all --duration 3s --chaos kill --out chaos
quietly "$linerate" report gate/base/1 gate/new/1 run --out several.html
quietly "$linerate" report gate/base gate/new run --out history.html
quietly "$linerate" plan run --ingest 7TB/day --peak 3 --out plan.html
quietly "$linerate" probe --duration 100ms --out probe.html
"$root/target/interop/python/bin/python" "$root/scripts/interop/browse.py" {compare,several,history,plan,probe}.html \
    {run,sweep,search,chaos}/report.html "$@"
