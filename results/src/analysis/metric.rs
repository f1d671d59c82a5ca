//! The figures by which trials are compared.

use linerate_metrics::units::figure;
use linerate_metrics::{Flow, Latency, LatencyKind, WatchedGroup};

use super::groups::allowed_seconds;
use super::thresholds::CPU_SECONDS_MIN;
use crate::schema::{CpuUse, RunResult};

/// CPU time comes in ticks of 10 ms. With fewer than 20, one tick would be a change of over 5%.
const BUSY_SECONDS_MIN: f64 = 0.2;
pub(crate) const THROUGHPUT_UNIT: &str = "MB/s";
pub(crate) const LATENCY_UNIT: &str = "ms";
pub(crate) const LAG_UNIT: &str = "s";
pub(crate) const GROUP_RATE_UNIT: &str = "records/s";
pub(crate) const LAG: &str = "lag";
pub(crate) const GROUP_RATE: &str = "group rate";
pub(crate) const DRAIN: &str = "drain";

#[derive(Debug)]
pub(crate) struct Metric {
    pub(crate) name: &'static str,
    pub(crate) unit: &'static str,
    pub(crate) is_more_better: bool,
    read: fn(&RunResult) -> Option<f64>,
}

/// `unit`, saying which bytes a throughput counts. It is for places that have no legend to say so.
pub(crate) fn labelled_unit(unit: &str) -> &str {
    if unit == THROUGHPUT_UNIT { "MB/s of payload" } else { unit }
}

/// A metric's name as `--metric` and Bencher take it: `server CPU` is `server-cpu`.
pub(crate) fn slug(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '_'], "-")
}

impl Metric {
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        METRICS.iter().find(|metric| slug(metric.name) == slug(name))
    }

    pub(crate) fn of(&self, result: &RunResult) -> Option<f64> {
        (self.read)(result).filter(|value| value.is_normal())
    }
}

pub(crate) fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut sorted = Vec::from_iter(values);
    sorted.sort_by(f64::total_cmp);
    Some(sorted.get(sorted.len() / 2)?.midpoint(sorted[(sorted.len() - 1) / 2]))
}

/// How one metric varies over trials.
#[derive(Clone, Copy)]
pub(crate) struct Spread {
    pub(crate) lowest: f64,
    pub(crate) median: f64,
    pub(crate) highest: f64,
}

impl Spread {
    /// `None` if there are no values.
    pub(crate) fn of(values: impl Iterator<Item = f64> + Clone) -> Option<Self> {
        Some(Self {
            lowest: values.clone().reduce(f64::min)?,
            median: median(values.clone())?,
            highest: values.reduce(f64::max)?,
        })
    }

    /// Like `90.0 to 112`.
    pub(crate) fn range(&self) -> String {
        format!("{} to {}", figure(self.lowest), figure(self.highest))
    }
}

const fn throughput(name: &'static str, read: fn(&RunResult) -> Option<f64>) -> Metric {
    Metric { name, unit: THROUGHPUT_UNIT, is_more_better: true, read }
}

const fn cost(
    name: &'static str,
    unit: &'static str,
    read: fn(&RunResult) -> Option<f64>,
) -> Metric {
    Metric { name, unit, is_more_better: false, read }
}

/// Bytes are of payload, so that better compression is not a loss of throughput.
pub(crate) static METRICS: [Metric; 12] = [
    throughput("produce", |result| {
        producing(result).map(|flow| flow.payload_bytes_per_second / 1e6)
    }),
    throughput("consume", |result| Some(result.consume.payload_bytes_per_second / 1e6)),
    cost("ack p50", LATENCY_UNIT, |result| {
        milliseconds(&producing(result)?.latency_us, |latency| latency.p50)
    }),
    cost("ack p99", LATENCY_UNIT, |result| {
        milliseconds(&producing(result)?.latency_us, |latency| latency.p99)
    }),
    cost("end-to-end p50", LATENCY_UNIT, |result| {
        milliseconds(&result.consume.latency_us, |latency| latency.p50)
    }),
    cost("end-to-end p99", LATENCY_UNIT, |result| {
        milliseconds(&result.consume.latency_us, |latency| latency.p99)
    }),
    cost("server CPU", "s/GB", |result| {
        per_gigabyte(&result.resources.server, producing(result).unwrap_or(&result.consume))
    }),
    cost("generator CPU", "s/GB", |result| {
        per_gigabyte(&result.resources.generator, producing(result)?)
    }),
    cost("consumer CPU", "s/GB", |result| {
        per_gigabyte(&result.resources.consumer, &result.consume)
    }),
    cost(LAG, LAG_UNIT, |result| {
        over_groups(result, |group| {
            // A lag from before the run says nothing about it. A lag below one sample cannot be seen.
            (group.lag_seconds_before <= allowed_seconds(group))
                .then(|| group.lag_seconds_max.max(group.sample_interval_seconds))
        })
    }),
    group_rate(GROUP_RATE, |result| over_groups(result, |group| Some(group.records_per_second))),
    group_rate(DRAIN, |result| over_groups(result, |group| Some(group.drain?.records_per_second))),
];

const fn group_rate(name: &'static str, read: fn(&RunResult) -> Option<f64>) -> Metric {
    Metric { name, unit: GROUP_RATE_UNIT, is_more_better: true, read }
}

/// The geometric mean, in which a change of any one watched group shows.
fn over_groups(result: &RunResult, read: fn(&WatchedGroup) -> Option<f64>) -> Option<f64> {
    let count = Some(result.watched.len() as f64).filter(|count| *count > 0.0)?;
    result.watched.iter().map(|group| Some(read(group)?.powf(1.0 / count))).product()
}

/// The producers' flow, unless they only wrote a backlog for the consumers to read.
pub(super) fn producing(result: &RunResult) -> Option<&Flow> {
    (result.consume.latency_us.kind != LatencyKind::Age).then_some(&result.produce)
}

/// Only open-loop latency is compared, because closed-loop latency just follows from the
/// throughput.
fn milliseconds(latency: &Latency, pick: fn(&Latency) -> Option<u64>) -> Option<f64> {
    pick(latency)
        .filter(|_| latency.kind == LatencyKind::OpenLoop)
        .map(|found_us| found_us as f64 / 1e3)
}

fn per_gigabyte(cpu: &Option<CpuUse>, flow: &Flow) -> Option<f64> {
    let cpu = cpu.as_ref().filter(|cpu| {
        flow.seconds >= CPU_SECONDS_MIN && cpu.busy_cores * flow.seconds >= BUSY_SECONDS_MIN
    })?;
    Some(cpu.busy_cores / flow.payload_bytes_per_second * 1e9)
}
