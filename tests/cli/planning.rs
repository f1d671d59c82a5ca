//! The search and the plan, as far as they do not depend on how fast the machine is.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_refusal};

#[test]
fn a_goal_that_no_rate_meets_ends_the_search_and_gives_no_plan() {
    let sandbox = Sandbox::new();
    let load = "--producers 1 --partitions 1 --batch-size 2KiB --in-flight 1 --warmup 0 --duration 300ms --retention 64MiB";
    let result = sandbox.run(&format!("run --find-max --slo p50=1us {load}"), "out", 1);
    assert!(result["conclusion"].as_str().unwrap().starts_with("No rate could be confirmed"));
    let steps = result["search"]["steps"].as_array().unwrap();
    assert!(steps.len() > 1 && steps.iter().all(|step| step["holds"] == false));
    assert!(sandbox.read("out/report.html").contains("Latency against throughput"));
    assert_refusal(
        &sandbox.spawn("plan out --ingest 1TB/day").finish(),
        "verdict is `fail`",
        "one that passed",
    );
    assert_refusal(
        &sandbox.spawn("run --find-max --slo rate=1/s").finish(),
        "chooses the rate",
        "leave",
    );
    assert_refusal(&sandbox.spawn("run --find-max --records 5").finish(), "--find-max", "leave");
}

#[test]
fn a_plan_takes_records_or_bytes_and_tells_its_bounds() {
    let sandbox = Sandbox::new();
    sandbox.run("run --records 100 --record-size 200B --rate 200/s --retention 64MiB", "out", 0);
    let plan = |ingest: &str| {
        let output = sandbox.spawn(&format!("plan out --ingest {ingest} --peak 3 --json")).finish();
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };
    let by_bytes = plan("100MB/s");
    assert_eq!((&by_bytes["peak_bytes_per_second"], &by_bytes), (&json!(3e8), &plan("500k/s")));
    assert!(by_bytes["caveats"].to_string().contains("does not replicate"));
}
