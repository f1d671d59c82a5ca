//! Times that do not state their zone or their unit.

use super::*;
use crate::support::assert_refusal;

/// Paris's rule, which needs no zone files.
const PARIS: &str = "CET-1CEST,M3.5.0,M10.5.0/3";
const TEXT: &str = "--pattern '^(?<t>.*) up' --column at=$.t:timestamp";
const JSON: &str = "--column at=$.t:timestamp";

impl Sandbox {
    /// Exports on a machine in `zone`. Returns the times of the table, to the minute.
    #[track_caller]
    pub(super) fn times_in(&self, zone: &str, table: &str, flags: &str) -> Vec<String> {
        let mut command = self.command(&format!("export --to {table} {flags}"));
        let output = command.env("TZ", zone).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let times = self.column(table, 3).into_iter();
        times.map(|time| time[.."2026-01-13 06:10".len()].to_owned()).collect()
    }
}

#[test]
fn a_time_without_a_zone_is_in_the_given_one_or_else_as_its_writers_mean_it() {
    let local = "2026-07-13 22:30";
    let utc = "2026-07-14 00:30";
    for (line, flags, by_default) in [
        ("2026/07/14 00:30:00 up", TEXT, local),
        ("Tue Jul 14 00:30:00.25 2026 up", TEXT, local),
        ("2026-07-14 00:30:00,250 up", TEXT, local),
        ("2026-07-14 00:30:00", "--log-format '%{%F %T}t' --column at=time:timestamp", local),
        ("2026-07-14T00:30:00 web up", "--format syslog --column at=time:timestamp", local),
        (r#"{"t":"2026/07/14 00:30:00"}"#, JSON, local),
        (r#"{"t":"2026-07-14T00:30:00"}"#, JSON, utc),
        (
            "#Fields: date time\n2026-07-14 00:30:00",
            "--format w3c --column at=timestamp:timestamp",
            utc,
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("a.log", format!("{line}\n"));
        let flags = format!("--input a.log {flags}");
        assert_eq!(sandbox.times_in(PARIS, "t", &flags), [by_default], "{line}");
        let given = sandbox.times_in(PARIS, "given", &format!("{flags} --timezone -03:00"));
        assert_eq!(given, ["2026-07-14 03:30"], "{line}");
    }
}

#[test]
fn a_table_keeps_its_zone_on_any_machine() {
    let sandbox = Sandbox::new();
    let flags = format!("--input a.log {TEXT}");
    sandbox.write("a.log", "2026/01/14 00:30:00 up\n2026-01-14T00:30:00Z up\n");
    sandbox.times_in(PARIS, "t", &flags);
    sandbox.append("a.log", "2026/07/14 00:30:00 up\n");
    let expected = ["2026-01-13 23:30", "2026-01-14 00:30", "2026-07-13 22:30"];
    assert_eq!(sandbox.times_in("UTC0", "t", &flags), expected);
    let other = sandbox.spawn(&format!("export --to t {flags} --timezone UTC")).finish();
    assert_refusal(&other, "made with no --timezone, on a machine in CET", "repeat that");
}

#[test]
fn a_count_is_a_time_only_in_a_unit_that_is_stated_or_beyond_doubt() {
    let sandbox = Sandbox::new();
    let append = |counts: &[i64]| {
        counts.iter().for_each(|count| sandbox.append("a.log", format!("{{\"t\":{count}}}\n")));
    };
    let export = |table, more: &str| {
        sandbox.times_in("UTC0", table, &format!("--input a.log {JSON} --max-rejected 100% {more}"))
    };
    append(&[1_389_593_459_000, 63_000_000_000, -5]);
    assert_eq!(export("t", ""), ["2014-01-13 06:10"]);
    // Alone it would be seconds.
    append(&[1_389_593_459]);
    assert_eq!((export("t", "").len(), sandbox.rejected("t").len()), (1, 3));
    let stated = ["2014-01-13 06:10", "1971-12-31 04:00", "1969-12-31 23:59", "1970-01-17 01:59"];
    assert_eq!(export("stated", "--time-unit ms"), stated);

    sandbox.write("a.log", "");
    append(&[19_737]);
    export("days", "--time-unit at=days");
    append(&[-5164]);
    assert_eq!(export("days", ""), ["2024-01-15 00:00", "1955-11-12 00:00"]);
}

#[test]
fn a_first_count_that_the_others_gainsay_is_not_committed() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a.log", "{\"t\":1389593459}\n".to_owned() + &"{\"t\":1389593459000}\n".repeat(2));
    for (flags, cause, cure) in [
        ("", "sizes of several units", "--time-unit at=ms"),
        ("--time-unit ta=ms", "no such field `ta`", "--column"),
        ("--timezone Mars/Olympus", "no zone", "Europe/Paris"),
        ("--time-unit weeks", "no unit `weeks`", "days, s, ms"),
    ] {
        let export = format!("export --input a.log --to t {JSON} --commit-every 1h {flags}");
        assert_refusal(&sandbox.spawn(&export).finish(), cause, cure);
    }
    assert!(sandbox.rows("t").is_empty());
}

#[test]
fn naming_the_machine_s_zone_later_would_move_iso_times_and_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log", "{\"t\":\"2026-07-14T00:30:00\"}\n");
    let flags = format!("--input a.log {JSON}");
    sandbox.times_in(PARIS, "t", &flags);
    let output = sandbox.spawn(&format!("export --to t {flags} --timezone '{PARIS}'")).finish();
    assert_refusal(&output, "no --timezone", "repeat that");
}
