use super::*;
use crate::watch::sample::{Oldest, PartitionSample};

/// One partition that gets 1,000 records a second, sampled ten times a second. The window begins
/// after 2 s. Both functions are given the sample's number.
fn watch(
    samples: u64,
    committed: impl Fn(u64) -> i64,
    membership: impl Fn(u64) -> (bool, &'static str),
) -> WatchedGroup {
    let (mut history, key) = (History::default(), ("logs".to_owned(), 0));
    history.begin(0, 2_000_000);
    for number in 0..=samples {
        let (is_stable, id) = membership(number);
        let members =
            vec![Member { id: id.to_owned(), partitions: vec![key.clone()], ..Member::default() }];
        let partition = PartitionSample {
            key: key.clone(),
            committed: Some(committed(number)),
            end: 100 * number as i64,
            oldest: Oldest::Nothing,
        };
        history.add(Sample {
            time_us: 100_000 * number,
            membership: Membership { protocol: String::new(), is_stable, members },
            partitions: vec![partition],
        });
    }
    history.figures(100_000 * samples)
}

#[test]
fn a_long_commit_interval_shows_in_the_lag_and_not_in_the_rate() {
    let found = watch(174, |number| (number / 50 * 5000) as i64, |_| (true, "a"));
    assert_eq!((found.records_per_second, found.kept_up_share()), (1000.0, Some(1.0)));
    assert_eq!(
        (found.lag_records_max, found.lag_seconds_max, found.commit_interval_seconds),
        (4900, 4.9, Some(5.0))
    );
    assert!(found.rebalances.is_empty());
}

#[test]
fn a_group_at_half_the_rate_is_behind_by_half_the_time() {
    let found = watch(600, |number| 50 * number as i64, |_| (true, "a"));
    assert_eq!(
        (found.records_per_second, found.lag_records, found.lag_seconds),
        (500.0, 30_000, 30.0)
    );
}

#[test]
fn a_group_that_stops_is_not_credited_with_its_earlier_speed() {
    let found = watch(120, |number| 100 * number.min(70) as i64, |_| (true, "a"));
    assert_eq!(
        (found.records_per_second.round(), found.partitions[0].seconds_since_commit),
        (505.0, 5.0)
    );
}

#[test]
fn each_rebalance_has_its_length_and_each_member_its_share() {
    let membership = |number| match number {
        ..40 => (true, "a"),
        40..55 => (false, "a"),
        55..100 => (true, "b"),
        _ => (true, "c"),
    };
    let found = watch(119, |number| 100 * number as i64, membership);
    let times = found
        .rebalances
        .iter()
        .map(|one| [one.seconds, one.length_seconds].map(|time| (time * 10.0).round()));
    assert_eq!(Vec::from_iter(times), [[39.0, 16.0], [99.0, 1.0]]);
    let shares =
        Vec::from_iter(found.members.iter().map(|member| (member.share, member.is_present)));
    assert_eq!(shares, [(0.36, false), (0.45, false), (0.19, true)]);
}

#[test]
fn a_long_series_stays_short_and_keeps_its_spike() {
    let found = watch(
        30_000,
        |number| 100 * if (1001..1030).contains(&number) { 1000 } else { number as i64 },
        |_| (true, "a"),
    );
    assert!(found.series.len() <= POINTS_MAX);
    assert_eq!(found.series.iter().map(|point| point.lag_records).max(), Some(2900));
    assert_eq!(found.series.iter().map(|point| point.records).sum::<u64>(), 3_000_000);
}

/// Samples one partition without a member ten times a second. `at` gives its commit and its end.
fn history_of(samples: u64, oldest: Oldest, at: impl Fn(i64) -> (Option<i64>, i64)) -> History {
    let mut history = History::default();
    history.begin(0, 0);
    for number in 0..=samples {
        let (committed, end) = at(number as i64);
        let partitions =
            vec![PartitionSample { key: ("logs".to_owned(), 0), committed, end, oldest }];
        history.add(Sample { time_us: 100_000 * number, partitions, ..Sample::default() });
    }
    history
}

#[test]
fn the_age_of_a_burst_is_kept_through_a_long_watch() {
    let history = history_of(12_000, Oldest::Nothing, |number| {
        (Some(number), 200 * number.min(100) + number)
    });
    assert!((history.latest().1 - 1194.0).abs() < 12.0, "{:?}", history.latest());
}

#[test]
fn what_could_not_be_seen_is_said() {
    let found = history_of(10, Oldest::Unreadable, |_| (Some(0), 5000)).figures(9_000_000);
    assert_eq!(
        (found.unseen_seconds, found.is_older_than_known, found.has_offsets),
        (8.0, true, true)
    );
    assert!(!history_of(10, Oldest::Nothing, |_| (None, 5000)).figures(1_000_000).has_offsets);
}

#[test]
fn a_member_s_speed_is_that_of_its_busy_time() {
    let found = watch(
        400,
        |number| 100 * number.min(200) as i64 + 40 * number.saturating_sub(200) as i64,
        |_| (true, "a"),
    );
    assert_eq!(found.member_speed(), Some(400.0));
}

#[test]
fn a_backlog_that_one_commit_ends_gives_a_lower_bound() {
    let history = history_of(60, Oldest::Nothing, |number| {
        (Some(if number < 50 { 0 } else { 6000 }), 6000 * number.min(1))
    });
    let drain = history.drain(&history.figures(6_000_000));
    assert_eq!((drain.records_per_second, drain.seconds), (1200.0, Some(5.0)));
}
