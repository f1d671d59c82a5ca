//! Runs that do not reach their end.

use rustix::process::{Signal, kill_process};
use serde_json::Value;

use crate::support::{Sandbox, eventually, is_running, pause, unread_connections, verified};

const LONG_RUN: &str = "run --rate 2000/s --producers 16 --warmup 0s --duration 100s --retention 64MiB --data-dir new/data --out out";

#[test]
fn ctrl_c_leaves_a_partial_result_and_nothing_else() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.spawn(LONG_RUN);
    let server = run.under_way().unwrap();
    run.signal(Signal::INT);
    let result = sandbox.result_of(run, "out", 1);
    assert_eq!(result["verdict"], "interrupted");
    assert!(matches!(verified(&result, ["acknowledged", "lost"]), [1..200_000, 0]));
    assert!(sandbox.read("out/report.html").contains("stopped early"));
    assert_eq!((sandbox.listing("."), is_running(server)), (vec!["out".into()], false));
}

#[test]
fn the_server_and_its_data_go_with_a_killed_run() {
    let sandbox = Sandbox::new();
    sandbox.run("run --records 1 --retention 64MiB", "out", 0);
    let mut run = sandbox.spawn(LONG_RUN);
    let server = run.under_way().unwrap();
    assert!(sandbox.path("new/data/catalog.json").exists());
    drop(run);
    eventually("the server ends", || !is_running(server));
    assert!(!sandbox.path("new/data").exists());
    assert_eq!(sandbox.listing("out"), ["latency.hlog"], "no earlier pass stands in for it");
}

#[test]
fn a_run_whose_server_dies_fails_without_calling_the_unread_lost() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.spawn(LONG_RUN);
    kill_process(run.under_way().unwrap(), Signal::KILL).unwrap();
    let result = sandbox.result_of(run, "out", 1);
    assert_eq!((&result["verdict"], verified(&result, ["lost"])), (&"fail".into(), [0]));
    assert!(result["conclusion"].as_str().unwrap().contains("the server ended"));
    assert_eq!(sandbox.listing("."), ["out"]);
}

#[test]
fn across_a_killed_and_restarted_server_only_acknowledged_records_count() {
    let sandbox = Sandbox::new();
    let (mut server, address) = sandbox.serve("--data-dir data --retention 64MiB");
    let mut run = sandbox.spawn(&format!(
        "run --brokers {address} --rate 2000/s --producers 16 --warmup 0s --duration 4s --out out"
    ));
    run.under_way();
    let id = server.id();
    pause(id);
    eventually("records are in flight", || unread_connections(id) >= 8);
    drop(server);
    let (server, _) =
        sandbox.serve(&format!("--data-dir data --retention 64MiB --listen {address}"));
    let status = run.finish().status.code();
    let result: Value = serde_json::from_str(&sandbox.read("out/result.json")).unwrap();
    let [unknown, unsent] =
        ["unknown", "unsent"].map(|key| result["generator"][key].as_u64().unwrap());
    assert!(unknown > 0);
    // On a busy host, more than 1% can have been in flight.
    assert_eq!(status, Some(i32::from(100 * unknown > 8000 - unsent)), "{result}");
    assert_eq!(
        verified(&result, ["acknowledged", "lost", "duplicated"]),
        [8000 - unknown - unsent, 0, 0]
    );
    assert!(
        sandbox.read("data/catalog.json").contains(r#""topics":{}"#),
        "its own topic is deleted"
    );
    server.terminate();
}

#[test]
fn a_server_that_never_comes_back_fails_the_run_and_shows_in_its_throughput() {
    let sandbox = Sandbox::new();
    let (server, address) = sandbox.serve("--data-dir data --retention 64MiB");
    let load = "--rate max --producers 1 --batch-size 1KiB --warmup 0s --duration 4s --timeout 4s";
    let mut run =
        sandbox.spawn(&format!("produce --brokers {address} --topic logs {load} --out out"));
    run.under_way();
    drop(server);
    let result = sandbox.result_of(run, "out", 1);
    assert!(result["conclusion"].as_str().unwrap().contains("cannot connect"));
    assert_eq!(result["produce"]["seconds"], 4.0);
}
