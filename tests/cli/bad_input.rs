//! Bad input gets one line with the cause and the cure, and exit status 2.

use std::net::TcpListener;
use std::process::Command;

use crate::support::{Sandbox, assert_refusal};

#[test]
fn mistakes_in_flags_and_files() {
    let sandbox = Sandbox::new();
    sandbox.write("typo.toml", "producrs = 5");
    sandbox.write("bare.toml", "duration = 10");
    sandbox.write("empty.log", "\r\n");
    sandbox.write("broken.json", "{");
    let cases = [
        ("run typo.toml", "no key `producrs`", "did you mean `producers`"),
        ("run bare.toml", "needs a unit", "10s"),
        ("run --producrs 5", "--producrs", "did you mean --producers"),
        ("run qick", "no scenario `qick`", "quick"),
        ("run --rate 100000", "needs a unit", "200000/s"),
        ("run --batch-size 64", "needs a unit", "64KiB"),
        ("run --producers 0", "--producers", "from 1 to 8000000"),
        ("run --acks 2", "--acks", "0, 1, all"),
        ("run --compression-level 3", "has no levels", "choose gzip"),
        ("run --compression gzip --compression-level 10", "no level 10", "1 to 9"),
        (
            "run --record-size 2KiB --max-request-size 2KiB",
            "the limit is 2048",
            "raise --max-request-size",
        ),
        ("run --transaction-every 1s", "has no transactions", "--brokers"),
        (
            "run --brokers 127.0.0.1:1 --transaction-every 1s --abort-share 0.1 --isolation read-uncommitted",
            "cannot verify",
            "read-committed",
        ),
        ("run --abort-share 0.1", "no transaction to abort", "--transaction-every"),
        (
            "run --brokers 127.0.0.1:1 --transaction-every 1s --acks 1",
            "need idempotence",
            "give those",
        ),
        (
            "run --brokers 127.0.0.1:1 --transaction-every 1min",
            "abort every",
            "--transaction-timeout",
        ),
        ("run --topics 50001 --partitions 1 --dry-run", "reads up to 50,000", "--consumers to 2"),
        ("run --payload-file empty.log", "empty.log is empty", "one record a line"),
        ("run --payload-file absent.log", "cannot read absent.log", "readable file"),
        ("run --retention 900TB", "of disk", "lower --retention"),
        ("run --retention 1MiB", "--retention is too small", "8MiB"),
        ("run --backlog 1GiB --retention 1GiB", "would expire", "--retention"),
        ("run --batch-size 8MiB --retention 64MiB", "a batch holds up to", "raise --retention"),
        ("serve --data-dir data --advertise a:b", "--advertise", "logs.example.com"),
        (
            "run --replication-factor 3 --retention 64MiB",
            "does not replicate",
            "lower --replication-factor",
        ),
        ("run --topic-config a.b=1 --retention 64MiB", "no per-topic settings", "--topic-config"),
        ("run --idempotence true --acks 1", "needs --acks all", "--idempotence false"),
        ("run --topics 1001 --partitions 1000", "1000000 partitions in all", "lower --topics"),
        (
            "run --keys zipf --producers 2000 --partitions 501 --retention 64MiB",
            "pairs",
            "lower --producers",
        ),
        ("consume --brokers 127.0.0.1:1 --topic t --from 13/01/2026", "nor a time", "2026-01-13T"),
        ("run --client-cores 1000", "may not use", "choose among"),
        ("run --retention 64MiB --out empty.log/out", "cannot write", "--out"),
        ("run --brokers localhost", "needs a port", "127.0.0.1:9092"),
        ("run --brokers 127.0.0.1:1 --shards 2", "own server", "leave out"),
        ("produce --topic logs", "needs a cluster", "--brokers"),
        ("produce --brokers 127.0.0.1:1 --topic ../x", "../x", "letters, digits"),
        (
            "consume --brokers 127.0.0.1:1 --topic t --expect broken.json",
            "not a linerate result",
            "folder",
        ),
        ("serve", "--data-dir", "--help"),
    ];
    for (arguments, cause, cure) in cases {
        assert_refusal(&sandbox.spawn(arguments).finish(), cause, cure);
    }
    assert_eq!(sandbox.listing("."), ["bare.toml", "broken.json", "empty.log", "typo.toml"]);
}

#[test]
fn a_port_or_a_directory_in_use_a_missing_topic_and_a_missing_server() {
    let sandbox = Sandbox::new();
    let (server, address) = sandbox.serve("--data-dir data --retention 64MiB");
    let refusal = |arguments: &str, cause, cure| {
        assert_refusal(&sandbox.spawn(arguments).finish(), cause, cure)
    };
    refusal(&format!("serve --data-dir other --listen {address}"), "in use", "--listen");
    refusal("serve --data-dir data --listen 127.0.0.1:0", "another server is using", "--data-dir");
    refusal(&format!("consume --brokers {address} --topic absent"), "no topic `absent`", "--topic");
    assert!(!sandbox.read("data/catalog.json").contains("absent"));
    server.terminate();
    refusal(
        &format!("produce --brokers {address} --topic logs"),
        "cannot connect",
        "start a server",
    );
}

#[test]
fn a_port_that_is_not_kafka() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let sandbox = Sandbox::new();
    let run = sandbox.spawn(&format!("run --brokers {}", listener.local_addr().unwrap()));
    let (mut stream, _) = listener.accept().unwrap();
    std::io::Write::write_all(&mut stream, b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
    assert_refusal(&run.finish(), "does not answer as Kafka does", "check the port");
}

#[test]
fn a_low_file_limit_is_raised_where_that_is_allowed() {
    let sandbox = Sandbox::new();
    let script =
        r#"ulimit -Sn 256 && exec "$0" run --producers 600 --records 600 --retention 64MiB"#;
    let output = Command::new("sh")
        .args(["-c", script, env!("CARGO_BIN_EXE_linerate")])
        .current_dir(sandbox.path("."))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}
