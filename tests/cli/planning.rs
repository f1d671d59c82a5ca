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
    let page = sandbox.read("out/report.html");
    for wanted in ["the goal for p50", "It missed p50=1us (", "<a href=\"step-2/report.html\">"] {
        assert!(page.contains(wanted), "{wanted}");
    }
    let command = result["command"].as_str().unwrap().strip_prefix("linerate ").unwrap();
    assert_eq!(sandbox.run(command, "again", 1)["command"], result["command"]);
    assert!(command.contains("--find-max") && !command.contains("--rate"), "{command}");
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

/// The plan of 12 TB a day for 5 days in 3 copies, from a run with these flags.
fn plan_from(sandbox: &Sandbox, run_flags: &str, plan_flags: &str) -> Value {
    sandbox.run(&format!("run --records 200 --retention 64MiB {run_flags}"), "out", 0);
    let output = sandbox
        .spawn(&format!("plan out --ingest 12TB/day --keep 5d --json {plan_flags}"))
        .finish();
    serde_json::from_slice(&output.stdout).unwrap()
}

fn terabytes(plan: &Value) -> f64 {
    plan["stored_bytes"].as_f64().unwrap() / 1e12
}

#[test]
fn without_compression_a_plan_adds_only_kafka_s_framing() {
    let sandbox = Sandbox::new();
    // A record of 200 bytes takes 209 or 210, and a batch's header 61.
    let full = plan_from(&sandbox, "--record-size 200B --rate 1000/s", "");
    assert!((180.0 * 1.045..180.0 * 1.052).contains(&terabytes(&full)), "{full}");
    let single = plan_from(&sandbox, "--record-size 200B --rate max", "--linger 0s");
    assert!((terabytes(&single) - 180.0 * 270.0 / 200.0).abs() < 1e-6, "{single}");
}

#[test]
fn a_plan_does_not_depend_on_the_test_s_fill_and_is_not_flattered_by_a_short_file() {
    let sandbox = Sandbox::new();
    let mut random = fastrand::Rng::with_seed(1);
    let lines =
        Vec::from_iter((0..3000).map(|_| format!("GET /secret/{:032x} 200\n", random.u128(..))));
    sandbox.write("long.log", lines.concat());
    sandbox.write("short.log", lines[..100].concat().repeat(3));
    let [sparse, dense, short] = [
        "long.log --rate 1000/s",
        "long.log --rate max --producers 1",
        "short.log --rate max --producers 1",
    ]
    .map(|flags| plan_from(&sandbox, &format!("--compression zstd --payload-file {flags}"), ""));
    assert_eq!(sparse["stored_bytes"], dense["stored_bytes"]);
    // A third of each line is random.
    assert!(
        (60.0..100.0).contains(&terabytes(&dense)) && terabytes(&short) >= 60.0,
        "{dense} {short}"
    );
    let warns = |plan: &Value| plan["caveats"].to_string().contains("different payloads");
    assert_eq!([warns(&dense), warns(&short)], [false, true]);
    assert!(!sandbox.read("out/result.json").contains("secret"));
}
