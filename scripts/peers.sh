#!/usr/bin/env bash
# Measures linerate beside Apache Kafka, DuckDB and the bare hardware, contenders interleaved, and
# prints the table in docs/performance.md. It takes about five minutes a round, on an otherwise idle machine.
#
# Usage: scripts/peers.sh [ROUNDS [FOLDER]]    (default: 5, and runs/peers)
#
# Servers and disks get the first core, and clients the second. LINERATE and HOT_LOOPS may name
# the binary and the benchmarks, which are otherwise built.
set -euo pipefail

out=$(realpath -m "${2:-runs/peers}")
cd "$(dirname "$0")/.."
root=$PWD
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
[[ ! -e $out ]] || die "$out exists; remove it, or name another folder"
need jq fio iperf3 kcat python3 taskset:util-linux
linerate=${LINERATE:-$(build release)}
benches=${HOT_LOOPS:-$(cargo bench --locked --no-run --bench hot_loops --message-format json-render-diagnostics |
    jq -r 'select(.target.name == "hot_loops") | .executable')}
python=$root/target/interop/python/bin/python
[[ -x $python ]] || python3 -m venv target/interop/python
"$python" -m pip install -q --disable-pip-version-check --constraint scripts/interop/requirements.txt duckdb
read -r server_core client_core < <(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0))[:2])')
[[ -n $client_core ]] || die "it needs two cores"
mkdir -p target/tmp
work=$(mktemp -d -p "$root/target/tmp")
server=
kafka=
trap '[[ -z $server ]] || kill "$server"; [[ -z $kafka ]] || "$root/scripts/kafka.sh" stop; wait
    rm -rf "$work"/{data,fio.data,events.json,table}; if [[ -e $out ]]; then rm -rf "$work"; else echo "what was measured is in $work" >&2; fi' EXIT
cd "$work"
mkdir results
round=0

# figure NAME VALUE
figure() {
    [[ $2 =~ ^[0-9] ]] || die "$1 gave no figure"
    printf '%s\t%s\t%s\n' "$round" "$1" "$2" >>figures.tsv
}

# measure NAME COMMAND ARGUMENT...: later flags override these.
measure() {
    "$linerate" "$2" --client-cores "$client_core" "${@:3}" --out "results/$round-$1" >said 2>&1 || die "$1: $(cat said)"
}

# ours NAME SCENARIO ARGUMENT...
ours() {
    measure "$1" run "$2" --server-cores "$server_core" --data-dir data --warmup 2s --duration 5s "${@:3}"
}

# Kafka is paused while the others run, and its dirty pages are gone before they do.
theirs() {
    "$root/scripts/kafka.sh" resume
    measure "$1" run "$2" --brokers "$kafka" --warmup 3s --duration 5s "${@:3}"
    sleep 2
    sync
    "$root/scripts/kafka.sh" pause
}

start_server() {
    mkfifo ready
    "$linerate" serve --data-dir data --listen 127.0.0.1:0 --server-cores "$server_core" --retention 2GiB >ready &
    server=$!
    read -r _ _ broker <ready
    rm ready
}

kill_server() {
    kill -KILL "$server"
    wait "$server" 2>/dev/null || true
    server=
}

# disk NAME read|write SIZE [OPTION...]: fio's best of three block sizes. Like the server, it gets
# huge pages and 32 requests in flight, without which it is far slower.
disk() {
    local block
    for block in 256k 1m 4m; do
        GLIBC_TUNABLES=glibc.malloc.hugetlb=1 taskset -c "$server_core" fio --name=disk --filename=fio.data --size="$3" --rw="$2" \
            --bs=$block --iodepth=32 --ioengine=io_uring --direct=1 --time_based --runtime=1500ms --output-format=json "${@:4}" |
            jq ".jobs[0].$2.bw_bytes"
    done >tries
    figure "$1" "$(jq -s max tries)"
}

# iperf3's best of three ways to send.
link() {
    local way port=${IPERF_PORT:-19201}
    for way in --length={128K,1M} --zerocopy; do
        taskset -c "$client_core" iperf3 --server --one-off --bind 127.0.0.1 --port "$port" >/dev/null &
        sleep 0.3
        taskset -c "$server_core" iperf3 --client 127.0.0.1 --port "$port" "$way" --time 1 --json | jq '.end.sum_received.bits_per_second / 8'
        wait $!
    done >tries
    figure iperf3 "$(jq -s max tries)"
}

# hot_loop GROUP/NAME: its bytes a second.
hot_loop() {
    CRITERION_HOME=criterion taskset -c "$server_core" "$benches" --bench --exact "$1" --warm-up-time 0.5 --measurement-time 2 \
        --nresamples 1001 --noplot >said 2>&1 || die "$1: $(cat said)"
    figure "$1" "$(jq -s '.[0].throughput.BytesDecimal / .[1].mean.point_estimate * 1e9' "criterion/$1/new/"{benchmark,estimates}.json)"
}

hardware() {
    # Written once first, since the server too overwrites files that it has recycled.
    fio --name=fill --filename=fio.data --size=1g --rw=write --bs=1m --direct=1 --end_fsync=1 >/dev/null
    disk fio-read read 640m
    disk fio-write write 1g
    disk fio-synced write 1g --fdatasync=32
    rm fio.data
    hot_loop store/append
    hot_loop store/cold-read
    hot_loop json/simd-json
    link
}

throughput() {
    local ingest=(line-rate --consumers 0) read=(single-consumer --warmup 500ms --duration 2s)
    ours ingest "${ingest[@]}"
    ours synced "${ingest[@]}" --acks all
    ours partitions-1000 "${ingest[@]}" --partitions 1000
    ours producers-10000 "${ingest[@]}" --producers 10000
    ours partitions-10000 "${ingest[@]}" --producers 10000 --partitions 10000
    ours both-ways line-rate
    ours recent "${read[@]}"
    ours cold "${read[@]}" --backlog 540MiB
    ours fields "${read[@]}" --parse fields
    ours full "${read[@]}" --parse full
}

against_kafka() {
    local size rate
    for size in 16KiB 1KiB; do
        ours "ours-$size" line-rate --consumers 0 --batch-size $size
        theirs "kafka-$size" line-rate --consumers 0 --batch-size $size
    done
    theirs kafka-highest latency --rate max
    rate=$(jq '.consume.records_per_second / 2 | round' "results/$round-kafka-highest/result.json")/s
    theirs kafka-latency latency --rate "$rate"
    ours ours-latency latency --rate "$rate"
}

# per_cpu_second NAME FUNCTION FEW MANY: the difference between a short and a long run, which
# leaves out starting a JVM and compiling in it.
per_cpu_second() {
    local count TIMEFORMAT='%3U %3S'
    for count in "$3" "$4"; do
        { time "$2" "$count" >said 2>&1 || die "$1: $(cat said)"; } 2>&1
    done >cpu
    figure "$1" "$(jq -s "($4 - $3) / (.[2] + .[3] - .[0] - .[1])" cpu)"
}

kafka_tool() {
    taskset -c "$client_core" java -cp "$root/target/interop/jars/*" "org.apache.kafka.tools.$1" --bootstrap-server "$broker" "${@:2}"
}

our_producer() {
    measure producer produce --brokers "$broker" --topic "${topic:-sink}" --payload-file events.log --producers 1 --partitioner sticky \
        --rate max --records "$1"
}

java_producer() {
    kafka_tool ProducerPerformance --topic sink --payload-file events.log --throughput -1 --num-records "$1" \
        --command-property acks=1 batch.size=65536 linger.ms=10
}

our_consumer() {
    measure consumer consume --brokers "$broker" --topic source --until $(($1 / 16))
}

java_consumer() {
    kafka_tool ConsumerPerformance --topic source --group "$round-$1" --num-records "$1"
}

clients_and_restart() {
    start_server
    if [[ ! -f events.log ]]; then
        measure events produce --brokers "$broker" --topic events --records 20000
        kcat -C -b "$broker" -t events -e -q >events.log
    fi
    topic=source our_producer 7200000
    per_cpu_second our-consumer our_consumer 2400000 7040000
    per_cpu_second java-consumer java_consumer 2400000 7040000
    per_cpu_second our-producer our_producer 4000000 9000000
    per_cpu_second java-producer java_producer 4000000 9000000
    kill_server
    local began=$EPOCHREALTIME
    start_server
    figure restart "$(jq -n "$EPOCHREALTIME - $began")"
    figure stored "$(du -sb data | cut -f1)"
    kill_server
    rm -r data
}

# The same paced load with a tenth, and with all, of the duration, producers and partitions.
growth() {
    local load=(quick --rate 200000/s --linger 100ms --producers 1000 --partitions 100 --warmup 1s --duration 2s --retention 256MiB)
    ours growth-base "${load[@]}"
    ours growth-duration "${load[@]}" --duration 20s
    ours growth-producers "${load[@]}" --producers 10000 --linger 1s
    ours growth-partitions "${load[@]}" --partitions 1000
}

tables() {
    local name value
    taskset -c "$server_core" "$python" "$root/scripts/peers/export.py" "$linerate" . >tries
    # With the other rows' data, it would take more than 2 GiB of disk.
    rm events.json
    while read -r name value; do figure "$name" "$value"; done <tries
    ours warehouse warehouse
    ours warehouse-max single-consumer --backlog 400MiB --partition-by 'ts=date($.TimeStamp),stackid=$.Properties.StackId'
}

# The flags are those that Kafka's documentation gives for production.
export KAFKA_PROPERTIES=$root/scripts/peers/kafka.properties
export KAFKA_JVM="-Xms6g -Xmx6g -XX:MetaspaceSize=96m -XX:+UseG1GC -XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35
    -XX:G1HeapRegionSize=16M -XX:MinMetaspaceFreeRatio=50 -XX:MaxMetaspaceFreeRatio=80 -XX:+ExplicitGCInvokesConcurrent -XX:+AlwaysPreTouch"
kafka=$(KAFKA_CORES=$server_core taskset -c "$client_core" "$root/scripts/kafka.sh" start 1)
echo "warming Kafka up" >&2
for _ in 1 2; do
    theirs warm line-rate --consumers 0 --batch-size 1KiB --duration 20s
    theirs warm latency --rate 100000/s --duration 15s
    theirs warm line-rate --consumers 0 --batch-size 16KiB
done
for ((round = 1; round <= ${1:-5}; round++)); do
    echo "round $round" >&2
    hardware
    throughput
    against_kafka
    clients_and_restart
    growth
    tables
done
python3 "$root/scripts/peers/table.py" "$work" "$out"
