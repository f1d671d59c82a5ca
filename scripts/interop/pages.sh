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

small=(--producers 32 --min-rate 0% --warmup 250ms --duration 1s --retention 256MiB)
python=$root/target/interop/python/bin/python
port=${PAGES_PORT:-19690}
started=()
trap 'kill "${started[@]}" 2>/dev/null || true; wait; rm -rf "$root/target/pages/data"' EXIT
name='<img src=x onerror=alert(1)> & "so" on'

quietly() {
    "$@" >said 2>&1 || die "$(cat said)"
}

# status ARGUMENT...: of `compare`.
status() {
    "$linerate" compare "$@" >printed 2>said && echo 0 || echo $?
}

# The verdicts come from figures that are set here, so the machine's speed decides nothing.
check_the_gate() {
    quietly "$root/scripts/interleave.sh" "$linerate" "$linerate" 3 gate "${small[@]}" --rate 20000/s --name "$name"
    expect "the gate passes a build against its own trials" 0 "$(status gate/base gate/base)"
    for speed in 100 80; do
        jq --argjson speed "$speed" '.trials = [0, 1, 0.5 | {produce: ($speed + .)}]' gate/base/1/result.json >"$speed.json"
    done
    expect "the gate fails a 20% slowdown" 1 "$(status 100.json 80.json --format junit)"
    expect "its JUnit is XML with one failure" 1 "$(xmllint --xpath 'count(//testcase/failure)' printed)"
    jq '.scenario.producers = 1' 80.json >unlike.json
    expect "the gate refuses another workload" 2 "$(status 100.json unlike.json)"
    grep -q 'differ in producers' said || die "$(cat said)"
    (($(status gate/base gate/new --out compare.html) < 2)) || die "$(cat said)"
}

await_port() {
    local deadline=$((SECONDS + 30))
    until (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; do
        ((SECONDS < deadline)) || die "nothing listens on port $1"
        sleep 0.1
    done
}

# serve PORT ARGUMENT...: its process id is then the last of `started`.
serve() {
    "$linerate" serve --data-dir "data/$1" --retention 128MiB --listen "127.0.0.1:$1" "${@:2}" >/dev/null &
    started+=($!)
    await_port "$1"
}

# Two minutes in the background, with one pause of the server.
start_long_run() {
    serve "$port"
    local server=${started[-1]}
    "$linerate" run --brokers "127.0.0.1:$port" --producers 8 --rate 2000/s --min-rate 0% --duration 2min --chaos-every 80s \
        --chaos-command "kill -STOP $server; sleep 0.9; kill -CONT $server" --out long >long.said 2>&1 &
    long_run=$!
    started+=($!)
}

# Eight runs of one workload. From the fifth on, the link is slower.
make_history() {
    local night=0 delay_ms
    serve $((port + 2)) --advertise "127.0.0.1:$((port + 1))"
    for delay_ms in 2 50; do
        "$python" "$root/scripts/calibrate/delay.py" $((port + 1)) $((port + 2)) $delay_ms &
        started+=($!)
        await_port $((port + 1))
        for _ in 1 2 3 4; do
            quietly "$linerate" run --brokers "127.0.0.1:$((port + 1))" --producers 2 --rate 2000/s --min-rate 0% \
                --warmup 250ms --duration 1s --name nightly --out "nights/night-$((night += 1))"
        done
        kill "${started[-1]}"
        wait "${started[-1]}" || true
    done
    quietly "$linerate" report nights --out stepped.html
}

# Another run is the application. The server is paused once, which shows in every chart.
watch_a_group() {
    serve $((port + 3))
    local server=${started[-1]} topic=(--brokers "127.0.0.1:$((port + 3))" --topic logs --partitions 2 --producers 2 --min-rate 0%)
    "$linerate" run "${topic[@]}" --rate 2/s --duration 10min --group app --commit-interval 200ms --out app >app.said 2>&1 &
    started+=($!)
    until grep -qs ' s measuring' app.said; do kill -0 $! && sleep 0.2; done
    quietly "$linerate" run "${topic[@]}" --rate 2000/s --warmup 3s --duration 12s --watch-group app --chaos-every 10s \
        --chaos-command "kill -STOP $server; sleep 0.9; kill -CONT $server" --out watched
    kill -KILL "${started[-1]}"
}

start_long_run
watch_a_group
make_history
check_the_gate
quietly "$linerate" run "${small[@]}" --rate max --keys zipf --parse full --probe --name "$name" --out run
quietly "$linerate" run "${small[@]}" --rate max --sweep batch-size=1KiB,8KiB,64KiB --out sweep
"$linerate" run "${small[@]}" --find-max --slo p99=200ms --out search >said 2>&1 ||
    grep -q 'No rate could be confirmed' said || die "$(cat said)"
quietly "$linerate" run "${small[@]}" --rate 20000/s --acks all --duration 3s --chaos kill --out chaos
quietly "$linerate" run "${small[@]}" --rate 20000/s --repeat 3 --out trials
quietly "$linerate" report gate/base/1 trials run --out several.html
quietly "$linerate" report gate/base gate/new run --out history.html
quietly "$linerate" plan run --ingest 7TB/day --peak 3 --out plan.html
quietly "$linerate" probe --duration 100ms --out probe.html
"$python" "$root/scripts/interop/browse.py" {compare,several,history,stepped,plan,probe}.html \
    {run,sweep,search,chaos,trials,watched}/report.html "$@"
wait "$long_run" || die "$(cat long.said)"
"$python" "$root/scripts/interop/browse.py" long/report.html
"$python" "$root/scripts/interop/answers.py" long watched search stepped.html night-5
