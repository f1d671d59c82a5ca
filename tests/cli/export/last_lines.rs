//! A last line without an end, and a container's message without its last piece.

use std::time::{Duration, SystemTime};

use super::pipeline::Pipeline;
use super::*;
use crate::support::assert_refusal;

const DIRECT: &str = "--input a.log --format text --to direct";
const PODS: &str = "--input 'web=pod/0.log*'";

impl Pipeline {
    fn assert_both_have(&self, expected: &[&str]) {
        assert_eq!([self.records(), self.sandbox.records("direct")], [expected; 2]);
    }

    fn run_both(&self) {
        self.ship("", 0);
        self.sandbox.export(DIRECT, 0);
    }

    fn assert_both_doubt(&self, line: usize) {
        assert!(self.ship("", 1).contains(&format!("a.log:{line} has no line end")));
        let export = self.sandbox.spawn(&format!("export {DIRECT}")).finish();
        assert_refusal(&export, &format!("line {line} has no end"), "15 minutes");
    }

    fn append_in_the_past(&self, text: &str, minutes_ago: u64) {
        self.sandbox.append("a.log", text);
        let file = File::options().append(true).open(self.sandbox.path("a.log")).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(60 * minutes_ago)).unwrap();
    }

    fn append_to_pod(&self, lines: &[&str]) {
        std::fs::create_dir_all(self.sandbox.path("pod")).unwrap();
        for line in lines {
            self.sandbox.append("pod/0.log", format!("2026-01-13T06:10:59.5Z {line}\n"));
        }
    }

    fn sorted_records(&self) -> Vec<String> {
        let mut records = self.records();
        records.sort();
        records
    }
}

#[test]
fn a_writer_that_closes_its_file_inside_a_line_leaves_no_fragment() {
    let pipeline = Pipeline::new();
    pipeline.append_in_the_past("one\n", 5);
    pipeline.run_both();
    pipeline.append_in_the_past("tw", 4);
    for _ in 0..2 {
        pipeline.assert_both_doubt(2);
        pipeline.assert_both_have(&["one"]);
    }
    // Now it is known to write its lines in parts.
    pipeline.append_in_the_past("o\nthr", 3);
    pipeline.run_both();
    pipeline.assert_both_have(&["one", "two"]);
    pipeline.append_in_the_past("ee", 20);
    pipeline.run_both();
    pipeline.assert_both_have(&["one", "two", "three"]);
}

#[test]
fn a_whole_json_object_needs_no_line_end() {
    let pipeline = Pipeline::new();
    pipeline.append_in_the_past("{\"n\":0}\n", 5);
    pipeline.run_both();
    pipeline.append_in_the_past("{\"n\":{}", 4);
    pipeline.assert_both_doubt(2);
    pipeline.append_in_the_past("}", 3);
    pipeline.run_both();
    pipeline.assert_both_have(&["{\"n\":0}", "{\"n\":{}}"]);
}

#[test]
fn a_message_that_a_rotation_splits_arrives_whole_and_once() {
    // A bit for each moment at which the shipper runs.
    for runs in 0..8 {
        let pipeline = Pipeline::new();
        let sandbox = &pipeline.sandbox;
        let ship_at = |moment: u8| (runs >> moment & 1 == 1).then(|| pipeline.ship(PODS, 0));
        pipeline.append_to_pod(&["stdout F a"]);
        pipeline.ship(PODS, 0);
        pipeline.append_to_pod(&["stdout P b1", "stderr F c", "stderr P d1"]);
        ship_at(0);
        sandbox.rename("pod/0.log", "pod/0.log.20260113-061100");
        pipeline.append_to_pod(&["stderr F d2", "stdout P b2"]);
        ship_at(1);
        sandbox.rename("pod/0.log", "pod/0.log.20260113-061200");
        sandbox
            .write("pod/0.log.20260113-061100.gz", gzip(sandbox.read("pod/0.log.20260113-061100")));
        sandbox.put("pod/0.log.20260113-061100", None);
        pipeline.append_to_pod(&["stderr F e"]);
        pipeline.ship(PODS, 0);
        let early = sandbox.snapshot("state");
        pipeline.append_to_pod(&["stdout F b3", "stdout F f"]);
        if ship_at(2).is_some() {
            sandbox.restore("state", &early);
        }
        assert!(!pipeline.ship(PODS, 0).contains("warning"), "{runs}");
        assert_eq!(pipeline.sorted_records(), ["a", "b1b2b3", "c", "d1d2", "e", "f"], "{runs}");
    }
}

#[test]
fn a_follower_joins_a_message_across_a_rotation() {
    let pipeline = Pipeline::new();
    pipeline.append_to_pod(&["stdout F {\"n\":0}", "stdout P {\"n\""]);
    let shipper = pipeline.shipper(&format!("{PODS} --follow"));
    pipeline.await_events(1);
    pipeline.sandbox.rename("pod/0.log", "pod/0.log.1");
    pipeline.append_to_pod(&["stdout F :1}"]);
    pipeline.await_events(2);
    shipper.terminate();
    assert!(pipeline.ship(PODS, 0).contains("0 records sent"));
}

#[test]
fn pieces_that_never_get_their_end_are_sent_at_last() {
    let pipeline = Pipeline::new();
    pipeline.append_in_the_past("2026-01-13T06:10:59.5Z stdout P last words\n", 20);
    pipeline.ship("", 0);
    assert_eq!(pipeline.records(), ["last words"]);
}
