//! What a run used of its machine.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::latency::LatencyKind;
use crate::model::{Flow, RunResult};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Resources {
    pub server: Option<CpuUse>,
    pub generator: Option<CpuUse>,
    pub consumer: Option<CpuUse>,
    pub server_peak_bytes: Option<u64>,
    /// The generator and the consumers are one process.
    pub harness_peak_bytes: u64,
    pub machine: Option<MachineUse>,
    /// The device under the run's own server.
    pub disk: Option<DiskUse>,
    pub series: Vec<Usage>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CpuUse {
    /// The core of each thread.
    pub cores: Vec<usize>,
    /// The mean over its measured window; 1 is one whole core.
    pub busy_cores: f64,
    /// For each of `cores`, the share of the window in which it was not idle, whoever had it.
    #[serde(default)]
    pub core_loads: Vec<f64>,
}

/// Means over the measured window; 1 is one whole core.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct MachineUse {
    /// All but the harness: a server on this machine, the kernel's threads, and anything else.
    pub other_cores: f64,
    /// Taken by a virtual machine's host.
    pub stolen_cores: f64,
    /// Withheld by the quota of the harness's control group.
    #[serde(default)]
    pub throttled_cores: f64,
}

/// Means over the measured window.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct DiskUse {
    /// The share of the time in which it had a request.
    pub busy: f64,
    pub read_bytes_per_second: f64,
}

/// CPU seconds since the start, and resident memory.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    pub seconds: f64,
    pub server_cpu_seconds: f64,
    pub generator_cpu_seconds: f64,
    pub consumer_cpu_seconds: f64,
    #[serde(default)]
    pub other_cpu_seconds: f64,
    #[serde(default)]
    pub stolen_seconds: f64,
    pub server_bytes: u64,
    pub harness_bytes: u64,
}

/// What a counter stood at, between its samples: pairs of a time and a value, in order.
pub(crate) fn value_at(samples: &[(f64, f64)], seconds: f64) -> f64 {
    match samples.split_at(samples.partition_point(|(time, _)| *time <= seconds)) {
        ([.., (from, before)], [(until, after), ..]) => {
            before + (seconds - from) / (until - from) * (after - before)
        }
        (before, after) => before.last().or(after.first()).map_or(0.0, |(_, value)| *value),
    }
}

/// How fast a counter rose in `flow`'s window.
pub fn mean_rate(flow: &Flow, samples: impl Iterator<Item = (f64, f64)>) -> f64 {
    let samples = Vec::from_iter(samples);
    let rise = value_at(&samples, flow.start_seconds + flow.seconds)
        - value_at(&samples, flow.start_seconds);
    if flow.seconds > 0.0 { rise.max(0.0) / flow.seconds } else { 0.0 }
}

impl CpuUse {
    /// How busy each of its cores was. Where that was not sampled, it follows from its own time
    /// and from what `other` did on the same cores.
    pub(crate) fn loads(&self, other: Option<&Self>) -> Vec<f64> {
        if !self.core_loads.is_empty() {
            return self.core_loads.clone();
        }
        let cores = BTreeSet::from_iter(&self.cores);
        let others = other.map_or(0.0, |other| {
            let sharing = other.cores.iter().filter(|core| cores.contains(core)).count();
            other.busy_cores * sharing as f64 / other.cores.len() as f64
        });
        vec![((self.busy_cores + others) / cores.len() as f64).min(1.0); cores.len()]
    }
}

impl RunResult {
    /// The generator's and the consumers'.
    pub(crate) fn client_core_loads(&self) -> [Vec<f64>; 2] {
        let (generator, consumer) =
            (self.resources.generator.as_ref(), self.resources.consumer.as_ref());
        // A backlog is read after it has been written.
        let overlap = self.consume.latency_us.kind != LatencyKind::Age;
        [(generator, consumer), (consumer, generator)].map(|(side, other)| {
            side.map_or(Vec::new(), |side| side.loads(other.filter(|_| overlap)))
        })
    }
}
