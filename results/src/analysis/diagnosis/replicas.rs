//! What follows from where the leaders and the followers are.

use linerate_metrics::units::{count, duration, plural};

use crate::analysis::health::Degradation;
use crate::schema::{Cause, FollowerTimes, RunResult, Suspect};

/// A follower is slow if its partitions exceed the others by both margins.
const FOLLOWER_FACTOR: u64 = 2;
const FOLLOWER_MARGIN_US: u64 = 20_000;
/// The same for a leader, against the most that an even spread would give it.
const SKEW_FACTOR: f64 = 1.5;
const SKEW_MARGIN: usize = 2;

pub(super) fn under_replicated(run: &RunResult) -> Option<Suspect> {
    let degradation = Degradation::of(run)?;
    let evidence = format!("At the worst, {}.", degradation.state());
    let advice = if degradation.may_be_by_load(run) {
        "The followers may not have kept up with this load. Use --acks all, or a lower rate."
    } else {
        "Fewer copies cost less, so a whole cluster may be slower. Bring every replica into sync, and run again."
    };
    Some(Suspect::found(Cause::UnderReplicated, degradation.broker(), evidence, advice))
}

pub(super) fn slow_follower(run: &RunResult) -> Option<Suspect> {
    let is_slow = |times: &FollowerTimes| {
        let others_us = times.others_us;
        times.followed_us / FOLLOWER_FACTOR >= others_us
            && times.followed_us.saturating_sub(others_us) >= FOLLOWER_MARGIN_US
    };
    let slow = run.brokers.iter().filter_map(|one| Some((one, one.as_follower.filter(is_slow)?)));
    let slow = Vec::from_iter(slow);
    // Where every partition has the same followers but for the fast ones, none of them stands out.
    let [(broker, times)] = slow[..] else { return None };
    let evidence = format!(
        "{} follows partitions whose requests took {} or more at acks=all, where the others took {} or less.",
        broker.title(),
        duration(times.followed_us),
        duration(times.others_us)
    );
    let advice = "Check its disk, its link to the other brokers and its num.replica.fetchers.";
    Some(Suspect::found(Cause::SlowFollower, Some(broker.id), evidence, advice))
}

pub(super) fn leader_skew(run: &RunResult) -> Option<Suspect> {
    let listed = run.brokers.iter().filter(|broker| broker.address.is_some());
    let partitions = listed.clone().fold(0usize, |sum, one| sum.saturating_add(one.leaders));
    let brokers = listed.clone().count();
    let busiest = listed.max_by_key(|broker| broker.leaders)?;
    let even = partitions.div_ceil(brokers);
    let leaders = busiest.leaders;
    let is_skewed =
        leaders as f64 >= SKEW_FACTOR * even as f64 && leaders.saturating_sub(even) >= SKEW_MARGIN;
    let evidence = format!(
        "{} led {} of {}, where an even share on {brokers} brokers is {}.",
        busiest.title(),
        count(leaders as u64),
        plural(partitions as u64, "partition"),
        count(even as u64)
    );
    let advice = "Elect the preferred leaders, or reassign the partitions.";
    is_skewed.then(|| Suspect::found(Cause::LeaderSkew, Some(busiest.id), evidence, advice))
}
