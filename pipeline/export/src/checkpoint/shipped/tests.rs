use super::*;

/// What the table gets of a record. With a `round`, it has a check.
fn take(logs: &mut ShippedLogs, line: u64, value: &str, round: Option<u32>) -> Option<String> {
    let value_hash = origin::hash(value.as_bytes());
    let checked = Checked { topic_hash: 0, origin: b"", value_hash };
    let mut header = Vec::new();
    checked.write(round.unwrap_or_default(), &mut header);
    let evidence = match round {
        Some(_) => Evidence::Checked(checked.verify(&header).unwrap()),
        None => Evidence::Unchecked,
    };
    let claim = Claim { log: "h/1", line, value_hash, evidence };
    let new = logs.with_log(&claim, |log| log.take(&claim, value.as_bytes()));
    new.map(|new| String::from_utf8(new.to_vec()).unwrap())
}

/// Through a commit and a restart.
fn stored(mut logs: ShippedLogs, lines_max: usize) -> ShippedLogs {
    logs.forget_stale(lines_max);
    serde_json::from_str(&serde_json::to_string(&logs).unwrap()).unwrap()
}

#[test]
fn each_line_is_new_once() {
    for is_checked in [true, false] {
        let mut logs = ShippedLogs::default();
        let records = [
            (1, "one", Some("one")),
            (2, "boom\r\n at a", Some("boom\r\n at a")),
            (1, "one", None),
            (2, "boom\r\n at a\r\n at b", Some(" at b")),
            (6, "unfini", Some("unfini")),
            (6, "unfini", None),
            (6, "unfinished", Some("unfinished")),
            (6, "unfinished", None),
        ];
        for (round, (line, value, expected)) in (0..).zip(records) {
            let new = take(&mut logs, line, value, is_checked.then_some(round));
            assert_eq!(new.as_deref(), expected, "{line} {value}");
            logs = stored(logs, 0);
        }
    }
}

#[test]
fn after_a_line_that_differs_the_old_ones_prove_nothing() {
    let mut logs = ShippedLogs::default();
    for (line, value) in (1..).zip(["a", "b", "ok"]) {
        take(&mut logs, line, value, Some(1));
    }
    let again = (1..).zip(["a", "x", "ok"]);
    let new = again.filter_map(|(line, value)| take(&mut logs, line, value, Some(2)));
    assert_eq!(Vec::from_iter(new), ["x", "ok"]);
}

#[test]
fn a_line_whose_hash_is_gone_is_left_out_only_as_a_retry() {
    let mut logs = ShippedLogs::default();
    for line in 1..=3 * LINES_MAX as u64 {
        take(&mut logs, line, "old", Some(1));
    }
    let mut logs = stored(logs, 0);
    assert_eq!(take(&mut logs, 5, "old", Some(1)), None);
    assert!(take(&mut logs, 5, "new", Some(2)).is_some());
}

#[test]
fn records_without_a_check_are_kept_if_no_shipper_sends_them_so() {
    let mut logs = ShippedLogs::default();
    for (line, value) in [(5, "a"), (5, "b"), (3, "c"), (9, "d\ne"), (10, "f"), (7, "g")] {
        assert_eq!(take(&mut logs, line, value, None).as_deref(), Some(value));
        logs = stored(logs, 0);
    }
}

#[test]
fn what_an_earlier_release_has_exported_or_shipped_is_not_doubled() {
    let earlier = r#"{"h/1": {"last": [7, 3], "day": 0}}"#;
    for round in [None, Some(1)] {
        let mut logs: ShippedLogs = serde_json::from_str(earlier).unwrap();
        assert_eq!(take(&mut logs, 7, "old", round), None);
        assert!(take(&mut logs, 8, "new", round).is_some());
    }
    let mut logs = ShippedLogs::default();
    for line in 1..1000 {
        take(&mut logs, line, "old", None);
    }
    let mut logs = stored(logs, 0);
    assert!((1..1000).all(|line| take(&mut logs, line, "old", None).is_none()));
}

#[test]
fn a_long_run_of_blank_lines_does_not_make_an_earlier_release_s_log_look_derived() {
    let lines = || (1..100).chain(10_000..11_000);
    let mut logs = ShippedLogs::default();
    for line in lines() {
        take(&mut logs, line, "old", None);
    }
    let mut logs = stored(logs, 0);
    assert!(lines().all(|line| take(&mut logs, line, "old", None).is_none()));
}
