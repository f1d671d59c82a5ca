//! `linerate run` from start to report.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hdrhistogram::Histogram;
use hdrhistogram::serialization::Deserializer;
use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};
use rustix::process::{Signal, kill_process};

use crate::support::{
    Sandbox, assert_all_arrived, eventually, has_foreign_markup, has_warning, pause,
    unread_connections, verified,
};

fn logged(log: &str, tag: &str) -> Histogram<u64> {
    let mut merged = Histogram::new(3).unwrap();
    for entry in IntervalLogIterator::new(log.as_bytes()) {
        if let LogEntry::Interval(row) = entry.unwrap()
            && row.tag().unwrap().as_str() == tag
        {
            let bytes = BASE64_STANDARD.decode(row.encoded_histogram()).unwrap();
            merged
                .add(Deserializer::new().deserialize::<u64, _>(&mut &bytes[..]).unwrap())
                .unwrap();
        }
    }
    merged
}

#[test]
fn a_paced_run_sends_its_schedule_and_leaves_three_files_that_agree() {
    let sandbox = Sandbox::new();
    let arguments = "run --rate 20000/s --producers 50 --warmup 250ms --duration 1s --shards 2 --consumers 3 --retention 128MiB";
    let result = sandbox.run(arguments, "out", 0);
    assert_eq!((&result["format"], &result["verdict"]), (&1.into(), &"pass".into()));
    assert_all_arrived(&result);
    assert_eq!(verified(&result, ["acknowledged"]), [25_000]);
    assert_eq!(sandbox.listing("."), ["out"]);
    assert_eq!(sandbox.listing("out"), ["latency.hlog", "report.html", "result.json"]);
    for (side, tag) in [("produce", "ack"), ("consume", "end-to-end")] {
        let latency = &result[side]["latency_us"];
        let log = logged(&sandbox.read("out/latency.hlog"), tag);
        assert_eq!(result[side]["seconds"], 1.0);
        assert_eq!(
            (latency["count"].as_u64(), log.len()),
            (Some(20_000), 20_000),
            "no warm-up in it"
        );
        assert_eq!(latency["p99"], log.value_at_quantile(0.99));
        assert_eq!(latency["kind"], "open-loop");
    }
    assert_eq!(sandbox.read("out/report.html").matches("class=\"chart\"").count(), 8);
}

#[test]
fn a_record_count_and_a_payload_file_are_sent_exactly() {
    let sandbox = Sandbox::new();
    sandbox.write("lines.log", "\u{feff}one\r\n\r\nthree\r\nseventeen");
    let result = sandbox.run(
        "run --payload-file lines.log --records 3000 --producers 7 --acks all --retention 64MiB",
        "out",
        0,
    );
    assert_all_arrived(&result);
    for side in ["produce", "consume"] {
        assert_eq!(
            (&result[side]["records"], &result[side]["payload_bytes"]),
            (&3000.into(), &17_000.into())
        );
    }
    assert_eq!(result["produce"]["wire_bytes"], result["consume"]["wire_bytes"]);
    assert!(has_warning(&result, "idle_partitions"));
    assert!(result["durability"].as_str().unwrap().contains("synced"));
}

#[test]
fn every_codec_carries_events_that_compress_as_logs_do() {
    let sandbox = Sandbox::new();
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        let result = sandbox.run(&format!("run --compression {codec} --rate max --producers 4 --records 20000 --retention 64MiB"), "out", 0);
        assert_all_arrived(&result);
        let ratio = result["produce"]["wire_per_payload"].as_f64().unwrap();
        assert!((0.1..0.5).contains(&ratio), "{codec}: {ratio}");
    }
}

#[test]
fn a_warm_up_lasts_at_least_as_long_as_a_batch_stays_open() {
    let sandbox = Sandbox::new();
    let result = sandbox.run(
        "run --rate 1000/s --linger 500ms --warmup 10ms --duration 100ms --retention 64MiB",
        "out",
        0,
    );
    assert_eq!(
        (&result["scenario"]["warmup"], &result["produce"]["start_seconds"]),
        (&"500ms".into(), &0.5.into())
    );
}

#[test]
fn a_paused_server_shows_in_the_percentiles() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.spawn(
        "run --rate 5000/s --producers 20 --warmup 0s --duration 4s --retention 64MiB --out out",
    );
    let server = run.under_way().unwrap();
    kill_process(server, Signal::STOP).unwrap();
    std::thread::sleep(Duration::from_millis(1400));
    kill_process(server, Signal::CONT).unwrap();
    let result = sandbox.result_of(run, "out", 0);
    assert_all_arrived(&result);
    // A closed-loop measure would see the pause in only 5 requests of each producer.
    assert!(result["produce"]["latency_us"]["p90"].as_u64().unwrap() > 900_000);
    assert!(result["consume"]["latency_us"]["p99"].as_u64().unwrap() > 1_000_000);
    assert!(!has_warning(&result, "client_wait"));
}

#[test]
fn replies_that_lie_unread_are_the_clients_part_and_are_told_first() {
    let sandbox = Sandbox::new();
    // With a second request in flight, its reply would hide when the first had arrived.
    let mut run = sandbox.spawn(
        "run --rate 1000/s --producers 100 --in-flight 1 --warmup 0s --duration 4s --retention 64MiB --out out",
    );
    // Requests gather at the paused server, which answers them while the clients are paused.
    let server = run.under_way().unwrap();
    let clients = run.id();
    pause(server);
    // Each producer is then due to have sent, if it was not waiting already.
    std::thread::sleep(Duration::from_millis(500));
    pause(clients);
    kill_process(server, Signal::CONT).unwrap();
    eventually("replies arrive", || unread_connections(clients) >= 60);
    std::thread::sleep(Duration::from_millis(1400));
    run.signal(Signal::CONT);
    let result = sandbox.result_of(run, "out", 0);
    assert!(result["instrument"]["reply_wait_us"]["p99"].as_u64().unwrap() > 700_000);
    // Other tests may have had the core, which is then told before it.
    let mut codes = result["warnings"].as_array().unwrap().iter().map(|warning| &warning["code"]);
    assert_eq!(codes.find(|code| *code != "core_taken").unwrap(), "client_wait");
}

#[test]
fn unpaced_producers_are_held_back_before_records_expire() {
    let sandbox = Sandbox::new();
    let result = sandbox.run(
        "run --rate max --records 300000 --producers 32 --fetch-size 1KiB --retention 16MiB",
        "out",
        0,
    );
    assert_all_arrived(&result);
    assert!(has_warning(&result, "consumer_bottleneck"));
    assert_eq!(result["produce"]["latency_us"]["kind"], "closed-loop");
}

#[test]
fn without_consumers_the_result_says_that_nothing_was_verified() {
    let sandbox = Sandbox::new();
    let result = sandbox.run(
        "run --consumers 0 --records 100 --record-size 1KiB --retention 64MiB",
        "out",
        0,
    );
    assert_eq!(verified(&result, ["acknowledged", "received", "passes"]), [100, 0, 0]);
    assert_eq!(result["produce"]["payload_bytes"], 102_400);
    assert!(
        has_warning(&result, "nothing_verified")
            && result["consume"]["latency_us"]["p99"].is_null()
    );
}

#[test]
fn a_backlog_is_read_in_verified_passes() {
    let sandbox = Sandbox::new();
    let result = sandbox.run("run single-consumer --backlog 100KB --record-size 100B --warmup 0 --duration 1s --retention 64MiB", "out", 0);
    assert_all_arrived(&result);
    let [acknowledged, passes] = verified(&result, ["acknowledged", "passes"]);
    assert_eq!((acknowledged, result["consume"]["records"].as_u64()), (1000, Some(1000 * passes)));
    assert_eq!(result["consume"]["latency_us"]["kind"], "age");
}

#[test]
fn a_name_stays_text_in_the_report_and_in_the_folder_s_name() {
    let sandbox = Sandbox::new();
    let output =
        sandbox.spawn("run --records 1 --retention 64MiB --name '../<script>x</script>'").finish();
    assert!(output.status.success(), "{output:?}");
    let [folder] = &sandbox.listing("runs")[..] else { panic!() };
    assert!(folder.ends_with("Z-----script-x--script-"), "{folder}");
    let report = sandbox.read(&format!("runs/{folder}/report.html"));
    assert!(report.contains("&#60;script") && !has_foreign_markup(&report));
}

#[test]
fn a_data_folder_that_was_there_keeps_what_it_held() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("disk")).unwrap();
    sandbox.write("disk/catalog.json", "somebody's");
    sandbox.run("run --records 10 --data-dir disk --retention 64MiB", "out", 0);
    assert_eq!(
        (sandbox.listing("disk"), sandbox.read("disk/catalog.json")),
        (vec!["catalog.json".into()], "somebody's".into())
    );
}

#[test]
fn both_ways_of_parsing_count_the_same_records() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "mixed.log",
        "{\"a\":{\"b\":1},\"c\":\"x\"}\n{\"c\":null, \"a\":{\"b\":[]}}\n{\"a\":1}\nGET /\n",
    );
    for how in ["fields", "full"] {
        let run = format!("run --parse {how} --retention 64MiB --records 400");
        let counts = |result: &serde_json::Value| {
            ["whole", "incomplete", "malformed"]
                .map(|key| result["consumers"]["parsed"][key].as_u64().unwrap())
        };
        assert_eq!(counts(&sandbox.run(&run, "out", 0)), [400, 0, 0]);
        let result =
            sandbox.run(&format!("{run} --payload-file mixed.log --fields '$.a.b, c'"), "out", 0);
        assert_eq!((counts(&result), has_warning(&result, "unparsed")), ([200, 100, 100], true));
    }
}
