//! `serve`, `produce` and `consume` apart, with faults put between them.

use std::io::Write;
use std::os::unix::fs::FileExt;

use linerate_wire::messages::{ProducePartition, ProduceRequest, ProduceTopic};
use linerate_wire::{RecordSet, encode_request};

use crate::support::{Sandbox, assert_all_arrived, copy_folder, has_warning, verified};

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
fn what_retention_removed_is_expired_and_no_fault() {
    let sandbox = Sandbox::new();
    let (_server, address) = sandbox.serve("--data-dir data --retention 16MiB");
    produce(&sandbox, &address, "--records 40000 --record-size 1KB --producers 32");
    let result = consume(&sandbox, &address, "--expect sent", 0);
    let [received, expired, lost] = verified(&result, ["received", "expired", "lost"]);
    assert!(received > 0 && expired > 20_000 && has_warning(&result, "expired"));
    assert_eq!((received + expired, lost), (40_000, 0));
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
    // A batch's header, and one record with the value `hi` and no headers.
    let header =
        [&[0; 11][..], b"\x3a\0\0\0\0\x02\xac\xc6\xb0\x66", &[0; 22], &[0xff; 14], b"\0\0\0\x01"];
    let batch = &[&header.concat()[..], b"\x10\0\0\0\x01\x04hi\0"].concat();
    let partitions = vec![ProducePartition { index: 0, records: RecordSet::Inline(batch) }];
    let request = ProduceRequest {
        acks: 1,
        topics: vec![ProduceTopic { name: "logs", partitions }],
        ..Default::default()
    };
    let (mut stream, mut frame) = (std::net::TcpStream::connect(&address).unwrap(), Vec::new());
    encode_request(&mut frame, 7, 1, "other", &request);
    stream.write_all(&frame).unwrap();
    stream.peek(&mut [0]).unwrap();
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
