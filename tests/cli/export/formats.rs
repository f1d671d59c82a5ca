//! Tables that earlier builds wrote. Every later build must go on from them.

use std::path::Path;
use std::process::Command;

use super::pipeline::Pipeline;
use super::topics::produce;
use super::*;

fn unpacked(archive: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(archive);
    let mut tar = Command::new("tar");
    assert!(tar.arg("-xzf").arg(kept).current_dir(sandbox.path(".")).status().unwrap().success());
    sandbox
}

/// The logs have the numbers below 250. The shipper's state and `of-files` have those below 20, and
/// `of-topic` those below 200. The topic has them all, and those from 20 to 199 twice.
#[test]
fn a_pipeline_without_checks_goes_on_and_doubles_nothing() {
    let pipeline = Pipeline::within(unpacked("1/pipeline.tar.gz"));
    let sandbox = &pipeline.sandbox;
    sandbox.append("a.log", events(250..400));
    assert!(pipeline.ship("", 0).contains("380 records sent"));
    for table in ["of-topic", "anew"] {
        pipeline.await_events_in("web", table, 0..400);
    }
    sandbox.export("--input 'a.log*' --to of-files", 0);
    assert_eq!(sandbox.numbers("of-files"), Vec::from_iter(0..400));
}

/// The logs and both tables have the numbers below 600. The shipper's state has those below 330, and
/// with its journal those below 400.
#[test]
fn a_pipeline_with_checks_and_a_journal_goes_on() {
    let pipeline = Pipeline::within(unpacked("2/pipeline.tar.gz"));
    let sandbox = &pipeline.sandbox;
    sandbox.append("a.log", events(600..610));
    assert!(pipeline.ship("", 0).contains("210 records sent"));
    pipeline.await_events_in("web", "of-topic", 0..610);
    sandbox.export("--input 'a.log*' --to of-files", 0);
    assert_eq!(sandbox.numbers("of-files"), Vec::from_iter(0..610));
}

/// Each has one row. `of-syslog` was made with `--timezone +01:00`.
#[test]
fn a_table_that_did_not_record_the_machine_s_zone_keeps_its_own() {
    let sandbox = unpacked("1/pipeline.tar.gz");
    let column = "--column at=$.time:timestamp";
    sandbox.append("error.log", "2026/07/15 00:30:00 up\n");
    let flags = format!("--input error.log --pattern '^(?<time>\\S+ \\S+)' {column}");
    assert_eq!(
        sandbox.times_in("JST-9", "of-text", &flags),
        ["2026-07-14 00:30", "2026-07-15 00:30"]
    );
    sandbox.append("sys.log", "Jan 13 08:00:00 web cron[1]: up\n");
    let times = sandbox.times_in(
        "JST-9",
        "of-syslog",
        &format!("--input sys.log --format syslog {column}"),
    );
    assert!(times[0].ends_with("01-13 06:00") && times[1].ends_with("01-13 07:00"), "{times:?}");
}

/// Each has the first 40 events and a rejected line. `cut` was killed between its checkpoint and
/// moving its files into place.
#[test]
fn every_version_is_resumed() {
    let sandbox = unpacked("1/tables.tar.gz");
    let lines = events(0..40) + "junk\n" + &events(40..50);
    sandbox.write("app.log", &lines);
    let (_server, address) = sandbox.serve("--data-dir data --retention 64MiB");
    produce(&sandbox, &address, 1, &lines);
    let topic = format!("--brokers {address} --topic logs");
    for (table, source) in
        [("of-file", "--input app.log"), ("cut", "--input app.log"), ("of-topic", &topic)]
    {
        let said = sandbox.export(&format!("{source} --to {table} {KEYS} --column n=$.n:int"), 0);
        assert!(said.contains("export: 10 read"), "{said}");
        assert_eq!(sandbox.numbers(table), Vec::from_iter(0..50));
        assert_eq!(sandbox.counters(table)["read"], 51);
    }
}

#[test]
fn json_in_any_layout_gives_the_same_rows_and_goes_on() {
    let sandbox = Sandbox::new();
    let all = events(0..5000);
    let array = |count| format!("\u{feff}[\r\n{}]", events(0..count).replace('\n', ",\r\n"));
    sandbox.write("a.json", array(10));
    sandbox.assert_exports("a.json", 10);
    sandbox.write("a.json", gzip(array(5000)));
    sandbox.assert_exports("a.json", 5000);
    for layout in [all.replace('\n', ""), all.replace(",\"", ",\n  \"")] {
        let sandbox = Sandbox::new();
        sandbox.write("a.json", layout);
        sandbox.assert_exports("a.json", 5000);
    }
}

#[test]
fn a_table_keeps_its_line_layout_and_a_wrong_format_gets_a_hint() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log", "2014-01-13T06:10:59Z web cron[1]: up\n");
    let said = sandbox.export("--to wrong --input a.log", 1);
    assert!(said.contains("a.log:1") && said.contains("try --format syslog"), "{said}");
    sandbox.export("--to t --input a.log --format syslog --column app=app", 0);
    let other = sandbox
        .spawn("export --to t --input a.log --pattern '(?<app>cron)' --column app=app")
        .finish();
    crate::support::assert_refusal(&other, "made with --format syslog", "another --to");
}
