//! Each broker's figures, and which broker is blamed.

use serde_json::{Value, json};

use crate::support::*;
use crate::three_brokers::{self, DELAY, Third};

pub const LOAD: &str =
    "--partitions 6 --producers 6 --rate 600/s --min-rate 0% --warmup 200ms --duration 3s";

fn run_on(sandbox: &Sandbox, third: Third, arguments: &str, out: &str) -> Value {
    let (_server, address) = three_brokers::start(sandbox, third);
    sandbox.run(&format!("run --brokers {address} {LOAD} {arguments}"), out, 0)
}

/// The first suspect that names a broker. A busy machine may put others before it.
pub fn blamed(result: &Value) -> Value {
    let suspects = result["diagnosis"]["suspects"].as_array().unwrap();
    let found = suspects.iter().find(|suspect| !suspect["broker"].is_null());
    found.map_or(Value::Null, |suspect| {
        json!([suspect["cause"], suspect["broker"], suspect["broker_limit"]])
    })
}

fn assert_brokers_add_up(result: &Value) {
    let brokers = result["brokers"].as_array().unwrap();
    let sum =
        |path: &str| brokers.iter().filter_map(|one| one.pointer(path)?.as_u64()).sum::<u64>();
    for side in ["produce", "consume"] {
        for key in ["records", "wire_bytes"] {
            assert_eq!(result[side][key], sum(&format!("/{side}/{key}")), "{side} {key}");
        }
    }
    assert_eq!(result["produce"]["latency_us"]["count"], sum("/produce/ack_us/count"));
    assert!(sum("/produce/tcp/acknowledged_bytes") > sum("/produce/wire_bytes"));
    assert_eq!([sum("/leaders"), sum("/replicas")], [6, 18]);
}

#[test]
fn a_slow_broker_is_named_and_its_time_is_its_own() {
    let sandbox = Sandbox::new();
    let result = run_on(&sandbox, Third::Slow, "", "out");
    assert_eq!(blamed(&result), json!(["slow_broker", 3, null]));
    assert_brokers_add_up(&result);
    let third = &result["brokers"][2];
    assert_eq!([&third["id"], &third["rack"]], [&json!(3), &json!("<rack>")]);
    let at_broker_us = third["produce"]["split"]["broker_us"].as_f64().unwrap();
    assert!(at_broker_us > 0.8 * DELAY.as_micros() as f64, "{third}");
    assert_eq!(result["slowest_partitions"][0]["leader"], 3);
    let page = sandbox.read("out/report.html");
    assert!(page.contains("Brokers over time") && !page.contains("<rack>"));
    assert!(page.contains("&lt;rack&gt;") || page.contains("&#60;rack&#62;"));
}

#[test]
fn a_slow_follower_is_named_and_not_the_leaders_that_wait_for_it() {
    let result = run_on(&Sandbox::new(), Third::SlowToFollow, "--acks all", "out");
    assert_eq!(blamed(&result), json!(["slow_follower", 3, null]));
}

#[test]
fn a_broker_that_leads_everything_is_named() {
    let result = run_on(&Sandbox::new(), Third::LeadsAll, "", "out");
    assert_eq!(blamed(&result), json!(["leader_skew", 3, null]));
}

#[test]
fn a_degraded_cluster_comes_first_and_no_plan_or_gate_relies_on_it() {
    let sandbox = Sandbox::new();
    let whole = run_on(&sandbox, Third::Healthy, "", "whole");
    assert!(!has_warning(&whole, "degraded"));
    assert_eq!(blamed(&whole), Value::Null);
    for (third, state) in [(Third::Missing, "missing"), (Third::OutOfSync, "out of sync")] {
        let result = run_on(&sandbox, third, "", "degraded");
        let first = format!(
            "The cluster was degraded: broker 3 was {state}, and 6 of 6 partitions were under-replicated."
        );
        assert!(conclusion(&result).starts_with(&first), "{}", conclusion(&result));
        assert_eq!(result["diagnosis"]["broker"], 3);
        assert_eq!(blamed(&result), json!(["under_replicated", 3, null]));
    }
    let unlisted = run_on(&sandbox, Third::MissingInSync, "", "unlisted");
    assert!(conclusion(&unlisted).starts_with("The cluster was degraded: broker 3 was missing."));
    assert_refusal(
        &sandbox.spawn("plan degraded --ingest 1MB/s").finish(),
        "degraded",
        "into sync",
    );
    let compared = sandbox.spawn("compare whole degraded --metric produce=50%").finish();
    let said = String::from_utf8(compared.stdout).unwrap();
    assert!(said.contains(": inconclusive") && said.contains("degraded in the new run"), "{said}");
}

#[test]
fn the_brokers_of_workers_add_up_to_the_same_blame() {
    let sandbox = Sandbox::new();
    let (_server, address) = three_brokers::start(&sandbox, Third::Slow);
    let start = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(8);
    let flags = format!("run --brokers {address} --topic shared {LOAD} --start-at {start}");
    let workers =
        [0, 1].map(|index| sandbox.spawn(&format!("{flags} --worker {index}/2 --out w{index}")));
    for (index, worker) in workers.into_iter().enumerate() {
        sandbox.result_of(worker, &format!("w{index}"), 0);
    }
    // Behind the slow broker the clocks cannot be compared closely, which may fail the merge.
    sandbox.spawn("merge w0 w1 --out all").finish();
    let result = serde_json::from_str(&sandbox.read("all/result.json")).unwrap();
    assert_brokers_add_up(&result);
    assert_eq!(blamed(&result), json!(["slow_broker", 3, null]));
}
