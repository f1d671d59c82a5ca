//! The two kinds of stamp: which a run takes, and what follows from that.

use serde_json::Value;

use crate::support::*;

const SHORT: &str = "run --records 120000 --producers 4 --rate max";

#[test]
fn both_kinds_verify_and_time_every_record_in_every_codec() {
    let sandbox = Sandbox::new();
    for (codec, load) in [
        ("none", ""),
        ("gzip", "--rate 200000/s --arrivals poisson --min-rate 0%"),
        ("snappy", "--acks all --partitioner sticky"),
        ("lz4", "--batch-size 4KiB --batch-size-compressed --max-request-size 4KiB"),
        ("zstd", "--topics 8"),
    ] {
        let [record, batch] = ["record", "batch"].map(|stamp| {
            let flags = format!("{SHORT} --compression {codec} --stamp {stamp} {load}");
            let result = sandbox.run(&flags, "out", 0);
            assert_all_arrived(&result);
            assert_eq!(result["scenario"]["stamp"], stamp);
            assert_eq!(result["consume"]["latency_us"]["count"], 120_000, "{flags}");
            assert_eq!(result["produce"]["payload_bytes"], result["consume"]["payload_bytes"]);
            result["produce"]["wire_per_payload"].as_f64().unwrap()
        });
        assert!(batch < 0.95 * record, "{codec}: {batch} and {record}");
    }
}

#[test]
fn keys_need_a_stamp_on_each_record_and_a_sweep_keeps_to_one_kind() {
    let sandbox = Sandbox::new();
    let refused = sandbox.spawn("run --keys uniform --stamp batch").finish();
    assert_refusal(&refused, "compaction", "leave out either --keys or --stamp batch");
    sandbox.run("run --records 100 --sweep keys=none,uniform", "out", 0);
    let run_of = |folder: &String| sandbox.path(&format!("out/{folder}/result.json")).exists();
    let folders = Vec::from_iter(sandbox.listing("out").into_iter().filter(run_of));
    assert_eq!(folders.len(), 2);
    for folder in folders {
        let text = sandbox.read(&format!("out/{folder}/result.json"));
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap()["scenario"]["stamp"], "record");
    }
}

#[test]
fn a_baseline_from_before_batch_stamps_compares_only_with_record_stamps() {
    let sandbox = Sandbox::new();
    let mut old = sandbox.run(&format!("{SHORT} --stamp record"), "record", 0);
    old["scenario"].as_object_mut().unwrap().remove("stamp");
    sandbox.write("old.json", old.to_string());
    sandbox.run(SHORT, "batch", 0);
    for base in ["old.json", "record"] {
        let refused = sandbox.spawn(&format!("compare {base} batch")).finish();
        assert_refusal(&refused, "the workloads differ in stamp", "the same --stamp");
    }
    let compared = sandbox.spawn("compare old.json record").finish();
    assert!(!String::from_utf8_lossy(&compared.stderr).contains("differ"), "{compared:?}");
    assert!(!compared.stdout.is_empty());
    sandbox.run(&format!("{SHORT} --keys uniform"), "keyed", 0);
    let compared = sandbox.spawn("compare batch keyed --vary keys").finish();
    assert!(String::from_utf8_lossy(&compared.stdout).contains("stamp from batch to record"));
}
