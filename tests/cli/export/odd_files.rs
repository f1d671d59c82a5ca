//! Files that are written, named or kept in unusual ways.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, symlink};
use std::process::Command;

use super::pipeline::Pipeline;
use super::*;
use crate::support::eventually;

#[test]
fn a_last_line_waits_while_its_file_is_open_for_writing() {
    let pipeline = Pipeline::new();
    let sandbox = &pipeline.sandbox;
    let assert_both_have = |expected: &[&str]| {
        pipeline.ship("", 0);
        sandbox.export("--input a.log --format text --to direct", 0);
        assert_eq!([pipeline.records(), sandbox.records("direct")], [expected; 2]);
    };
    let mut log = File::create(sandbox.path("a.log")).unwrap();
    write!(log, "one\ntw").unwrap();
    assert_both_have(&["one"]);
    assert!(pipeline.ship("", 0).contains("a.log:2 has no line end yet"));
    write!(log, "o\nthree").unwrap();
    assert_both_have(&["one", "two"]);
    drop(log);
    assert_both_have(&["one", "two", "three"]);
}

#[test]
fn a_preallocated_log_is_read_as_it_fills_though_its_size_and_time_stay() {
    let pipeline = Pipeline::new();
    let log = File::create(pipeline.sandbox.path("a.log")).unwrap();
    log.set_len(1 << 30).unwrap();
    let time = log.metadata().unwrap().modified().unwrap();
    let fill = |text: &str| {
        log.write_all_at(text.as_bytes(), 0).and_then(|()| log.set_modified(time)).unwrap();
    };
    fill(&(events(0..2) + &events(2..3)[..9]));
    let shipper = pipeline.shipper("--follow");
    pipeline.await_events(2);
    fill(&events(0..5));
    pipeline.await_events(5);
    shipper.terminate();
    fill(&events(0..7));
    assert!(pipeline.ship("", 0).contains("2 records sent"));
}

#[test]
fn the_holes_of_a_sparse_file_are_not_read() {
    let pipeline = Pipeline::new();
    let log = File::create(pipeline.sandbox.path("a.log")).unwrap();
    // Reading a terabyte would never end. The second hole is inside a line.
    for (offset, text) in [(0, "one\n"), (1 << 39, "two\nlong"), (1 << 40, "line\nthree\n")] {
        log.write_all_at(text.as_bytes(), offset).unwrap();
    }
    assert!(pipeline.ship("", 1).contains("a.log:3 is longer than"));
    assert_eq!(pipeline.records(), ["one", "two", "three"]);
}

#[test]
fn lines_that_end_in_a_return_or_a_zero_are_shipped() {
    for end in ["\r", "\0"] {
        let pipeline = Pipeline::new();
        let mut log = File::create(pipeline.sandbox.path("a.log")).unwrap();
        for numbers in [0..3, 3..5] {
            log.write_all(events(numbers.clone()).replace('\n', end).as_bytes()).unwrap();
            pipeline.ship("", 0);
            pipeline.await_events(numbers.end);
        }
    }
}

#[test]
fn an_odd_name_is_read_and_what_cannot_be_read_fails_after_the_rest() {
    let pipeline = Pipeline::new();
    let sandbox = &pipeline.sandbox;
    fs::create_dir_all(sandbox.path("www/open")).unwrap();
    for (n, name) in [b"\xe8.log", b"\xe9.log"].into_iter().enumerate() {
        fs::write(sandbox.path("www/open").join(OsStr::from_bytes(name)), events(n..n + 1))
            .unwrap();
    }
    // Unlike rights, a link to itself also stops root.
    symlink("closed", sandbox.path("www/closed")).unwrap();
    for _ in 0..2 {
        assert!(pipeline.ship("--input 'web=www/*/*.log'", 1).contains("www/closed"));
        let export = sandbox.spawn("export --input 'www/*/*.log' --to direct").finish();
        crate::support::assert_refusal(&export, "www/closed", "may read");
    }
    pipeline.await_events(2);
    assert_eq!(sandbox.numbers("direct"), [0, 1]);
}

#[test]
fn neither_command_reads_what_it_writes() {
    let pipeline = Pipeline::new();
    let sandbox = &pipeline.sandbox;
    fs::create_dir_all(sandbox.path("logs")).unwrap();
    sandbox.write("logs/a.json", events(0..3));
    for _ in 0..2 {
        sandbox.export("--input 'logs/**/*.json' --to logs/table", 0);
    }
    assert_eq!(sandbox.counters("logs/table")["read"], 3);
    fs::remove_dir_all(sandbox.path("logs/table")).unwrap();
    for _ in 0..2 {
        pipeline.ship("--input 'web=logs/**/*.json' --state logs/state", 0);
    }
    assert_eq!(pipeline.records().len(), 3);
}

#[test]
fn more_logs_than_open_files_are_followed() {
    let sandbox = Sandbox::new();
    (0..300).for_each(|n| sandbox.write(&format!("{n}.log"), events(n..n + 1)));
    let mut command = Command::new("sh");
    let script =
        "ulimit -n 128 && exec \"$0\" export --input '*.log' --to t --follow --commit-every 50ms";
    command.args(["-c", script, env!("CARGO_BIN_EXE_linerate")]);
    let export = sandbox.spawn_command(command);
    eventually("all have arrived", || sandbox.numbers("t").len() >= 300);
    (0..300).for_each(|n| sandbox.append(&format!("{n}.log"), events(300 + n..301 + n)));
    eventually("all have grown", || sandbox.numbers("t").len() >= 600);
    export.terminate();
    assert_eq!(sandbox.numbers("t"), Vec::from_iter(0..600));
}

#[test]
fn a_save_writes_only_the_logs_that_have_changed() {
    let pipeline = Pipeline::new();
    let sandbox = &pipeline.sandbox;
    (0..200).for_each(|n| sandbox.write(&format!("a.log-{n}"), events(n..n + 1)));
    pipeline.ship("", 0);
    // After a torn line the state is written whole, which leaves no journal.
    sandbox.append("state/journal", "torn");
    pipeline.ship("", 0);
    let before = sandbox.read("state/state.json");
    for n in 200..203 {
        sandbox.append("a.log-0", events(n..n + 1));
        assert!(pipeline.ship("", 0).contains("1 record sent"));
    }
    let journal = sandbox.read("state/journal");
    assert!(sandbox.read("state/state.json") == before && journal.len() < before.len() / 10);
    sandbox.write("state/journal", &journal[..journal.len() - 5]);
    assert!(pipeline.ship("", 0).contains("1 record sent"));
    pipeline.await_events(203);
}

#[test]
fn both_commands_name_a_matched_folder_that_they_do_not_enter() {
    let pipeline = Pipeline::new();
    let sandbox = &pipeline.sandbox;
    fs::create_dir_all(sandbox.path("logs/old")).unwrap();
    sandbox.write("logs/a", events(0..1));
    sandbox.write("logs/old/b", events(1..2));
    for (pattern, count, is_named) in [("logs/*", 1, true), ("logs/**/*", 2, false)] {
        let shipped = pipeline.ship(&format!("--input 'web={pattern}'"), 0);
        let export = sandbox.spawn(&format!("export --input '{pattern}' --to direct")).finish();
        assert!(export.status.success());
        for said in [shipped, String::from_utf8(export.stderr).unwrap()] {
            assert_eq!(said.contains("logs/old matches --input"), is_named, "{said}");
        }
        pipeline.await_events(count);
        assert_eq!(sandbox.numbers("direct").len(), count);
    }
}

#[test]
fn utf_16_without_its_mark_is_named() {
    for bytes_of in [u16::to_le_bytes, u16::to_be_bytes] {
        let pipeline = Pipeline::new();
        let sandbox = &pipeline.sandbox;
        sandbox.write("a.log", Vec::from_iter(events(0..2).encode_utf16().flat_map(bytes_of)));
        let cause = "UTF-16 without a byte order mark";
        assert!(pipeline.ship("", 1).contains(cause));
        let export = sandbox.spawn("export --input a.log --to direct").finish();
        crate::support::assert_refusal(&export, cause, "plain");
    }
}

#[test]
fn a_pipe_that_a_pattern_matches_fails_after_the_rest() {
    let sandbox = Sandbox::new();
    assert!(Command::new("mkfifo").arg(sandbox.path("a.log-pipe")).status().unwrap().success());
    sandbox.write("a.log", events(0..2));
    let export = sandbox.spawn("export --input 'a.log*' --to t").finish();
    crate::support::assert_refusal(&export, "it is a pipe", "a whole file");
    assert_eq!(sandbox.numbers("t"), [0, 1]);
}
