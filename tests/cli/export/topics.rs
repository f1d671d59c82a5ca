//! A topic as the source, and the `warehouse` scenario.

use rustix::process::Signal;

use super::*;
use crate::gateway::Gateway;
use crate::support::{assert_all_arrived, assert_refusal, eventually, has_warning};

pub(super) fn produce(sandbox: &Sandbox, address: &str, partitions: usize, lines: &str) {
    produce_to(sandbox, address, "logs", partitions, lines);
}

pub(super) fn produce_to(
    sandbox: &Sandbox,
    address: &str,
    topic: &str,
    partitions: usize,
    lines: &str,
) {
    sandbox.write("payloads", lines);
    let count = lines.lines().count();
    let flags = format!("--topic {topic} --payload-file payloads --rate max --batch-size 4KiB");
    let spread = format!("--partitions {partitions} --producers {partitions}");
    sandbox.run(
        &format!(
            "produce --brokers {address} {flags} {spread} --records {count} --compression lz4"
        ),
        "sent",
        0,
    );
}

#[test]
fn a_topic_is_exported_in_stretches_through_broken_connections() {
    let sandbox = Sandbox::new();
    let (_server, address) = Gateway { cut_every: Some(5), ..Gateway::default() }.start(&sandbox);
    sandbox.write("payloads", events(0..300) + "junk\n");
    let flags = "--payload-file payloads --records 301 --rate max --batch-size 1KiB --acks all";
    sandbox.run(
        &format!("produce --brokers {address} --topic logs --partitions 1 --producers 1 {flags}"),
        "sent",
        0,
    );
    let export = format!("--brokers {address} --topic logs --to t {KEYS} --fetch-size 1KiB");
    for (bounds, range) in [
        ("--from 50 --until 123", 50..123),
        ("--until 60", 50..123),
        ("--from 200", 50..300),
        ("", 50..300),
    ] {
        sandbox.export(&format!("{export} {bounds}"), 0);
        assert_eq!(sandbox.numbers("t"), Vec::from_iter(range), "{bounds}");
    }
    let is_at_its_offset =
        |row: &Row| row.cells[1] == "0" && row.cells[0].ends_with(&format!(":{}}}", row.cells[2]));
    assert!(sandbox.rows("t").iter().all(is_at_its_offset));
    assert_eq!(
        (&sandbox.rejected("t")[0]["source_offset"], &sandbox.counters("t")["read"]),
        (&300.into(), &251.into())
    );
}

#[test]
fn following_commits_as_records_come_and_ends_cleanly() {
    let sandbox = Sandbox::new();
    let (_server, address) = sandbox.serve("--data-dir data --retention 64MiB --shards 2");
    produce(&sandbox, &address, 4, &events(0..100));
    let mut export = sandbox.spawn(&format!("export --brokers {address} --topic logs --to t {KEYS} --follow --from end --commit-every 50ms"));
    eventually("its start is on disk", || sandbox.path("t/_checkpoint.json").exists());
    for round in 1..3 {
        produce(&sandbox, &address, 4, &events(100 * round..100 * (round + 1)));
        eventually("the records are queryable", || {
            sandbox.numbers("t") == Vec::from_iter(100..100 * (round + 1))
        });
    }
    export.signal(Signal::TERM);
    assert_eq!(export.finish().status.code(), Some(0));
    assert_eq!(sandbox.counters("t")["written"], 200);
}

#[test]
fn a_topic_that_was_made_again_is_refused() {
    let sandbox = Sandbox::new();
    for (data, numbers) in [("first", 0..10), ("longer", 10..30), ("shorter", 0..5)] {
        let (_server, address) = sandbox.serve(&format!("--data-dir {data} --retention 64MiB"));
        produce(&sandbox, &address, 1, &events(numbers));
        let output =
            sandbox.spawn(&format!("export --brokers {address} --topic logs --to t")).finish();
        if data != "first" {
            assert_refusal(&output, "made again", "a new table");
        }
        assert_eq!(sandbox.numbers("t"), Vec::from_iter(0..10));
    }
}

#[test]
fn the_warehouse_scenario_times_each_record_until_its_commit() {
    let sandbox = Sandbox::new();
    let result = sandbox.run(
        "run warehouse --records 3000 --rate 3000/s --retention 64MiB --commit-every 100s --to t",
        "out",
        0,
    );
    assert_all_arrived(&result);
    assert_eq!([&result["export"]["written"], &sandbox.counters("t")["written"]], [3000; 2]);
    // The one commit comes early, at the run's end, and counts as if it had waited its turn.
    let latency = &result["consume"]["latency_us"];
    assert!(latency["count"] == 3000 && latency["max"].as_u64() >= Some(100_000_000), "{latency}");
    assert!(sandbox.read("out/report.html").contains("Queryable p99"));

    std::fs::remove_dir_all(sandbox.path("t")).unwrap();
    let again = result["command"].as_str().unwrap().strip_prefix("linerate ").unwrap();
    assert_eq!(sandbox.run(again, "again", 0)["scenario"], result["scenario"]);
}

#[test]
fn a_run_s_table_takes_each_record_once_and_is_deleted() {
    let sandbox = Sandbox::new();
    for flags in [
        "single-consumer --backlog 1MiB --partition-by a=$.Missing",
        "warehouse --rate 2000/s --warmup 0 --duration 1s --acks all --chaos kill --commit-every 100ms",
    ] {
        let lacks_path = flags.contains("Missing");
        let result =
            sandbox.run(&format!("run {flags} --retention 64MiB"), "out", lacks_path.into());
        assert_eq!(result["export"]["written"], result["verify"]["acknowledged"]);
        assert_eq!(has_warning(&result, "never_found"), lacks_path);
        assert_eq!(sandbox.listing("."), ["out"]);
    }
    let result =
        sandbox.run("run warehouse --records 10 --record-size 20B --retention 64MiB", "out", 1);
    assert!(
        result["conclusion"].as_str().unwrap().contains("rejected every record")
            && has_warning(&result, "rejected")
    );
}

#[test]
fn a_log_that_is_replaced_under_a_follower_stops_it() {
    let sandbox = Sandbox::new();
    let (other, address) = sandbox.serve("--data-dir other --retention 64MiB");
    produce(&sandbox, &address, 1, &events(100..400));
    other.terminate();
    let (server, address) = sandbox.serve("--data-dir data --retention 64MiB");
    produce(&sandbox, &address, 1, &events(0..100));
    let export = sandbox.spawn(&format!(
        "export --brokers {address} --topic logs --to t --follow --commit-every 10ms"
    ));
    eventually("the first log is exported", || sandbox.numbers("t").len() == 100);
    drop(server);
    let _other =
        sandbox.spawn(&format!("serve --data-dir other --retention 64MiB --listen {address}"));
    let output = export.finish();
    assert!(
        output.status.code() == Some(2)
            && String::from_utf8_lossy(&output.stderr).contains("made again"),
        "{output:?}"
    );
    assert_eq!(sandbox.numbers("t"), Vec::from_iter(0..100));
}

#[test]
fn a_start_that_was_too_late_can_be_corrected_and_one_that_has_expired_is_counted() {
    let sandbox = Sandbox::new();
    let (_server, address) = sandbox.serve("--data-dir data --retention 8MiB");
    let flags = "--partitions 1 --producers 1 --rate max --records 12000 --record-size 1KiB";
    sandbox.run(&format!("produce --brokers {address} --topic logs {flags}"), "sent", 0);
    let export = format!("--brokers {address} --topic logs --to t");
    assert!(sandbox.export(&format!("{export} --from end"), 0).contains("nothing new"));
    assert!(sandbox.export(&export, 0).contains("nothing new"));
    assert!(sandbox.export(&format!("{export} --from 10"), 1).contains("had expired"));
    let counters = sandbox.counters("t");
    assert_eq!(
        counters["written"].as_u64().unwrap() + counters["expired"].as_u64().unwrap(),
        11_990
    );
}

#[test]
fn a_record_that_can_never_be_fetched_ends_the_export() {
    let sandbox = Sandbox::new();
    let spoil_large: fn(usize, &mut Vec<u8>) = |_, reply| {
        if reply.len() > 20_000 {
            reply[4..].fill(0xff)
        }
    };
    let (_server, address) =
        Gateway { garble: Some(spoil_large), ..Gateway::default() }.start(&sandbox);
    produce(&sandbox, &address, 1, &events(0..10));
    sandbox.run(
        &format!("produce --brokers {address} --topic logs --records 1 --record-size 30KB"),
        "sent",
        0,
    );
    sandbox.export(
        &format!("--brokers {address} --topic logs --to t --timeout 500ms --fetch-size 100B"),
        2,
    );
    assert_eq!(sandbox.numbers("t"), Vec::from_iter(0..10));
}
