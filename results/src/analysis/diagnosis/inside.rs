//! Which part of a broker was at its limit, by the figures that were scraped from it.

use linerate_metrics::Flow;
use linerate_metrics::units::{duration, figure, percent, plural};

use crate::analysis::thresholds::SATURATED;
use crate::schema::{BrokerLimit, Cause, RunResult, ScrapedEndpoint, Suspect};

const GARBAGE_COLLECTION: f64 = 0.1;
/// Requests queue for a pool of threads well before it is wholly busy.
const THREADS_BUSY: f64 = 0.8;
/// A part of a request's time is the limit from this share on, if it is also this long.
const MOST_OF_A_REQUEST: f64 = 0.6;
const NOTICEABLE_MS: f64 = 5.0;

const GARBAGE_ADVICE: &str = "Give it a larger heap, or a collector with shorter pauses.";
const HANDLERS_ADVICE: &str = "Raise its num.io.threads, or send larger batches.";

pub(super) struct Inside {
    pub(super) limit: BrokerLimit,
    load: f64,
    pub(super) evidence: String,
    pub(super) advice: &'static str,
}

/// Redpanda polls, so its host's cores seem busier than it says that they are.
fn mean(endpoints: &[&ScrapedEndpoint], name: &str) -> Option<f64> {
    endpoints.iter().filter_map(|endpoint| endpoint.mean(name)).reduce(f64::min)
}

/// A figure's values in `flow`'s window, in ascending order.
fn values(endpoints: &[&ScrapedEndpoint], name: &str, flow: &Flow) -> Vec<f64> {
    let window = flow.start_seconds..=flow.start_seconds + flow.seconds;
    let all = endpoints.iter().flat_map(|endpoint| &endpoint.series);
    let points = all
        .filter(|series| series.name == name)
        .flat_map(|series| series.seconds.iter().zip(&series.values));
    let mut values = Vec::from_iter(
        points.filter(|(seconds, _)| window.contains(seconds)).map(|(_, value)| *value),
    );
    values.sort_by(f64::total_cmp);
    values
}

/// `endpoints` are those of one broker. Causes come before their effects: a slow disk or a full
/// core keeps the handlers busy too.
pub(super) fn limit(endpoints: &[&ScrapedEndpoint]) -> Option<Inside> {
    let busy = |limit, name, least, what: &str, advice| {
        let load = mean(endpoints, name).filter(|load| *load >= least)?;
        let evidence = format!("Its {what} {} of the time.", percent(load));
        Some(Inside { limit, load, evidence, advice })
    };
    let part = |limit, part_ms: f64, what: &str, advice| {
        let all_ms = mean(endpoints, "produce_ms")?;
        let load = (part_ms / all_ms).min(1.0);
        let [part, all] = [part_ms, all_ms].map(figure);
        let evidence = format!("Its Produce requests took {all} ms, and {what} {part} ms.");
        let is_limit = load >= MOST_OF_A_REQUEST && part_ms >= NOTICEABLE_MS;
        is_limit.then_some(Inside { limit, load, evidence, advice })
    };
    // A flush in the background holds no request up, and does not show in the time at the leader.
    let flush_ms = mean(endpoints, "flush_ms")
        .zip(mean(endpoints, "produce_local_ms"))
        .filter(|_| mean(endpoints, "flushes").is_some_and(|each_second| each_second >= 1.0))
        .map(|(flush_ms, local_ms)| flush_ms.min(local_ms));
    let found = [
        busy(
            BrokerLimit::GarbageCollection,
            "garbage_collection",
            GARBAGE_COLLECTION,
            "garbage collection paused it for",
            GARBAGE_ADVICE,
        ),
        flush_ms.and_then(|flush_ms| {
            let advice = "Unset flush.messages and flush.ms, or use a disk that syncs faster.";
            part(BrokerLimit::LogFlush, flush_ms, "a flush of the log", advice)
        }),
        busy(
            BrokerLimit::Disk,
            "disk_busy",
            SATURATED,
            "busiest disk had a request",
            "Use faster disks, more brokers or --compression.",
        ),
        busy(
            BrokerLimit::Cpu,
            "cpu_busy",
            SATURATED,
            "cores were busy",
            "Add cores or brokers, or send larger batches.",
        ),
        busy(
            BrokerLimit::RequestHandlers,
            "handlers_busy",
            THREADS_BUSY,
            "request handlers were busy",
            HANDLERS_ADVICE,
        ),
        busy(
            BrokerLimit::NetworkThreads,
            "network_threads_busy",
            THREADS_BUSY,
            "network threads were busy",
            "Raise its num.network.threads.",
        ),
        mean(endpoints, "produce_remote_ms").and_then(|remote_ms| {
            let advice = "Raise num.replica.fetchers, and check the link between the brokers.";
            part(BrokerLimit::Replication, remote_ms, "waited for followers for", advice)
        }),
    ];
    found.into_iter().flatten().next()
}

/// How much of the time a broker's heartbeats were slow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Slow {
    Mostly,
    Often,
    Seldom,
}

/// For a broker that stalled for up to `longest_us`, and has no [`limit`]. A mean over the window
/// hides what caused one stall. Among many stalls a peak shows nothing, since a pause lengthens
/// whatever it interrupts.
pub(super) fn stall(
    endpoints: &[&ScrapedEndpoint],
    flow: &Flow,
    slow: Slow,
    longest_us: u64,
) -> Option<Inside> {
    let found = |limit, evidence, advice| Some(Inside { limit, load: 1.0, evidence, advice });
    let peak = |name| values(endpoints, name, flow).last().copied().unwrap_or(0.0);
    // A share is of a second or more.
    let collecting_us = (peak("garbage_collection") * 1e6) as u64;
    if slow == Slow::Seldom && collecting_us >= longest_us / 2 {
        let evidence = format!(
            "Its longest stall was {}, and its garbage collection took {} of one second.",
            duration(longest_us),
            duration(collecting_us)
        );
        return found(BrokerLimit::GarbageCollection, evidence, GARBAGE_ADVICE);
    }
    // Before Kafka 4.2, the idle handlers of a controller in the same process hide busy ones.
    let queued = values(endpoints, "request_queue", flow);
    if slow == Slow::Mostly && queued.get(queued.len() / 4).is_some_and(|requests| *requests >= 1.0)
    {
        let evidence = "Requests were queued for its handlers most of the time.".to_owned();
        return found(BrokerLimit::RequestHandlers, evidence, HANDLERS_ADVICE);
    }
    if slow == Slow::Seldom && peak("handlers_busy") >= THREADS_BUSY {
        let evidence = format!(
            "For a while, its request handlers were {} busy.",
            percent(peak("handlers_busy"))
        );
        let advice = "Look for a stall of its disk, or for a burst of other clients' requests.";
        return found(BrokerLimit::RequestHandlers, evidence, advice);
    }
    let evidence = format!(
        "Its request handlers were only {} busy and garbage collection took {}, so its whole process was paused or throttled.",
        percent(mean(endpoints, "handlers_busy")?),
        percent(mean(endpoints, "garbage_collection")?)
    );
    let advice = "Look for a CPU limit on its container, swapping, or a busy host.";
    found(BrokerLimit::Paused, evidence, advice)
}

/// For a run in which no broker stands out by its speed.
pub(super) fn suspect(run: &RunResult) -> Option<Suspect> {
    let mut sorted = Vec::from_iter(&run.scraped);
    sorted.sort_by_key(|endpoint| endpoint.broker);
    let groups = Vec::from_iter(sorted.chunk_by(|a, b| a.broker.is_some() && a.broker == b.broker));
    let found = Vec::from_iter(groups.iter().filter_map(|group| Some((group[0], limit(group)?))));
    // Waiting for followers is the effect of whatever holds those back.
    let weight =
        |inside: &Inside| f64::from(inside.limit != BrokerLimit::Replication) + inside.load;
    let (endpoint, worst) = found.iter().max_by(|a, b| weight(&a.1).total_cmp(&weight(&b.1)))?;
    let alike = found.iter().filter(|(_, inside)| inside.limit == worst.limit).count();
    let others = match alike - 1 {
        0 => String::new(),
        others => format!(" {} had the same limit.", plural(others as u64, "other")),
    };
    let evidence = format!(
        "The scraped figures of {} show a limit. {}{others}",
        endpoint.label(),
        worst.evidence
    );
    Some(Suspect {
        broker: endpoint.broker.filter(|_| alike == 1),
        broker_limit: Some(worst.limit),
        ..Suspect::new(Cause::BrokerLimit, worst.load.min(1.0), true, evidence, worst.advice)
    })
}
