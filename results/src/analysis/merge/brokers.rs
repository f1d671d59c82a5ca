//! Adds up what several workers or streams saw of the same brokers.

use std::collections::BTreeMap;

use linerate_metrics::{BrokerFlow, BrokerPoint, Latencies, Latency, RequestSplit};

use super::error::MergeError;
use super::worker_result::WorkerResult;
use crate::schema::{BrokerFacts, FollowerTimes, Health, InterfaceFacts, RunResult, SlowPartition};

/// Workers describe the same topics, and each stream has its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Topics {
    Shared,
    Separate,
}

/// Replaces all that `run` says of the brokers with the totals of `parts`.
pub(super) fn add_up(
    run: &mut RunResult,
    parts: &[WorkerResult],
    topics: Topics,
) -> Result<(), MergeError> {
    let mut brokers = BTreeMap::<i32, BrokerFacts>::new();
    for part in parts {
        for more in &part.run.brokers {
            let sum = match brokers.remove(&more.id) {
                Some(known) => broker_sum(known, more.clone(), topics),
                None => Some(more.clone()),
            };
            brokers.insert(more.id, sum.ok_or_else(|| MergeError::Latencies(part.folder.clone()))?);
        }
    }
    run.brokers = brokers.into_values().collect();

    let runs = || parts.iter().map(|part| &part.run);
    run.slowest_partitions = runs().flat_map(|run| run.slowest_partitions.clone()).collect();
    run.slowest_partitions.sort_by_key(|partition| std::cmp::Reverse(partition.request_us));
    run.slowest_partitions.truncate(SlowPartition::LISTED);

    let severity = |run: &&RunResult| run.cluster.health.iter().map(Health::severity).max();
    run.cluster.health =
        runs().max_by_key(severity).map_or(Vec::new(), |run| run.cluster.health.clone());

    // One full link limits its share of the load, however idle the others are.
    let load = |interface: &InterfaceFacts| interface.load().unwrap_or(0.0);
    let interfaces = runs().filter_map(|run| run.interface.clone());
    run.interface = interfaces.max_by(|a, b| load(a).total_cmp(&load(b)));

    // Paths are not kept, so one run's endpoints may differ only in their order.
    run.scraped = Vec::new();
    for part in runs() {
        let mut earlier = Vec::from_iter(0..run.scraped.len());
        for endpoint in &part.scraped {
            let is_same = |at: &usize| {
                let known = &run.scraped[*at];
                (&known.endpoint, known.broker) == (&endpoint.endpoint, endpoint.broker)
            };
            match earlier.iter().position(is_same).map(|found| earlier.remove(found)) {
                Some(at) if run.scraped[at].series.is_empty() => run.scraped[at] = endpoint.clone(),
                Some(_) => {}
                None => run.scraped.push(endpoint.clone()),
            }
        }
    }
    Ok(())
}

/// `None` here and below means that a histogram is damaged.
fn broker_sum(one: BrokerFacts, other: BrokerFacts, topics: Topics) -> Option<BrokerFacts> {
    let partitions = |of: fn(&BrokerFacts) -> usize| match topics {
        Topics::Shared => of(&one).max(of(&other)),
        Topics::Separate => of(&one).saturating_add(of(&other)),
    };
    let follower_sum = |one: FollowerTimes, other: FollowerTimes| {
        Some(FollowerTimes {
            followed_us: one.followed_us.midpoint(other.followed_us),
            others_us: one.others_us.midpoint(other.others_us),
        })
    };
    Some(BrokerFacts {
        id: one.id,
        leaders: partitions(|broker| broker.leaders),
        leaders_at_end: partitions(|broker| broker.leaders_at_end),
        replicas: partitions(|broker| broker.replicas),
        address: one.address.or(other.address),
        rack: one.rack.or(other.rack),
        produce: either_or_sum(one.produce, other.produce, flow_sum)?,
        consume: either_or_sum(one.consume, other.consume, flow_sum)?,
        heartbeat_us: either_or_sum(one.heartbeat_us, other.heartbeat_us, latency_sum)?,
        as_follower: either_or_sum(one.as_follower, other.as_follower, follower_sum)?,
    })
}

fn either_or_sum<T>(
    one: Option<T>,
    other: Option<T>,
    sum: impl FnOnce(T, T) -> Option<T>,
) -> Option<Option<T>> {
    match (one, other) {
        (Some(one), Some(other)) => sum(one, other).map(Some),
        (one, other) => Some(one.or(other)),
    }
}

fn latency_sum(one: Latency, other: Latency) -> Option<Latency> {
    let mut all = Latencies::coarse();
    all.add(&one.decode()?);
    all.add(&other.decode()?);
    Some(all.summary(one.kind))
}

fn flow_sum(one: BrokerFlow, other: BrokerFlow) -> Option<BrokerFlow> {
    let records = one.records.saturating_add(other.records);
    let weight = other.records as f64 / records.max(1) as f64;
    let split_mean = |one: RequestSplit, other: RequestSplit| {
        let mean =
            |of: fn(&RequestSplit) -> f64| (of(&one) + weight * (of(&other) - of(&one))).round();
        Some(RequestSplit {
            queue_us: mean(|split| split.queue_us),
            network_us: mean(|split| split.network_us),
            broker_us: mean(|split| split.broker_us),
        })
    };
    let mut tcp = one.tcp;
    tcp.add(&other.tcp);
    // The nearest worker's bare round trip would make another's distance look like a queue.
    let trip_mean =
        |one: u64, other: u64| Some((one as f64 + weight * (other as f64 - one as f64)) as u64);
    tcp.round_trip_min_us =
        either_or_sum(one.tcp.round_trip_min_us, other.tcp.round_trip_min_us, trip_mean)?;
    tcp.round_trip_us = either_or_sum(one.tcp.round_trip_us, other.tcp.round_trip_us, trip_mean)?;
    let interval_seconds = one.interval_seconds.max(other.interval_seconds);
    Some(BrokerFlow {
        records,
        wire_bytes: one.wire_bytes.saturating_add(other.wire_bytes),
        errors: one.errors.saturating_add(other.errors),
        throttled_seconds: one.throttled_seconds + other.throttled_seconds,
        ack_us: either_or_sum(one.ack_us, other.ack_us, latency_sum)?,
        request_us: latency_sum(one.request_us, other.request_us)?,
        split: either_or_sum(one.split, other.split, split_mean)?,
        tcp,
        interval_seconds,
        series: BrokerPoint::in_steps(one.series.into_iter().chain(other.series), interval_seconds),
    })
}
