//! Joins what the meters counted of the brokers with where the replicas are.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use linerate_client::{Broker, Layout, Route};
use linerate_metrics::{BrokerTotals, BySide, Side, TcpFacts};
use linerate_results::{BrokerFacts, FollowerTimes, SlowPartition};

use super::handshakes::Handshakes;
use super::health::{HealthLog, holdings};

/// The listed brokers that hold one of the run's partitions.
pub(super) fn with_replicas(layout: &Layout) -> impl Iterator<Item = Arc<Broker>> {
    holdings(layout).into_keys().filter_map(|id| layout.brokers.get(&id).cloned())
}

pub(super) fn leaders(layout: &Layout) -> impl Iterator<Item = Arc<Broker>> {
    let leading = holdings(layout).into_iter().filter(|(_, own)| own.leaders > 0);
    leading.filter_map(|(id, _)| layout.brokers.get(&id).cloned())
}

/// Without their heartbeats.
pub(super) fn brokers(
    route: &Route,
    log: &HealthLog,
    traffic: &BySide<BrokerTotals>,
    handshakes: &Handshakes,
    waits_for_followers: bool,
) -> Vec<BrokerFacts> {
    let [first, last] = [&route.first_layout, &log.latest].map(holdings);
    let tcp = route.tcp_ledger().so_far();
    let times = traffic.produce.partition_times_us().filter(|_| waits_for_followers);
    let followers = follower_times(&log.latest, times.collect());
    let facts = |id: &i32| {
        let listed = log.listed.get(id);
        let [first, last] = [&first, &last].map(|all| all.get(id).copied().unwrap_or_default());
        let round_trip_us = handshakes.median_us(*id);
        let flow = |side: Side| {
            let tcp = tcp.get(id).map(|sides| sides[side]).unwrap_or_default();
            traffic[side].flow(*id, TcpFacts { round_trip_us, ..tcp })
        };
        BrokerFacts {
            id: *id,
            address: listed.map(|broker| broker.name()),
            rack: listed.and_then(|broker| broker.rack.clone()),
            leaders: first.leaders,
            leaders_at_end: last.leaders,
            replicas: first.replicas,
            produce: flow(Side::Produce),
            consume: flow(Side::Consume),
            heartbeat_us: None,
            as_follower: followers.get(id).copied(),
        }
    };
    BTreeSet::from_iter(log.listed.keys().chain(first.keys())).into_iter().map(facts).collect()
}

/// `times` has each partition's slot and mean request time.
fn follower_times(layout: &Layout, mut times: Vec<(usize, u64)>) -> BTreeMap<i32, FollowerTimes> {
    times.sort_by_key(|(_, time_us)| *time_us);
    // Each broker's partitions, by their places in `times`.
    let mut followed = BTreeMap::<i32, Vec<usize>>::new();
    for (place, (slot, _)) in times.iter().enumerate() {
        let partition = &layout.partitions[*slot];
        for id in partition.replicas.in_sync.iter().filter(|id| **id != partition.leader_id) {
            followed.entry(*id).or_default().push(place);
        }
    }
    let quartiles = |(id, places): (i32, Vec<usize>)| {
        let (followed, other) = quartile_places(&places, times.len())?;
        Some((id, FollowerTimes { followed_us: times[followed].1, others_us: times[other].1 }))
    };
    followed.into_iter().filter_map(quartiles).collect()
}

/// The lower quartile of the ascending `places`, and the upper one of the others below `all`.
fn quartile_places(places: &[usize], all: usize) -> Option<(usize, usize)> {
    let mut other_place = all.checked_sub(places.len() + 1)?;
    other_place -= other_place / 4;
    for place in places {
        other_place += usize::from(*place <= other_place);
    }
    Some((places[(places.len() - 1) / 4], other_place))
}

pub(super) fn slowest_partitions(
    route: &Route,
    layout: &Layout,
    traffic: &BySide<BrokerTotals>,
) -> Vec<SlowPartition> {
    let mut times = Vec::from_iter(traffic.produce.partition_times_us());
    times.sort_by_key(|(_, time_us)| std::cmp::Reverse(*time_us));
    let describe = |(slot, request_us)| {
        let (topic, partition) = route.locate(slot);
        let topic = route.topics[topic].name.clone();
        SlowPartition { topic, partition, leader: layout.partitions[slot].leader_id, request_us }
    };
    times.into_iter().take(SlowPartition::LISTED).map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quartiles_leave_out_the_odd_partition_on_either_side() {
        // The places of a broker's partitions among nine, from the fastest to the slowest.
        assert_eq!(quartile_places(&[4, 5, 6, 7, 8], 9), Some((5, 3)));
        assert_eq!(quartile_places(&[0, 5, 6, 7], 9), Some((0, 4)));
        assert_eq!(quartile_places(&[0, 1, 2], 9), Some((0, 7)));
        assert_eq!(quartile_places(&[0, 1, 2], 3), None);
    }
}
