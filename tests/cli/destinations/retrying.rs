//! `--retry-rejected` in a folder.

use serde_json::Value;

use super::*;

const RETRY: &str = "--input in.json --to t --retry-rejected";

fn mend(sandbox: &Sandbox, commit: u64, old: &str, new: &str) {
    let name = format!("t/_rejected/{commit:010}.jsonl");
    sandbox.write(&name, sandbox.read(&name).replace(old, new));
}

#[test]
fn mended_records_become_rows_once_and_the_others_stay_rejected() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", records(0..2) + "n=2\nn=3\n");
    export(&sandbox, "--input in.json --to t", 1);
    mend(&sandbox, 1, "n=2", r#"{\"n\":2}"#);
    for _ in 0..2 {
        assert!(export(&sandbox, RETRY, 1).contains("1 of 4 were rejected"));
        assert_eq!(integers(&sandbox, "t", "n"), [0, 1, 2]);
    }
    assert_eq!(sandbox.listing("t/_rejected"), ["0000000003.jsonl"]);
    mend(&sandbox, 3, "n=3", r#"{\"n\":3}"#);
    assert!(export(&sandbox, RETRY, 0).contains("4 read, 4 written, 0 rejected"));
    assert_eq!(integers(&sandbox, "t", "source_line"), [1, 2, 3, 4]);
    assert!(sandbox.listing("t/_rejected").is_empty());
}

#[test]
fn a_file_that_a_crash_has_left_behind_is_not_exported_twice() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", "n=0\n");
    export(&sandbox, "--input in.json --to t", 1);
    mend(&sandbox, 1, "n=0", r#"{\"n\":0}"#);
    let lines = sandbox.read("t/_rejected/0000000001.jsonl");
    export(&sandbox, RETRY, 0);
    sandbox.write("t/_rejected/0000000001.jsonl", lines);
    export(&sandbox, RETRY, 0);
    assert_eq!(integers(&sandbox, "t", "n"), [0]);
    assert!(sandbox.listing("t/_rejected").is_empty());
}

#[test]
fn a_topic_s_record_keeps_its_offset_and_its_time() {
    let sandbox = Sandbox::new();
    let (_server, address) = sandbox.serve("--data-dir data --retention 64MiB");
    send(&sandbox, &address, "logs", "n=0\nn=1\n");
    let topic = format!("--brokers {address} --topic logs --to t");
    export(&sandbox, &topic, 1);
    mend(&sandbox, 1, "n=1", r#"{\"n\":1}"#);
    let lines = sandbox.read("t/_rejected/0000000001.jsonl");
    let second: Value = serde_json::from_str(lines.lines().nth(1).unwrap()).unwrap();
    let time: jiff::Timestamp = second["source_timestamp"].as_str().unwrap().parse().unwrap();
    export(&sandbox, &format!("{topic} --retry-rejected"), 1);
    assert_eq!(integers(&sandbox, "t", "source_offset"), [1]);
    assert_eq!(integers(&sandbox, "t", "source_timestamp"), [time.as_microsecond()]);
}

#[test]
fn a_record_of_which_only_an_excerpt_was_kept_stays_as_it_is() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", format!("{{\"n\":0,\"filler\":\"{}\"}}\n", "x".repeat(9 << 20)));
    export(&sandbox, "--input in.json --to t", 1);
    let line = sandbox.read("t/_rejected/0000000001.jsonl");
    export(&sandbox, RETRY, 1);
    assert!(line.contains("excerpt") && line == sandbox.read("t/_rejected/0000000002.jsonl"));
}

#[test]
fn a_retry_reads_times_in_the_table_s_zone_and_by_a_unit_that_is_stated_now() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", "{\"at\":5}\n{\"at\":\"noon\"}\n");
    let times = "--column at=$.at:timestamp";
    export(&sandbox, &format!("--input in.json --to t {times} --timezone +01:00"), 1);
    mend(&sandbox, 1, "noon", "1970-01-01 01:00:07");
    export(&sandbox, &format!("{RETRY} {times} --time-unit s"), 0);
    assert_eq!(integers(&sandbox, "t", "at"), [5_000_000, 7_000_000]);
}

#[test]
fn a_line_that_an_earlier_release_read_in_part_is_not_exported_twice() {
    for detail in [
        "it grew after its start had become a row",
        "the file ends inside it, or its length is not in front of it",
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("in.json", records(0..1) + "junk\n");
        export(&sandbox, "--input in.json --to t", 1);
        let line = serde_json::json!({
            "reason": "malformed",
            "detail": detail,
            "source_file": "in.json",
            "source_line": 1,
            "record": r#"{"n":0}"#,
        });
        sandbox.write("t/_rejected/0000000001.jsonl", format!("{line}\n"));
        export(&sandbox, RETRY, 1);
        assert_eq!(integers(&sandbox, "t", "n"), [0]);
    }
}

#[test]
fn only_the_mending_of_records_that_no_run_has_accepted_ends_a_failure() {
    for (mended, exit_code) in [("old", 1), ("new", 0)] {
        let sandbox = Sandbox::new();
        sandbox.write("in.json", records(0..2) + "old\nold\nold\n");
        export(&sandbox, "--input in.json --to t --max-rejected 100%", 0);
        sandbox.write("in.json", records(0..2) + "old\nold\nold\nnew\nnew\n");
        export(&sandbox, "--input in.json --to t", 1);
        // A retry that mends nothing keeps their order.
        export(&sandbox, RETRY, 1);
        for commit in [3, 4] {
            mend(&sandbox, commit, &format!(r#""{mended}""#), r#""{\"n\":9}""#);
        }
        export(&sandbox, RETRY, exit_code);
        export(&sandbox, "--input in.json --to t", exit_code);
    }
}

#[test]
fn an_accepted_record_that_becomes_a_row_with_a_mistyped_value_fails_no_run() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", records(0..200) + "n=x\n");
    export(&sandbox, "--input in.json --to t", 0);
    mend(&sandbox, 1, "n=x", r#"{\"n\":\"x\"}"#);
    assert!(export(&sandbox, RETRY, 0).contains("201 read, 201 written"));
}
