//! `linerate ship`, and the table that is made of what it sent.

use rustix::process::Signal;

use super::pipeline::Pipeline;
use super::*;
use crate::support::assert_refusal;

#[test]
fn what_is_sent_twice_after_a_crash_is_in_the_table_once() {
    let pipeline = Pipeline::new();
    let sandbox = &pipeline.sandbox;
    sandbox.write("a.log", events(0..300));
    assert!(pipeline.ship("--compression zstd", 0).contains("300 records sent"));
    let before = sandbox.snapshot("state");
    sandbox.append("a.log", events(300..500));
    assert!(pipeline.ship("", 0).contains("200 records sent"));
    pipeline.await_events(500);

    sandbox.restore("state", &before);
    sandbox.write("a.log.1.gz", gzip(events(0..520)));
    sandbox.write("a.log", events(520..530));
    assert!(
        pipeline.ship("", 0).contains("230 records sent")
            && pipeline.ship("", 0).contains("0 records sent")
    );
    assert!(pipeline.export("").contains("200 shipped records, left out"));
    assert_eq!(sandbox.numbers("t"), Vec::from_iter(0..530));
}

#[test]
fn it_follows_through_rotations_kills_and_an_outage() {
    let mut pipeline = Pipeline::new();
    let mut shipper = pipeline.shipper("--follow");
    let last = events(999..1000);
    for round in 0..5 {
        let sandbox = &pipeline.sandbox;
        let rotated = format!("a.log.{round}");
        sandbox.append("a.log", events(200 * round..200 * round + 100));
        pipeline.await_events(200 * round + 100);
        if round == 2 {
            pipeline.server = None;
        }
        sandbox.append("a.log", events(200 * round + 100..(200 * round + 200).min(999)));
        match round {
            0 | 2 => sandbox.rename("a.log", &rotated),
            1 | 3 => {
                sandbox.write(&rotated, sandbox.read("a.log"));
                sandbox.write("a.log", "");
            }
            _ => sandbox.append("a.log", &last[..20]),
        }
        if round % 2 == 1 {
            drop(shipper);
            shipper = pipeline.shipper("--follow");
        } else if round == 2 {
            pipeline.serve();
        }
    }
    pipeline.await_events(999);
    assert_refusal(&pipeline.shipper("").finish(), "another shipper", "--state");
    pipeline.sandbox.append("a.log", &last[20..]);
    pipeline.await_events(1000);
    shipper.signal(Signal::TERM);
    assert!(shipper.finish().status.success() && pipeline.sandbox.rejected("t").is_empty());
}

#[test]
fn a_trace_is_one_record_and_a_later_pattern_sends_nothing_again() {
    let pipeline = Pipeline::new();
    let sandbox = &pipeline.sandbox;
    let joined = "--multiline-start 'web=^[0-9]'";
    sandbox.write("a.log", "\u{feff}1 boom\r\n\tat a\r\n\r\n2 \rodd \n3 boom\n at b\n");
    pipeline.ship(joined, 0);
    sandbox.append("a.log", " at c\n4 end\n");
    pipeline.ship(joined, 0);
    sandbox.write("a.log.1.gz", gzip(sandbox.read("a.log")));
    sandbox.write("a.log", "");
    assert!(pipeline.ship("", 0).contains("0 records sent"));
    assert_eq!(
        pipeline.records(),
        ["1 boom\r\n\tat a", "2 \rodd ", "3 boom\n at b", " at c", "4 end"]
    );
}

/// The state is of a log of three lines, which were joined at `^[0-9]`.
#[test]
fn a_state_of_format_1_is_resumed() {
    let pipeline = Pipeline::new();
    std::fs::create_dir(pipeline.sandbox.path("state")).unwrap();
    pipeline.sandbox.write("state/state.json", include_str!("../../formats/1/ship-state.json"));
    pipeline.sandbox.write("a.log", "1 one\n at a\n2 two\n3 three\n at b\n");
    pipeline.ship("", 0);
    assert_eq!(pipeline.records(), ["3 three\n at b"]);
}

#[test]
fn an_oversized_line_is_named_and_blocks_nothing() {
    let pipeline = Pipeline::new();
    pipeline.sandbox.write(
        "a.log",
        format!("one\n{}\ntwo\n{}\nthree\n", "x".repeat(9 << 20), "y".repeat(7 << 20)),
    );
    let said = pipeline.ship("--max-request-size 8MiB", 1);
    assert!(
        said.contains("a.log:2 is longer than")
            && said.contains("a.log:4 is too long for its topic"),
        "{said}"
    );
    assert_eq!(pipeline.records(), ["one", "two", "three"]);
}

#[test]
fn a_new_limit_on_requests_sends_nothing_again() {
    for flags in ["", "--multiline-start ^[ox]"] {
        let pipeline = Pipeline::new();
        let text = format!("one\n{}\none\n{}", "x".repeat(9000), " at a\n".repeat(1000));
        pipeline.sandbox.write("a.log", &text);
        pipeline.ship(&format!("--max-request-size 4KiB {flags}"), 1);
        pipeline.sandbox.write("a.log.1.gz", gzip(text));
        pipeline.sandbox.write("a.log", "");
        assert!(pipeline.ship(flags, 0).contains("PASS ship: 0 records sent"));
    }
}

#[test]
fn a_pattern_that_the_first_line_does_not_match_is_named() {
    let pipeline = Pipeline::new();
    pipeline.sandbox.write("a.log", "1 one\n2 two\n");
    assert!(pipeline.ship("--multiline-start ^d", 0).contains("a.log:1 does not match"));
    assert!(pipeline.ship("--multiline-start ^[0-9]", 0).contains("joined as they were begun"));
}

#[test]
fn a_log_that_was_removed_while_the_brokers_were_away_is_named() {
    let mut pipeline = Pipeline::new();
    pipeline.server = None;
    pipeline.sandbox.write("a.log", events(0..10));
    assert!(pipeline.ship("--timeout 3s", 2).contains("error: "));
    pipeline.sandbox.write("a.log", events(10..20));
    pipeline.serve();
    let said = pipeline.ship("", 1);
    assert!(
        said.contains("has been removed, and what it had after its first 0 records is lost")
            && said.contains("10 records sent"),
        "{said}"
    );
}

#[test]
fn a_file_holds_its_keys_and_mistakes_are_named() {
    let pipeline = Pipeline::new();
    let sandbox = &pipeline.sandbox;
    std::fs::create_dir(sandbox.path("etc")).unwrap();
    sandbox.write("etc/a.log", events(0..3));
    sandbox.write("etc/ship.toml", format!("Brokers = '{}'\r\ninput = ['web=*.log']\r\nstate = '../state'\r\nmultiline_start = '^\\{{'", pipeline.address));
    assert!(sandbox.spawn("ship etc/ship.toml").finish().status.success());
    pipeline.await_events(3);
    for (flags, cause, cure) in [
        ("--input a.log", "--input", "web=/var/log"),
        ("--input web=etc", "is a folder", "etc/*.log"),
        ("--input web=none", "--input", "--follow"),
        ("--multiline-start wbe=^a", "`wbe`", "spelling"),
        ("--multiline-start '('", "unclosed group", "write it like"),
    ] {
        assert_refusal(
            &sandbox.spawn(&format!("ship etc/ship.toml {flags}")).finish(),
            cause,
            cure,
        );
    }
    sandbox.write(
        "state/state.json",
        sandbox.read("state/state.json").replace("\"records\":3", "\"records\":7"),
    );
    assert_refusal(&sandbox.spawn("ship etc/ship.toml").finish(), "checksum", "restore it");
}

#[test]
fn an_edited_or_trimmed_log_is_left_out_and_fails() {
    let pipeline = Pipeline::new();
    let sandbox = &pipeline.sandbox;
    sandbox.write("a.log", events(0..10));
    pipeline.ship("", 0);
    for edited in [events(0..10).replace(":5}", ":77}"), events(0..9), events(3..12)] {
        sandbox.write("a.log", edited);
        let said = pipeline.ship("", 1);
        assert!(said.contains("edited or cut") && !said.contains("replaced"), "{said}");
    }
    sandbox.write("a.log", events(0..11));
    pipeline.ship("", 0);
    pipeline.await_events(11);
}

#[test]
fn a_log_that_is_rotated_out_of_the_pattern_does_not_make_the_next_an_edit() {
    let pipeline = Pipeline::new();
    for night in 0..2 {
        pipeline.sandbox.write("a.log", format!("started\nchecking\nnight {night}\n"));
        pipeline.ship("--input web=a.log", 0);
        pipeline.sandbox.rename("a.log", "a.log.1");
    }
    assert_eq!(pipeline.records().len(), 6);
}

#[test]
fn a_log_that_is_overwritten_with_the_same_banner_and_last_words_is_sent() {
    let pipeline = Pipeline::new();
    for night in 0..3 {
        let work = format!("2026-01-1{night} 06:10:59 worked\n");
        pipeline
            .sandbox
            .write("a.log", format!("job 1.0\nby us\n\nstarted\n{work}cleaning up\ndone\n"));
        pipeline.ship("", 0);
    }
    assert_eq!(pipeline.records().len(), 18);
}
