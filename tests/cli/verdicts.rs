//! Runs that must not pass, and waits that must end.

use std::sync::atomic::{AtomicUsize, Ordering};

use linerate_wire::messages::*;
use linerate_wire::{Api, ErrorCode, RequestHeader, decode_response, encode_response};

use crate::gateway::Gateway;
use crate::peer::Peer;
use crate::support::{Sandbox, assert_refusal, conclusion, failing_warnings};

const LOAD: &str = "--producers 2 --rate 1000/s --warmup 0 --duration 1s";

#[test]
fn a_run_fails_below_a_rate_that_was_given_and_a_bare_one_only_says_so() {
    let sandbox = Sandbox::new();
    // It takes one record in 100 ms, so every machine misses the rate.
    let (_server, address) = Gateway { throttle_ms: 100, ..Gateway::default() }.start(&sandbox);
    sandbox.write("rate.toml", "rate = '1000/s'");
    let load = "--producers 1 --in-flight 1 --batch-size 1B --linger 0s --warmup 0s --duration 1s";
    let runs = [
        ("--rate 1000/s", 1),
        ("rate.toml", 1),
        ("latency", 1),
        ("--rate 1000/s --min-rate 0%", 0),
        ("", 0),
    ];
    let runs = (0..).zip(runs).map(|(number, (flags, status))| {
        let line = format!("produce {flags} --brokers {address} --topic {number} {load}");
        let command = sandbox.command_as_typed(&format!("{line} --out {number}"));
        (sandbox.spawn_command(command), number.to_string(), status)
    });
    for (process, out, status) in Vec::from_iter(runs) {
        let result = sandbox.result_of(process, &out, status);
        assert!(conclusion(&result).starts_with("Only "), "{}", conclusion(&result));
        assert_eq!(failing_warnings(&result).contains(&"rate_missed"), status == 1);
        assert_eq!(result["command"].as_str().unwrap().contains("--min-rate"), status == 0);
    }

    let sweep = format!("produce --brokers {address} --topic logs {load} --sweep rate=900/s,800/s");
    let result = sandbox.run(&format!("{sweep} --min-rate 90%"), "sweep", 1);
    let marks = [0, 1].map(|point| &result["sweep"]["points"][point]["has_missed_rate"]);
    assert_eq!(marks, [true, true]);
}

#[test]
fn refused_writes_fail_a_run_and_are_its_diagnosis() {
    let sandbox = Sandbox::new();
    let replies = AtomicUsize::new(0);
    let rewrite = move |header: RequestHeader, reply: &[u8], _: &str| {
        if header.api != Api::Produce || replies.fetch_add(1, Ordering::Relaxed) < 8 {
            return reply.to_vec();
        }
        let mut response: ProduceResponse = decode_response(reply, header).unwrap();
        let mut out = Vec::new();
        response.topics[0].partitions[0].error = ErrorCode::TOPIC_AUTHORIZATION_FAILED;
        encode_response(&mut out, header, &response);
        out
    };
    let (_server, address) =
        Gateway { rewrite: Some(Box::new(rewrite)), ..Gateway::default() }.start(&sandbox);
    let result = sandbox.run(&format!("produce --brokers {address} --topic logs {LOAD}"), "out", 1);
    assert!(conclusion(&result).contains("were refused or unanswered"), "{result}");
    assert_eq!(result["warnings"][0]["code"], "send_errors");
    assert!(
        result["diagnosis"]["summary"].as_str().unwrap().contains("TOPIC_AUTHORIZATION_FAILED")
    );
    // An early build called such a run a pass.
    let mut passed = result.clone();
    passed["verdict"] = "pass".into();
    sandbox.write("passed.json", passed.to_string());
    for run in ["out", "passed.json"] {
        assert_refusal(
            &sandbox.spawn(&format!("plan {run} --ingest 1TB/day")).finish(),
            "fail",
            ";",
        );
    }
}

#[test]
fn a_run_that_cannot_start_leaves_no_earlier_pass() {
    let sandbox = Sandbox::new();
    sandbox.run("run --records 10 --retention 64MiB", "base", 0);
    sandbox.write("out.toml", "out = 'new'");
    let passed = sandbox.snapshot("base");
    for refused in [
        "run --retention 1MiB --out new",
        "run missing.toml --out new",
        "run out.toml --retention 1MiB",
        "run out.toml --brokers 127.0.0.1:1 --shards 2",
        "run --repeat 2 --retention 1MiB --out new",
        "merge base --out new",
    ] {
        sandbox.restore("new", &passed);
        assert_eq!(sandbox.spawn(refused).finish().status.code(), Some(2), "{refused}");
        assert_eq!(
            sandbox.listing("new"),
            ["latency.hlog", "report.html.old", "result.json.old"],
            "{refused}"
        );
        assert_refusal(&sandbox.spawn("compare base new").finish(), "could not start", "folder");
    }
    sandbox.run("run --records 10 --retention 64MiB", "new", 0);
    assert_eq!(sandbox.listing("new"), sandbox.listing("base"));

    sandbox.run("run --records 10 --retention 64MiB --repeat 2", "trials", 0);
    sandbox.spawn("run missing.toml --out trials").finish();
    assert_eq!(
        sandbox.listing("trials/trial-2"),
        ["latency.hlog", "report.html.old", "result.json.old"]
    );
}

#[test]
fn a_sweep_that_is_refused_midway_fails() {
    let result = Sandbox::new().run("run --records 10 --sweep retention=64MiB,1MiB", "out", 2);
    assert_eq!(result["verdict"], "fail");
    assert!(conclusion(&result).contains("retention 1MiB could not run"), "{result}");
}

#[test]
fn a_broker_that_never_answers_is_waited_for_as_long_as_the_timeout() {
    let sandbox = Sandbox::new();
    let (_server, address) =
        Gateway { garble: Some(|_, reply| reply.clear()), ..Gateway::default() }.start(&sandbox);
    let source = format!("--brokers {address} --topic logs --timeout 2s");
    for command in
        [format!("produce {source} --producers 1 --records 5000"), format!("consume {source}")]
    {
        let result = sandbox.run(&command, "out", 1);
        assert!(conclusion(&result).contains("did not answer within 2 s"), "{result}");
    }
}

#[test]
fn a_topic_that_is_deleted_or_made_again_fails_the_run() {
    let sandbox = Sandbox::new();
    let (_server, address) = sandbox.serve("--data-dir data --retention 64MiB");
    for (command, is_made_again, cause) in
        [("run", false, "UNKNOWN_TOPIC"), ("produce", true, "made again")]
    {
        let load =
            "--producers 1 --partitions 1 --rate 100/s --warmup 0 --duration 5s --timeout 2s";
        let mut run =
            sandbox.spawn(&format!("{command} --brokers {address} --topic logs {load} --out out"));
        run.under_way();
        let mut peer = Peer::connect(address.parse().unwrap());
        peer.call(&DeleteTopicsRequest { names: vec!["logs"], timeout_ms: 0 });
        if is_made_again {
            assert_eq!(peer.create("logs", 1), ErrorCode::NONE);
        }
        let result = sandbox.result_of(run, "out", 1);
        assert!(conclusion(&result).contains(cause), "{result}");
    }
}

#[test]
fn a_strike_that_never_ends_fails_the_run() {
    let sandbox = Sandbox::new();
    // It ends with the sandbox.
    sandbox.write("wait", "");
    let chaos = "--chaos-every 200ms --chaos-command 'exec >/dev/null 2>&1; while [ -e wait ]; do sleep 0.1; done'";
    let result =
        sandbox.run(&format!("run {LOAD} {chaos} --timeout 3s --retention 64MiB"), "out", 1);
    assert!(conclusion(&result).contains("did not end within --timeout"), "{result}");
}
