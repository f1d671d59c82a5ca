//! Copies of a log, and files that only look like one.

use std::fs;

use super::pipeline::Pipeline;
use super::*;
use crate::support::assert_refusal;

/// Lines that are no rows, and that every log of a program starts with.
fn banner(lines: usize) -> String {
    (0..lines).map(|line| format!("setting {line}\n")).collect()
}

fn assert_is_left_out(sandbox: &Sandbox, inputs: &str) {
    let output = sandbox.spawn(&format!("export --to t {KEYS} --input {inputs}")).finish();
    assert_refusal(&output, "edited or cut", "another name");
}

#[test]
fn a_copy_and_its_original_share_their_rows_whichever_is_longer_or_first() {
    for (live, packed) in [(100, 150), (150, 100), (10, 15), (15, 10), (64, 64)] {
        for inputs in ["a.log a.log.gz", "a.log.gz a.log"] {
            let sandbox = Sandbox::new();
            sandbox.write("a.log", events(0..live));
            sandbox.write("a.log.gz", gzip(events(0..packed)));
            sandbox.assert_exports(inputs, live.max(packed));
            for grown in [live + 2, 200] {
                sandbox.write("a.log", events(0..grown));
                sandbox.assert_exports(inputs, grown.max(packed));
            }
        }
    }
}

#[test]
fn a_copy_is_still_known_once_its_original_has_moved_or_gone() {
    let all = events(0..64);
    for copy in [&all, &events(0..20), &all[..all.len() - 4], &all[..20]] {
        for rotated in [Some("a.log.1"), None] {
            let sandbox = Sandbox::new();
            sandbox.write("a.log", &all);
            sandbox.write("a.log-old", copy);
            sandbox.assert_exports("'a.log*'", 64);
            rotated.inspect(|name| sandbox.rename("a.log", name));
            sandbox.write("a.log", events(64..70));
            sandbox.assert_exports("'a.log*'", 70);
            sandbox.rename("a.log-old", "a.log-older");
            sandbox.assert_exports("'a.log*'", 70);
            assert!(sandbox.rejected("t").is_empty());
        }
    }
}

#[test]
fn copies_of_one_log_know_each_other_and_may_lie_in_a_subfolder() {
    for [first, second] in
        [["a.log.2", "a.log.1"], ["old/a.log.1", "a.log"], ["old/a.log.2", "old/a.log.1"]]
    {
        let sandbox = Sandbox::new();
        fs::create_dir(sandbox.path("old")).unwrap();
        sandbox.write(first, events(0..10));
        sandbox.write(second, events(0..20));
        sandbox.write("a.log", events(0..30));
        sandbox.assert_exports(&format!("{first} {second} a.log"), 30);
    }
}

#[test]
fn a_copy_goes_on_from_a_line_that_was_half_written_in_its_original() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log", events(0..2) + &events(2..3)[..9]);
    sandbox.assert_exports_beside_junk("a.log", 2);
    for name in ["a.log", "a.log.1"] {
        sandbox.write(name, events(0..10));
    }
    sandbox.assert_exports_beside_junk("a.log.1", 10);
    sandbox.assert_exports_beside_junk("a.log", 10);
}

#[test]
fn a_new_log_that_passed_for_a_copy_loses_no_event() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log.1", banner(40) + &events(0..5));
    sandbox.write("a.log", banner(40) + &events(5..6)[..9]);
    sandbox.assert_exports_beside_junk("a.log.1 a.log", 5);
    sandbox.write("a.log", banner(40) + &events(5..6));
    sandbox.assert_exports_beside_junk("a.log.1 a.log", 6);
}

#[test]
fn a_banner_does_not_make_the_next_log_an_edit() {
    // The old log is among the inputs only as a copy, or is mostly its own lines.
    for (count, copy) in [(5, "a.log.1"), (30, "elsewhere")] {
        let sandbox = Sandbox::new();
        for name in ["a.log", copy] {
            sandbox.write(name, banner(40) + &events(0..count));
        }
        sandbox.assert_exports_beside_junk("'a.log*'", count);
        sandbox.write("a.log", banner(40) + &events(count..2 * count));
        sandbox.assert_exports_beside_junk("'a.log*'", 2 * count);
    }
}

#[test]
fn another_hosts_log_is_no_copy() {
    let sandbox = Sandbox::new();
    for (name, count) in [("one/a.log", 3), ("two/a.log.1", 2)] {
        fs::create_dir(sandbox.path(&name[..3])).unwrap();
        sandbox.write(name, events(0..count));
    }
    sandbox.export("--to t --input '*/a.log*'", 0);
    assert_eq!(sandbox.numbers("t"), [0, 0, 1, 1, 2]);
}

#[test]
fn a_long_banner_does_not_make_a_short_log_a_copy() {
    for names in [["1.log", "2.log"], ["a.log.7", "a.log.1"]] {
        let sandbox = Sandbox::new();
        sandbox.write(names[0], banner(32) + &events(0..100));
        sandbox.assert_exports_beside_junk(names[0], 100);
        fs::remove_file(sandbox.path(names[0])).unwrap();
        sandbox.write(names[1], banner(32) + &events(100..120));
        sandbox.assert_exports_beside_junk(names[1], 120);
    }
}

#[test]
fn logs_with_a_long_banner_rotate_as_others_do() {
    let sandbox = Sandbox::new();
    let mut count = 0;
    for more in [200, 40, 100, 3, 70] {
        sandbox.write("a.log", banner(40) + &events(count..count + more));
        sandbox.assert_exports_beside_junk("'a.log*'", count + more);
        sandbox.append("a.log", events(count + more..count + more + 1));
        sandbox.rename("a.log", "a.log.1");
        count += more + 1;
    }
}

#[test]
fn an_edit_is_still_refused_after_a_rotation_or_beside_a_backup() {
    for has_backup in [false, true] {
        let sandbox = Sandbox::new();
        sandbox.write("a.log", events(0..100));
        sandbox.assert_exports("a.log", 100);
        if has_backup {
            sandbox.rename("a.log", "a.log.bak");
        }
        sandbox.write("a.log", events(0..50) + &events(51..110));
        assert_is_left_out(&sandbox, "'a.log*'");
        sandbox.rename("a.log", "a.log.1");
        sandbox.write("a.log", events(200..201));
        for _ in 0..2 {
            assert_is_left_out(&sandbox, "'a.log*'");
            assert_eq!(sandbox.numbers("t"), Vec::from_iter((0..100).chain([200])));
        }
    }
}

#[test]
fn an_edit_shows_by_its_opening_even_if_a_stranger_has_the_old_lines() {
    let sandbox = Sandbox::new();
    for name in ["a.log", "b.log"] {
        sandbox.write(name, events(0..2100));
    }
    sandbox.export(&format!("--to t {KEYS} --input a.log b.log"), 0);
    sandbox.write("a.log", events(0..1024) + &events(3000..4100));
    assert_is_left_out(&sandbox, "a.log");
}

#[test]
fn an_edited_file_under_another_name_is_exported_whole() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log", events(0..100));
    sandbox.assert_exports("a.log", 100);
    sandbox.write("a.log", events(0..80) + &events(100..105));
    assert_is_left_out(&sandbox, "a.log");
    sandbox.rename("a.log", "b.log");
    assert!(sandbox.export(&format!("--to t {KEYS} --input b.log"), 0).contains("85 written"));
}

#[test]
fn a_short_copy_is_known_without_its_original() {
    // It may have been met while it was being made.
    for met in [0, 600] {
        let sandbox = Sandbox::new();
        sandbox.write("a.log", events(0..1002));
        sandbox.write("a.log.1", events(0..met));
        sandbox.assert_exports("'a.log*'", 1002);
        sandbox.write("a.log.1", events(0..1000));
        sandbox.write("a.log", events(1002..1003));
        sandbox.assert_exports("'a.log*'", 1003);
    }
}

#[test]
fn a_short_copy_stays_known_through_later_rotations() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log", events(0..105));
    sandbox.assert_exports("a.log", 105);
    sandbox.write("a.log.0", events(0..100));
    for rotation in 1..4 {
        let count = 105 + 10 * rotation;
        sandbox.write("a.log", events(count - 10..count));
        sandbox.assert_exports("'a.log*'", count);
        for older in (0..rotation).rev() {
            sandbox.rename(&format!("a.log.{older}"), &format!("a.log.{}", older + 1));
        }
        sandbox.rename("a.log", "a.log.0");
    }
}

#[test]
fn two_copies_share_their_rows_without_their_original() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log.1", events(0..30));
    sandbox.write("a.log.2.gz", gzip(events(0..20)));
    sandbox.assert_exports("'a.log*'", 30);
}

#[test]
fn a_log_that_was_cut_back_near_to_its_copy_doubles_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log.1", events(0..70));
    sandbox.write("a.log", events(0..200));
    sandbox.assert_exports("a.log.1 a.log", 200);
    sandbox.write("a.log", events(0..100));
    assert_is_left_out(&sandbox, "a.log.1 a.log");
    assert_eq!(sandbox.numbers("t"), Vec::from_iter(0..200));
}

#[test]
fn a_log_that_was_cut_inside_any_line_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log", events(0..100));
    sandbox.assert_exports("a.log", 100);
    for whole in [1, 2, 3, 31, 32, 63, 64] {
        sandbox.write("a.log", events(0..whole) + &events(whole..whole + 1)[..20]);
        assert_is_left_out(&sandbox, "a.log");
    }
}

#[test]
fn a_small_log_that_was_cut_is_refused_beside_its_shorter_copy() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log.1", events(0..10));
    sandbox.write("a.log", events(0..25));
    sandbox.assert_exports("a.log.1 a.log", 25);
    sandbox.write("a.log", events(0..20));
    assert_is_left_out(&sandbox, "a.log.1 a.log");
}

#[test]
fn a_cut_off_gzip_is_not_held_up_by_a_longer_log_with_its_banner() {
    let sandbox = Sandbox::new();
    let packed = gzip(banner(1) + &events(9000..15_000));
    sandbox.write("a.log", banner(1) + &events(0..9000));
    sandbox.write("b.gz", &packed[..packed.len() / 2]);
    sandbox.export(&format!("--to t {KEYS} --input a.log b.gz"), 2);
    assert!(sandbox.numbers("t").len() > 11_000);
}

#[test]
fn a_log_with_the_lines_of_the_last_is_new_though_only_it_is_an_input() {
    let sandbox = Sandbox::new();
    for night in 1..=3 {
        sandbox.write("a.log", events(0..2));
        sandbox.export("--to t --input a.log", 0);
        assert_eq!(sandbox.numbers("t").len(), 2 * night);
        sandbox.rename("a.log", &format!("a.log.{night}"));
    }
}

#[test]
fn a_file_that_is_replaced_by_a_longer_copy_of_itself_goes_on() {
    let sandbox = Sandbox::new();
    for count in [2, 2, 5] {
        sandbox.write("incoming", events(0..count));
        sandbox.rename("incoming", "a.log");
        sandbox.assert_exports("a.log", count);
    }
}

#[test]
fn a_new_log_s_longer_first_line_is_not_the_old_one_grown() {
    let sandbox = Sandbox::new();
    for (name, text) in [("a.log", "job 1\n"), ("a.log.1", "job 12\n")] {
        sandbox.write(name, text);
        sandbox.export(&format!("--to t --format text --input {name}"), 0);
    }
    assert_eq!(sandbox.records("t"), ["job 1", "job 12"]);
}

/// So that the next file's times are later than the last one's.
fn let_the_clock_tick() {
    std::thread::sleep(std::time::Duration::from_millis(30));
}

#[test]
fn a_file_that_is_written_anew_under_one_name_is_new_unless_its_lines_are_dated() {
    for (line, rows) in [("job ok", 3), ("2026-01-13 06:10:59 job ok", 1)] {
        let sandbox = Sandbox::new();
        for _ in 0..3 {
            sandbox.write("report", format!("{line}\n"));
            sandbox.export("--to t --format text --input report", 0);
            sandbox.put("report", None);
            let_the_clock_tick();
        }
        assert_eq!(sandbox.records("t").len(), rows, "{line}");
    }
}

#[test]
fn a_file_with_more_than_the_log_that_it_is_named_after_is_no_copy_of_that() {
    for name in ["job-2.log", "job.log.worker"] {
        let sandbox = Sandbox::new();
        for (file, text) in [("job.log", "started\nok\n"), (name, "started\nok\nown\n")] {
            sandbox.write(file, text);
            sandbox.export("--to t --format text --input 'job*'", 0);
            let_the_clock_tick();
        }
        assert_eq!(sandbox.records("t").len(), 5, "{name}");
    }
}

#[test]
fn a_log_that_is_rotated_to_a_name_unlike_its_own_is_not_doubled() {
    let sandbox = Sandbox::new();
    let export = || sandbox.export("--to t --format text --input 'catalina*'", 0);
    sandbox.write("catalina.out", "one\ntwo\n");
    export();
    sandbox.write("catalina.2026-01-13.log", "one\ntwo\nthree\n");
    sandbox.write("catalina.out", "four\n");
    export();
    let mut records = sandbox.records("t");
    records.sort();
    assert_eq!(records, ["four", "one", "three", "two"]);
}

#[test]
fn a_file_that_is_touched_or_gets_the_same_bytes_is_not_new() {
    let pipeline = Pipeline::new();
    let sandbox = &pipeline.sandbox;
    sandbox.write("a.log", "job ok\n");
    for change in ["true", "touch -m a.log", "touch a.log; cat a.log", "echo job ok >a.log"] {
        let_the_clock_tick();
        let mut shell = std::process::Command::new("sh");
        assert!(
            shell
                .args(["-c", change])
                .current_dir(sandbox.path(""))
                .output()
                .unwrap()
                .status
                .success()
        );
        pipeline.ship("", 0);
        sandbox.export("--to direct --format text --input a.log", 0);
    }
    assert_eq!([pipeline.records(), sandbox.records("direct")], [["job ok"]; 2]);
}

#[test]
fn an_edit_is_told_beside_its_backup() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log", events(0..100));
    sandbox.export("--to t --input a.log*", 0);
    let_the_clock_tick();
    sandbox.rename("a.log", "a.log.bak");
    sandbox.write("a.log", events(0..4) + &events(5..100));
    for _ in 0..2 {
        assert_refusal(
            &sandbox.spawn("export --to t --input a.log*").finish(),
            "edited",
            "restore it",
        );
    }
    assert_eq!(sandbox.records("t").len(), 100);
}
