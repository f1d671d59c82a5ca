use super::*;
use crate::watch::sample::PartitionSample;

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
            oldest_us: None,
        };
        history.add(Sample {
            time_us: 100_000 * number,
            membership: Membership { protocol: String::new(), is_stable, members },
            partitions: vec![partition],
        });
    }
    history.figures()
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
