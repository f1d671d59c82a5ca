//! The figures by which trials are compared.

use std::collections::BTreeMap;

use crate::latency::{Latency, LatencyKind};
use crate::model::{Flow, RunResult};
use crate::resources::{CPU_SECONDS_MIN, CpuUse};

/// One trial's value of each metric that it has, by name.
pub type Trial = BTreeMap<String, f64>;

pub struct Metric {
    pub name: &'static str,
    pub unit: &'static str,
    pub is_more_better: bool,
    read: fn(&RunResult) -> Option<f64>,
}

impl Metric {
    pub(crate) fn of(&self, result: &RunResult) -> Option<f64> {
        (self.read)(result).filter(|value| value.is_normal())
    }
}

pub(crate) fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut sorted = Vec::from_iter(values);
    sorted.sort_by(f64::total_cmp);
    Some(sorted.get(sorted.len() / 2)?.midpoint(sorted[(sorted.len() - 1) / 2]))
}

const fn throughput(name: &'static str, read: fn(&RunResult) -> Option<f64>) -> Metric {
    Metric { name, unit: "MB/s", is_more_better: true, read }
}

const fn cost(
    name: &'static str,
    unit: &'static str,
    read: fn(&RunResult) -> Option<f64>,
) -> Metric {
    Metric { name, unit, is_more_better: false, read }
}

/// Bytes are of payload, so that better compression is not a loss of throughput.
pub(crate) static METRICS: [Metric; 9] = [
    throughput("produce", |result| {
        producing(result).map(|flow| flow.payload_bytes_per_second / 1e6)
    }),
    throughput("consume", |result| Some(result.consume.payload_bytes_per_second / 1e6)),
    cost("ack p50", "ms", |result| {
        milliseconds(&producing(result)?.latency_us, |latency| latency.p50)
    }),
    cost("ack p99", "ms", |result| {
        milliseconds(&producing(result)?.latency_us, |latency| latency.p99)
    }),
    cost("end-to-end p50", "ms", |result| {
        milliseconds(&result.consume.latency_us, |latency| latency.p50)
    }),
    cost("end-to-end p99", "ms", |result| {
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
];

/// Unless it only prepared what was then read.
fn producing(result: &RunResult) -> Option<&Flow> {
    (result.consume.latency_us.kind != LatencyKind::Age).then_some(&result.produce)
}

/// A closed loop's latency only mirrors its throughput.
fn milliseconds(latency: &Latency, pick: fn(&Latency) -> Option<u64>) -> Option<f64> {
    pick(latency)
        .filter(|_| latency.kind == LatencyKind::OpenLoop)
        .map(|found_us| found_us as f64 / 1e3)
}

fn per_gigabyte(cpu: &Option<CpuUse>, flow: &Flow) -> Option<f64> {
    let cpu = cpu.as_ref().filter(|_| flow.seconds >= CPU_SECONDS_MIN)?;
    Some(cpu.busy_cores / flow.payload_bytes_per_second * 1e9)
}

impl RunResult {
    /// Those that `--repeat` kept, or this run as the only one.
    pub fn all_trials(&self) -> Vec<Trial> {
        let value = |metric: &Metric| Some((metric.name.to_owned(), metric.of(self)?));
        if self.trials.is_empty() {
            vec![METRICS.iter().filter_map(value).collect()]
        } else {
            self.trials.clone()
        }
    }

    /// One result for several runs of one scenario: the first that did not pass, or else the one
    /// with the median throughput, with the trials of all. Also returns which that was.
    pub fn of_trials(mut runs: Vec<Self>) -> (usize, Self) {
        let throughput = |index: &usize| {
            producing(&runs[*index]).unwrap_or(&runs[*index].consume).payload_bytes_per_second
        };
        let mut order = Vec::from_iter(0..runs.len());
        order.sort_by(|a, b| throughput(a).total_cmp(&throughput(b)));
        let chosen = runs
            .iter()
            .position(|run| run.verdict != crate::Verdict::Pass)
            .unwrap_or(order[order.len() / 2]);
        let trials = runs.iter().flat_map(Self::all_trials).collect();
        (chosen, Self { trials, ..runs.swap_remove(chosen) })
    }
}
