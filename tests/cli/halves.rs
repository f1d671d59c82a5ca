//! `serve`, `produce` and `consume` apart, with faults put between them.

use std::io::Write;
use std::os::unix::fs::FileExt;

use crate::outsider::Outsider;
use crate::support::*;

const SERVE: &str = "--data-dir data --retention 64MiB";

fn produce(sandbox: &Sandbox, address: &str, arguments: &str) {
    sandbox.run(
        &format!("produce --brokers {address} --topic logs --rate max {arguments}"),
        "sent",
        0,
    );
}

fn consume(sandbox: &Sandbox, address: &str, arguments: &str, exit_code: i32) -> serde_json::Value {
    sandbox.run(&format!("consume --brokers {address} --topic logs {arguments}"), "read", exit_code)
}

#[test]
fn what_was_acknowledged_survives_kill_9_and_a_change_of_shards() {
    let sandbox = Sandbox::new();
    let (server, address) = sandbox.serve(SERVE);
    produce(&sandbox, &address, "--records 100001");
    drop(server);
    let (server, address) = sandbox.serve("--data-dir data --retention 256MiB --shards 2");
    let result = consume(&sandbox, &address, "--expect sent", 0);
    assert_all_arrived(&result);
    assert_eq!(result["consume"]["records"], 100_001);
    server.terminate();
}

#[test]
fn a_lost_tail_shows_only_against_what_was_acknowledged() {
    let sandbox = Sandbox::new();
    let (server, address) = sandbox.serve(SERVE);
    produce(&sandbox, &address, "--records 50 --partitions 2");
    server.terminate();
    copy_folder(&sandbox.path("data"), &sandbox.path("backup"));
    let (server, address) = sandbox.serve(SERVE);
    produce(&sandbox, &address, "--records 700");
    server.terminate();

    let (_server, address) = sandbox.serve("--data-dir backup --retention 64MiB");
    assert_eq!(verified(&consume(&sandbox, &address, "", 0), ["received", "lost"]), [50, 0]);
    let result = consume(&sandbox, &address, "--expect sent", 1);
    assert_eq!(result["verdict"], "fail");
    assert_eq!(verified(&result, ["acknowledged", "lost", "other_runs"]), [700, 700, 50]);
    assert!(
        sandbox
            .read("read/report.html")
            .contains("Lost: partition 0, producer 0, sequences 0 to 3")
    );
}

#[test]
fn what_retention_removed_is_unverified_and_fails_unless_that_is_allowed() {
    let sandbox = Sandbox::new();
    let (_server, address) = sandbox.serve("--data-dir data --retention 16MiB");
    let load = "--records 40000 --record-size 1KB --producers 32";
    produce(&sandbox, &address, load);
    assert_eq!(failing_warnings(&consume(&sandbox, &address, "--expect sent", 1)), ["expired"]);
    let result = consume(&sandbox, &address, "--expect sent --allow-expired", 0);
    let [received, expired, lost, unverified] =
        verified(&result, ["received", "expired", "lost", "unverified"]);
    assert!(received > 0 && expired > 20_000 && has_warning(&result, "expired"));
    assert_eq!((received + expired, lost, unverified), (40_000, 0, expired));

    // A second run evicts all that the first one wrote.
    std::fs::rename(sandbox.path("sent"), sandbox.path("first")).unwrap();
    produce(&sandbox, &address, load);
    let result = consume(&sandbox, &address, "--expect first --allow-expired", 1);
    assert_eq!(failing_warnings(&result), ["nothing_verified"]);
}

#[test]
fn every_trial_point_and_stream_of_a_result_is_expected() {
    let streams = "warmup = '0s'\nduration = '1s'\nrate = '100/s'\n\
                   [[stream]]\ntopic = 'logs'\n[[stream]]\ntopic = 'audit'";
    for (flags, topics, records) in [
        ("--topic logs --records 100 --repeat 3", "logs", 300),
        ("--topic logs --records 100 --repeat 2 --sweep linger=1ms,2ms", "logs", 400),
        ("streams.toml", "audit,logs", 200),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("streams.toml", streams);
        let (_server, address) = sandbox.serve(SERVE);
        let brokers = format!("--brokers {address}");
        sandbox.run(&format!("run {brokers} --producers 1 --partitions 1 {flags}"), "sent", 0);
        let consume = format!("consume {brokers} --topic {topics} --expect sent");
        let result = sandbox.run(&consume, "read", 0);
        assert_eq!(
            verified(&result, ["acknowledged", "received", "other_runs"]),
            [records, records, 0],
            "{flags}"
        );
    }
}

#[test]
fn a_flipped_bit_on_disk_is_one_corrupt_batch() {
    let sandbox = Sandbox::new();
    let (server, address) = sandbox.serve("--data-dir data --retention 16MiB");
    produce(
        &sandbox,
        &address,
        "--records 600 --record-size 10KB --batch-size 64KiB --producers 1 --partitions 1",
    );
    server.terminate();
    let segment = std::fs::File::options()
        .write(true)
        .open(sandbox.path("data/log/00000000.segment"))
        .unwrap();
    segment.write_all_at(b"\0", 5000).unwrap();
    let (_server, address) = sandbox.serve("--data-dir data --retention 16MiB");
    let result = consume(&sandbox, &address, "--expect sent", 1);
    assert_eq!(verified(&result, ["corrupt", "lost", "received"]), [6, 0, 594]);
}

#[test]
fn records_from_other_producers_are_unstamped_and_no_fault() {
    let sandbox = Sandbox::new();
    let (_server, address) = sandbox.serve(SERVE);
    produce(&sandbox, &address, "--records 5 --partitions 1");
    Outsider::connect(&address).write("logs");
    let result = consume(&sandbox, &address, "--expect sent", 0);
    assert_eq!(verified(&result, ["received", "unstamped", "lost"]), [6, 1, 0]);
}

#[test]
fn the_server_s_counters_agree_with_the_harness() {
    let sandbox = Sandbox::new();
    let (mut server, address) = sandbox.serve(&format!("{SERVE} --metrics 127.0.0.1:0"));
    produce(&sandbox, &address, "--records 777");
    let wire_bytes = consume(&sandbox, &address, "", 0)["consume"]["wire_bytes"].clone();
    let mut stream =
        std::net::TcpStream::connect(server.next_line().strip_prefix("metrics on ").unwrap())
            .unwrap();
    stream.write_all(b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n").unwrap();
    let scraped = std::io::read_to_string(stream).unwrap();
    for (name, value) in [
        ("appended_records", &777.into()),
        ("appended_bytes", &wire_bytes),
        ("fetched_bytes", &wire_bytes),
    ] {
        assert!(
            scraped.contains(&format!("\nlinerate_{name}_total{{shard=\"0\"}} {value}\n")),
            "{name}: {scraped}"
        );
    }
}
