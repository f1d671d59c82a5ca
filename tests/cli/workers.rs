//! One run shared out over workers, and merged again.

use std::time::SystemTime;

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_all_arrived, assert_refusal, copy_folder, verified};

fn in_seconds(seconds: u64) -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + seconds
}

/// Three, into `workers/1` and so on.
fn run_workers(sandbox: &Sandbox, flags: &str) -> Vec<Value> {
    let run = format!("{flags} --topic shared --start-at {}", in_seconds(6));
    let workers = [1, 2, 3].map(|number| {
        (number, sandbox.spawn(&format!("{run} --worker {number}/3 --out workers/{number}")))
    });
    workers
        .map(|(number, worker)| sandbox.result_of(worker, &format!("workers/{number}"), 0))
        .into()
}

#[test]
fn workers_send_one_schedule_between_them_and_merge_into_one_result() {
    let sandbox = Sandbox::new();
    let (_server, address) = sandbox.serve("--data-dir data --retention 64MiB");
    let parts = run_workers(
        &sandbox,
        &format!(
            "run --brokers {address} --partitions 7 --producers 20 --rate 2000/s --warmup 1s --duration 1s --slo p99=1us"
        ),
    );
    let merged = sandbox.run("merge workers", "workers/all", 1);
    assert!(merged["conclusion"].as_str().unwrap().starts_with("It missed p99=1us"));
    assert_all_arrived(&merged);
    assert_eq!(verified(&merged, ["acknowledged"]), [4000]);
    assert_eq!(merged["partition_records"], json!([600, 600, 600, 600, 600, 600, 400]));
    assert_eq!(merged["generator"]["producers"], 20);
    assert!(merged["fleet"]["clock_bound_us"].is_u64());
    let latency = &merged["consume"]["latency_us"];
    let highest = parts.iter().map(|part| part["consume"]["latency_us"]["max"].as_u64()).max();
    assert_eq!(
        (latency["count"].as_u64(), latency["max"].as_u64()),
        (Some(2000), highest.unwrap())
    );
    assert_eq!(sandbox.run("merge workers", "workers/all", 1)["verify"], merged["verify"]);

    let refuses = |arguments: &str, cause, cure| {
        assert_refusal(&sandbox.spawn(&format!("merge {arguments}")).finish(), cause, cure)
    };
    refuses("workers/1 workers/3", "2/3 is missing", "every worker");
    refuses("workers/1 workers/2 workers/2", "2/3 is there twice", "once");
    refuses("workers", "not a worker's", "--worker");
    refuses("workers/1 workers/2 workers/3 --out workers/1", "overwrite", "another folder");

    let with_second = |change: fn(&mut Value)| {
        let mut result = parts[1].clone();
        change(&mut result);
        sandbox.write("changed/result.json", result.to_string());
        "workers/1 changed workers/3"
    };
    copy_folder(&sandbox.path("workers/2"), &sandbox.path("changed"));
    refuses(with_second(|run| run["scenario"]["producers"] = 9.into()), "producers", "one run");
    let faulty = with_second(|run| run["verify"]["lost"] = 2.into());
    let faulty = sandbox.run(&format!("merge {faulty}"), "faulty", 1);
    assert_eq!(faulty["conclusion"], "Records were faulty: 2 lost.");
    sandbox.write("changed/latency.hlog", "");
    refuses(with_second(|_| {}), "incomplete", "copy");
}

#[test]
fn keyed_workers_send_an_exact_number_that_one_consumer_can_verify() {
    let sandbox = Sandbox::new();
    let (_server, address) = sandbox.serve("--data-dir data --retention 64MiB");
    let flags = format!("--brokers {address} --topics 2");
    run_workers(&sandbox, &format!("produce {flags} --producers 8 --keys uniform --records 1001"));
    assert_eq!(verified(&sandbox.run("merge workers", "all", 0), ["acknowledged"]), [1001]);
    let read = sandbox.run(&format!("consume {flags} --topic shared --expect all"), "read", 0);
    assert_all_arrived(&read);
    assert_eq!(verified(&read, ["received"]), [1001]);
}

#[test]
fn a_worker_that_cannot_do_its_part_says_why() {
    let sandbox = Sandbox::new();
    let (_server, address) = sandbox.serve("--data-dir data --retention 64MiB");
    let meet = format!("--brokers {address} --topic t --start-at");
    for (flags, cause, cure) in [
        ("--worker 4/3".to_owned(), "--worker", "like 2/3"),
        ("--worker 1/3".to_owned(), "must meet", "--start-at"),
        (format!("--worker 1/3 {meet} 2020-01-01T00:00Z"), "has passed", "room to connect"),
        (format!("{meet} {} --repeat 2", in_seconds(30)), "one run", "--repeat"),
    ] {
        assert_refusal(&sandbox.spawn(&format!("run {flags}")).finish(), cause, cure);
    }
    let idle = sandbox.spawn(&format!("run --worker 2/3 --partitions 2 {meet} {}", in_seconds(50)));
    let idle = idle.finish();
    assert_eq!(idle.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&idle.stderr).contains("nothing to send"), "{idle:?}");
}
