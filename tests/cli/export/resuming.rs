//! Files that grow, move and change between runs.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::support::assert_refusal;

#[test]
fn unchanged_input_adds_nothing_however_it_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log", events(0..100));
    sandbox.assert_exports("a.log", 100);
    let files = sandbox.matching("t", "**/*");
    let checkpoint = sandbox.read("t/_checkpoint.json");
    std::os::unix::fs::symlink("a.log", sandbox.path("soft")).unwrap();
    sandbox.assert_exports("a.log ./a.log t/../a.log soft", 100);
    assert_eq!(sandbox.read("t/_checkpoint.json"), checkpoint);
    fs::hard_link(sandbox.path("a.log"), sandbox.path("hard")).unwrap();
    sandbox.assert_exports("hard a.log", 100);
    sandbox.write("a.log", events(0..100).replace('\n', "\r\n"));
    sandbox.assert_exports("a.log", 100);
    assert_eq!(sandbox.matching("t", "**/*"), files);
}

#[test]
fn a_log_is_followed_through_growth_rotation_and_compression() {
    for inputs in ["'a.log*'", "'a.log.*' a.log"] {
        let sandbox = Sandbox::new();
        sandbox.write("a.log", events(0..10));
        sandbox.assert_exports("a.log", 10);
        sandbox.append("a.log", events(10..20));
        sandbox.rename("a.log", "a.log.1");
        sandbox.write("a.log", events(20..50));
        sandbox.assert_exports(inputs, 50);
        sandbox.write("a.log.2.gz", gzip(sandbox.read("a.log.1")));
        sandbox.write("a.log.1", sandbox.read("a.log") + &events(50..55));
        sandbox.write("a.log", events(55..60));
        sandbox.assert_exports(inputs, 60);
        sandbox.assert_exports(inputs, 60);
    }
}

#[test]
fn two_files_with_the_same_lines_are_both_exported() {
    let sandbox = Sandbox::new();
    for name in ["a", "b"] {
        sandbox.write(name, events(0..2));
    }
    for _ in 0..2 {
        sandbox.export("--to t --input a b", 0);
        assert_eq!(sandbox.numbers("t"), [0, 0, 1, 1]);
    }
}

#[test]
fn a_line_that_was_caught_half_written_is_read_again() {
    let sandbox = Sandbox::new();
    let all = events(0..3);
    let early = all.find("\"n\":1").unwrap();
    let late = all.len() - 1;
    for (part, count) in
        [(&all[..early], 1), (&all[early..late], 3), (&format!("\n{}", events(3..4)), 4)]
    {
        sandbox.append("a.log", part);
        sandbox.assert_exports_beside_junk("a.log", count);
    }
    assert_eq!(sandbox.rejected("t").len(), 1);
}

#[test]
fn a_w3c_log_goes_on_under_its_last_heading() {
    let sandbox = Sandbox::new();
    for part in [
        "#Fields: date sc-status\n2014-01-13 200\n#Fields: sc-status date\n404 2014-01-14\n",
        "500 2014-01-15\n",
    ] {
        sandbox.append("u.log", part);
        sandbox.export("--input u.log --to t --format w3c --partition-by 'd=date($.date)' --column s=sc-status:int", 0);
    }
    let rows = sandbox
        .rows("t")
        .into_iter()
        .map(|row| format!("{} {}", row.folder, row.cells[2..].join(" ")));
    assert_eq!(
        Vec::from_iter(rows),
        ["d=2014-01-13 2 200", "d=2014-01-14 4 404", "d=2014-01-15 5 500"]
    );
}

#[test]
fn an_edited_file_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log", events(0..10));
    sandbox.assert_exports("a.log", 10);
    let edit = |n: usize| events(0..10).replace(&format!(":{n}}}"), ":77}");
    for edited in
        [edit(0), edit(5), edit(9), events(0..9), events(3..12), events(0..4) + &events(5..12)]
    {
        sandbox.write("a.log", edited);
        assert_refusal(
            &sandbox.spawn(&format!("export --to t {KEYS} --input a.log")).finish(),
            "edited or cut",
            "another name",
        );
    }
    sandbox.write("a.log", events(0..11));
    sandbox.assert_exports("a.log", 11);
}

#[test]
fn a_gzip_that_is_cut_off_keeps_its_whole_lines_and_is_completed_later() {
    let sandbox = Sandbox::new();
    let whole = gzip(events(0..20_000));
    sandbox.write("a.gz", &whole[..whole.len() / 2]);
    sandbox.write("b", events(20_000..20_001));
    sandbox.export(&format!("--to t {KEYS} --input a.gz b"), 2);
    assert!(sandbox.numbers("t").len() > 5000 && sandbox.numbers("t").ends_with(&[20_000]));
    sandbox.write("a.gz", whole);
    sandbox.assert_exports("a.gz", 20_001);
    assert!(sandbox.rejected("t").is_empty());
}

#[test]
fn a_rotation_that_is_caught_halfway_doubles_nothing() {
    for inputs in ["'a.log*'", "'a.log.*' a.log"] {
        let sandbox = Sandbox::new();
        sandbox.write("a.log", events(0..100));
        sandbox.assert_exports("a.log", 100);
        // It is copied, written to again, and only then emptied.
        sandbox.write("a.log.1", events(0..110));
        sandbox.write("a.log", events(0..120));
        sandbox.assert_exports(inputs, 120);
        sandbox.write("a.log", events(120..130));
        sandbox.assert_exports(inputs, 130);
        sandbox.write("a.log.1.gz", gzip(sandbox.read("a.log.1")));
        sandbox.assert_exports(inputs, 130);
    }
}

#[test]
fn a_short_copy_that_ends_inside_a_line_adds_nothing() {
    let sandbox = Sandbox::new();
    let all = events(0..25);
    sandbox.write("a.log", &all);
    sandbox.write("a.log~", &all[..all.len() / 2]);
    sandbox.assert_exports("'a.log*'", 25);
    assert!(sandbox.rejected("t").is_empty());
}

/// Each log starts with the same line, some have no other, and all end with the same junk. Of a
/// line that two logs have, nobody can say whether it is a copy, so only the others are counted.
#[test]
fn random_rotations_of_logs_that_look_alike_leave_every_event_once() {
    for seed in 0..12 {
        let sandbox = Sandbox::new();
        let mut random = fastrand::Rng::with_seed(seed);
        let banner = events(0..1);
        let mut count = 1;
        let mut rotations = 0;
        let rotated = |number: u32| sandbox.path(&format!("a.log.{number}"));
        sandbox.write("a.log", &banner);
        for _ in 0..12 {
            let more = random.choice([0, 0, 3, 50]).unwrap();
            sandbox
                .append("a.log", events(count..count + more) + &"at a\nat b\n".repeat(more.min(1)));
            count += more;
            if random.bool() {
                (0..rotations)
                    .rev()
                    .for_each(|number| fs::rename(rotated(number), rotated(number + 1)).unwrap());
                let log = sandbox.read("a.log");
                fs::write(rotated(0), if random.bool() { gzip(log) } else { log.into() }).unwrap();
                sandbox.write("a.log", &banner);
                rotations += 1;
            }
            sandbox.export("--to t --input 'a.log*' --max-rejected 100%", 0);
            let numbers = sandbox.numbers("t").into_iter().filter(|number| *number > 0);
            assert_eq!(Vec::from_iter(numbers), Vec::from_iter(1..count), "seed {seed}");
        }
    }
}

#[test]
fn a_gzip_that_fails_its_checksum_is_not_committed_and_stops_no_other() {
    let sandbox = Sandbox::new();
    let mut packed = gzip(events(0..2000));
    let checksum_at = packed.len() - 8;
    packed[checksum_at] ^= 1;
    sandbox.write("a.gz", packed);
    sandbox.write("before", events(2000..2002));
    sandbox.write("after", events(2002..2004));
    let export = format!("export --to t {KEYS} --input before a.gz after --commit-every 1h");
    for _ in 0..2 {
        assert_refusal(&sandbox.spawn(&export).finish(), "matching checksum", "a whole file");
        assert_eq!(sandbox.numbers("t"), [2000, 2001, 2002, 2003]);
    }
    sandbox.write("a.gz", gzip(events(0..2000)));
    sandbox.assert_exports("before a.gz after", 2004);
}

#[test]
fn a_hole_before_or_after_the_lines_is_no_record() {
    let sandbox = Sandbox::new();
    let hole = "\0".repeat(9 << 20);
    for count in [10, 20] {
        sandbox.write("a.log", format!("{hole}{}{hole}", events(0..count)));
        sandbox.assert_exports("a.log", count);
    }
    assert!(sandbox.rejected("t").is_empty());
}

#[test]
fn an_archive_of_another_kind_is_not_taken_for_bad_lines() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log.1.bz2", b"BZh91AY&SY");
    let output = sandbox.spawn("export --to t --input a.log.1.bz2").finish();
    assert_refusal(&output, "compressed with bzip2", "plain or gzip");
}

#[test]
fn a_log_is_the_same_in_xz_and_zstd() {
    let sandbox = Sandbox::new();
    let line = "{\"n\":0}\n";
    let xz = BASE64_STANDARD.decode("/Td6WFoAAATm1rRGAgAhAQwAAACPmEGcAQAHeyJuIjowfQoAmA4F7QSUNSUAASAIuxnZux+2830BAAAAAARZWg==").unwrap();
    for (name, bytes) in [
        ("a.log.1.xz", xz),
        ("a.log.1.zst", zstd::encode_all(format!("{line}{{\"n\":1}}").as_bytes(), 1).unwrap()),
    ] {
        sandbox.write(name, bytes);
        sandbox.export(&format!("--to t --input {name}"), 0);
    }
    assert_eq!(sandbox.numbers("t"), [0, 1]);
}
