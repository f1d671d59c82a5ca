//! Which part of a broker was at its limit, by the figures that were scraped from it.

use linerate_metrics::units::{figure, percent};

use crate::analysis::thresholds::SATURATED;
use crate::schema::{BrokerLimit, Cause, RunResult, ScrapedEndpoint, Suspect};

const GARBAGE_COLLECTION: f64 = 0.1;
/// Requests queue for a pool of threads well before it is wholly busy.
const THREADS_BUSY: f64 = 0.8;
/// A part of a request's time is the limit from this share on, if it is also this long.
const MOST_OF_A_REQUEST: f64 = 0.6;
const NOTICEABLE_MS: f64 = 5.0;

pub(super) struct Inside {
    pub(super) limit: BrokerLimit,
    load: f64,
    pub(super) evidence: String,
    pub(super) advice: &'static str,
}

fn mean(endpoints: &[&ScrapedEndpoint], name: &str) -> Option<f64> {
    endpoints.iter().filter_map(|endpoint| endpoint.mean(name)).reduce(f64::max)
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
            "Give it a larger heap, or a collector with shorter pauses.",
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
            "Raise its num.io.threads, or send larger batches.",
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

/// For a broker that stalls, and has no [`limit`].
pub(super) fn pause(endpoints: &[&ScrapedEndpoint]) -> Option<Inside> {
    let evidence = format!(
        "Its request handlers were only {} busy and garbage collection took {}, so its whole process was paused or throttled.",
        percent(mean(endpoints, "handlers_busy")?),
        percent(mean(endpoints, "garbage_collection")?)
    );
    let advice = "Look for a CPU limit on its container, swapping, or a busy host.";
    Some(Inside { limit: BrokerLimit::Paused, load: 1.0, evidence, advice })
}

/// For a run in which no broker stands out by its speed.
pub(super) fn suspect(run: &RunResult) -> Option<Suspect> {
    let mut sorted = Vec::from_iter(&run.scraped);
    sorted.sort_by_key(|endpoint| endpoint.label());
    let groups = Vec::from_iter(sorted.chunk_by(|a, b| a.label() == b.label()));
    let found = Vec::from_iter(groups.iter().filter_map(|group| Some((group[0], limit(group)?))));
    // Waiting for followers is the effect of whatever holds those back.
    let weight =
        |inside: &Inside| f64::from(inside.limit != BrokerLimit::Replication) + inside.load;
    let (endpoint, worst) = found.iter().max_by(|a, b| weight(&a.1).total_cmp(&weight(&b.1)))?;
    let alike = found.iter().filter(|(_, inside)| inside.limit == worst.limit).count();
    let evidence = format!(
        "{alike} of the {} that were scraped had a part at its limit, and the worst was {}. {}",
        groups.len(),
        endpoint.label(),
        worst.evidence
    );
    Some(Suspect {
        broker: endpoint.broker.filter(|_| alike == 1),
        broker_limit: Some(worst.limit),
        ..Suspect::new(Cause::BrokerLimit, worst.load.min(1.0), true, evidence, worst.advice)
    })
}
