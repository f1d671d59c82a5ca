//! Goals, trials and the comparison. No verdict here depends on how fast the machine is.

use serde_json::json;

use crate::gateway::Gateway;
use crate::support::{Sandbox, assert_refusal};

const RUN: &str = "run --records 200 --producers 16 --rate max --retention 64MiB";

#[test]
fn a_missed_goal_or_rate_fails_a_run() {
    let sandbox = Sandbox::new();
    let met = sandbox.run(&format!("{RUN} --slo 'P99.9 = 1h, ack-max=1h,rate=1/day'"), "out", 0);
    assert_eq!(met["goals"].as_array().unwrap().len(), 3);
    for (flags, reason) in [
        ("--records 200 --slo p50=1h,p99=1us", "p99=1us"),
        ("--records 200 --slo rate=900TB/s", "rate=900TB/s"),
        ("--slo p99=1h --backlog 1KB --duration 10ms --warmup 0", "not measured"),
    ] {
        let missed = sandbox.run(
            &format!("run --rate max --producers 16 --retention 128MiB {flags}"),
            "out",
            1,
        );
        assert!(
            missed["conclusion"].as_str().unwrap().contains(reason),
            "{}",
            missed["conclusion"]
        );
    }
    let (_server, address) = Gateway { throttle_ms: 200, ..Default::default() }.start(&sandbox);
    let slowed = format!(
        "run --brokers {address} --records 5 --rate 1000/s --batch-size 1B --producers 1 --in-flight 1"
    );
    assert_eq!(
        sandbox.run(&format!("{slowed} --slo p99=1h"), "out", 1)["conclusion"],
        "It missed the target rate."
    );
    assert_refusal(&sandbox.spawn("run --slo p98=1s").finish(), "--slo", "p99=10ms");
}

#[test]
fn trials_are_kept_in_one_result_and_compared() {
    let sandbox = Sandbox::new();
    let mut result = sandbox.run(&format!("{RUN} --repeat 3"), "base", 0);
    assert_eq!(result["trials"].as_array().unwrap().len(), 3);
    assert_eq!(
        sandbox.listing("base"),
        ["latency.hlog", "report.html", "result.json", "trial-1", "trial-2", "trial-3"]
    );
    let status =
        |arguments: &str| sandbox.spawn(&format!("compare {arguments}")).finish().status.code();
    assert_eq!(status("base base"), Some(0));
    assert_eq!(
        [status("base base/trial-1"), status("base base/trial-1 --fail-on inconclusive")],
        [Some(0), Some(1)]
    );

    for (name, speed) in [("fast.json", 100), ("slow.json", 80)] {
        result["trials"] = json!([{"produce": speed}, {"produce": speed + 1}, {"produce": speed}]);
        sandbox.write(name, result.to_string());
    }
    assert_eq!([status("fast.json slow.json"), status("slow.json fast.json")], [Some(1), Some(0)]);
    assert_eq!(status("fast.json slow.json --threshold 25%"), Some(0));

    std::fs::remove_file(sandbox.path("base/result.json")).unwrap();
    assert_eq!(status("base base"), Some(2), "an unfinished series is not its old trials");
    std::fs::remove_file(sandbox.path("base/latency.hlog")).unwrap();
    let shown = sandbox.spawn("compare base base --format github-bigger").finish();
    assert!(String::from_utf8(shown.stdout).unwrap().contains("3 trials"));
    sandbox.run(&format!("{RUN} --acks all"), "other", 0);
    assert_refusal(
        &sandbox.spawn("compare base other").finish(),
        "differ in acks",
        "same scenario",
    );
}
