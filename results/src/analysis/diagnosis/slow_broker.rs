//! Whether one broker was much slower than the others, and where its time went.

use linerate_metrics::units::{duration, plural};
use linerate_metrics::{BrokerFlow, Latency, Side};

use super::inside::{self, Inside, Slow};
use crate::schema::{BrokerFacts, BrokerLimit, Cause, RunResult, Suspect};

/// Fewer say nothing of a broker.
const SAMPLES_MIN: u64 = 5;
/// A broker that took in this much more than the median one has reason to take longer.
const MORE_LOAD: f64 = 1.5;

/// A broker is slow at a percentile if it exceeds the others by both margins. The further out in
/// the tail, the more healthy brokers differ by chance.
struct Rule {
    name: &'static str,
    of: fn(&Latency) -> Option<u64>,
    factor: f64,
    margin_us: f64,
    slow: Slow,
}

const RULES: [Rule; 3] = [
    Rule {
        name: "p50",
        of: |latency| latency.p50,
        factor: 3.0,
        margin_us: 5_000.0,
        slow: Slow::Mostly,
    },
    Rule {
        name: "p90",
        of: |latency| latency.p90,
        factor: 4.0,
        margin_us: 25_000.0,
        slow: Slow::Often,
    },
    Rule {
        name: "p99",
        of: |latency| latency.p99,
        factor: 4.0,
        margin_us: 150_000.0,
        slow: Slow::Seldom,
    },
];

/// One broker's latency, and a factor that makes it comparable with the others'.
struct Timed<'a> {
    broker: &'a BrokerFacts,
    latency: &'a Latency,
    scale: f64,
}

struct Outlier<'a> {
    broker: &'a BrokerFacts,
    rule: &'static Rule,
    own_us: u64,
    others_us: u64,
    /// How many more were beyond the same margins.
    alike: usize,
}

fn outlier<'a>(timed: impl Iterator<Item = Timed<'a>>) -> Option<Outlier<'a>> {
    let timed = Vec::from_iter(timed.filter(|one| one.latency.count >= SAMPLES_MIN));
    RULES.iter().find_map(|rule| {
        let value = |one: &Timed<'_>| (rule.of)(one.latency).unwrap_or(0);
        let scaled = |one: &Timed<'_>| value(one) as f64 * one.scale;
        let mut sorted = Vec::from_iter(&timed);
        sorted.sort_by(|a, b| scaled(a).total_cmp(&scaled(b)));
        let (slowest, others) = sorted.split_last()?;
        // The upper median, so that brokers in the clients' own zone blame no others.
        let usual = sorted.get(sorted.len() / 2).filter(|_| others.len() > 1).or(others.first())?;
        let least = (rule.factor * scaled(usual)).max(scaled(usual) + rule.margin_us);
        (scaled(slowest) >= least).then(|| Outlier {
            broker: slowest.broker,
            rule,
            own_us: value(slowest),
            others_us: value(usual),
            alike: others.iter().filter(|one| scaled(one) >= least).count(),
        })
    })
}

/// Empty requests wait for no disk and no follower, so they show the broker's process and the way
/// to it.
pub(super) fn by_heartbeats(run: &RunResult) -> Option<Suspect> {
    let timed = run.brokers.iter().filter_map(|broker| {
        Some(Timed { broker, latency: broker.heartbeat_us.as_ref()?, scale: 1.0 })
    });
    let found = outlier(timed).filter(|found| !was_throttled(found.broker))?;
    let broker = found.broker;
    let is_leader = broker.leaders + broker.leaders_at_end > 0;
    if !is_leader && run.settings().waits_for_all_acks != Some(true) {
        return None;
    }
    let cause = if is_leader { Cause::SlowBroker } else { Cause::SlowFollower };
    Some(explain(run, &found, cause, "an empty request", true))
}

/// A fetch at the end of a log waits for records, so only those of stored records count.
pub(super) fn by_requests(run: &RunResult) -> Option<Suspect> {
    let side = run.headline_side();
    let is_reading = side == Side::Consume;
    let flows = || run.brokers.iter().filter_map(|broker| Some((broker, broker.flow(side)?)));
    let bytes_each = |flow: &BrokerFlow| flow.wire_bytes as f64 / flow.request_us.count as f64;
    let fewest_bytes = flows().map(|(_, flow)| bytes_each(flow)).fold(f64::INFINITY, f64::min);
    let timed = flows().map(|(broker, flow)| {
        // A broker with more partitions fills larger fetches.
        let scale = if is_reading { fewest_bytes / bytes_each(flow) } else { 1.0 };
        Timed { broker, latency: &flow.request_us, scale }
    });
    let mut loads = Vec::from_iter(flows().map(|(_, flow)| flow.wire_bytes));
    loads.sort_unstable();
    let usual_load = *loads.get(loads.len().checked_sub(1)? / 2)? as f64;
    let had_more_load = |broker: &BrokerFacts| {
        !is_reading
            && broker
                .flow(side)
                .is_some_and(|flow| flow.wire_bytes as f64 >= MORE_LOAD * usual_load)
    };
    let found = outlier(timed)
        .filter(|found| !was_throttled(found.broker) && !had_more_load(found.broker))?;
    let request = if is_reading { "a fetch" } else { "a Produce request" };
    Some(explain(run, &found, Cause::SlowBroker, request, false))
}

fn was_throttled(broker: &BrokerFacts) -> bool {
    broker.produce.iter().chain(&broker.consume).any(|flow| flow.throttled_seconds > 0.0)
}

fn explain(
    run: &RunResult,
    &Outlier { broker, rule, own_us, others_us, alike }: &Outlier<'_>,
    cause: Cause,
    request: &str,
    is_stalling: bool,
) -> Suspect {
    let mut evidence = format!(
        "{} took {} for {request} at {}, where {} took {}.",
        broker.title(),
        duration(own_us),
        rule.name,
        if alike == 0 { "the others" } else { "most" },
        duration(others_us)
    );
    if alike > 0 {
        evidence += &format!(" {} stood out like it.", plural(alike as u64, "other broker"));
    }
    let only_one = (alike == 0).then_some(broker.id);
    let flow = broker.produce.as_ref().or(broker.consume.as_ref());
    let split = flow.and_then(|flow| flow.split);
    let bare_us = flow.and_then(|flow| flow.tcp.round_trip_min_us).unwrap_or(0);
    // A far broker's requests can still spend most of their time there, waiting for its followers.
    let is_far = bare_us >= own_us / 2;
    let has_queue = flow.is_some_and(|flow| flow.tcp.has_queue());
    if let Some(split) =
        split.filter(|split| is_far || (has_queue && split.network_us > split.broker_us))
    {
        evidence += &format!(
            " The time went on the network: {} of a request, with a bare round trip of {}.",
            duration(split.network_us as u64),
            duration(bare_us)
        );
        let advice = "Check the route and the link to that broker, or move its leaders away.";
        return Suspect::found(cause, only_one, evidence, advice);
    }
    let endpoints = run.scraped.iter().filter(|endpoint| endpoint.broker == Some(broker.id));
    let endpoints = Vec::from_iter(endpoints);
    let longest_stall_us =
        broker.heartbeat_us.as_ref().and_then(|beats| beats.max).filter(|_| is_stalling);
    // An empty request waits for no follower.
    let inside = inside::limit(&endpoints)
        .filter(|inside| !is_stalling || inside.limit != BrokerLimit::Replication)
        .or_else(|| inside::stall(&endpoints, run.headline_flow(), rule.slow, longest_stall_us?));
    if let Some(Inside { limit, evidence: more, advice, .. }) = inside {
        let suspect = Suspect::found(cause, only_one, format!("{evidence} {more}"), advice);
        return Suspect { broker_limit: Some(limit), ..suspect };
    }
    if split.is_some() {
        evidence += " The time went at the broker, and not on the network.";
    }
    let advice = match (is_stalling, endpoints.is_empty()) {
        (true, true) => {
            "Look at its garbage collection, CPU and request handlers, as --scrape does."
        }
        (false, true) => "Look at its disk and its followers, as --scrape does.",
        (_, false) => "Its scraped figures show no limit, so look at its log and its host.",
    };
    Suspect::found(cause, only_one, evidence, advice)
}
