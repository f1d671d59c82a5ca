//! What a run used of its machine.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::latency::LatencyKind;
use crate::model::{Flow, RunResult};

pub(crate) const SATURATED: f64 = 0.9;
/// CPU time comes in ticks of 10 ms, which says little about a shorter window.
pub(crate) const CPU_SECONDS_MIN: f64 = 0.5;
/// Of a full core. The kernel's own work for a busy side comes to less.
const TAKEN: f64 = 0.4;

/// A side's cores, where they were full for the sake of other processes or the host.
#[derive(Debug, Clone, Copy)]
pub(crate) struct TakenCores {
    /// Both are shares of those cores.
    pub(crate) others: f64,
    pub(crate) own: f64,
}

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
        vec![(self.busy_cores_with(other.as_slice()) / cores.len() as f64).min(1.0); cores.len()]
    }

    /// Its own time, and what `sides` did on the same cores.
    fn busy_cores_with(&self, sides: &[&Self]) -> f64 {
        let beside = sides.iter().map(|side| {
            let sharing = side.cores.iter().filter(|core| self.cores.contains(core)).count();
            side.busy_cores * sharing as f64 / side.cores.len() as f64
        });
        self.busy_cores + beside.sum::<f64>()
    }

    /// What the run's other `sides` did on the same cores was not taken from it.
    fn taken(&self, sides: [Option<&Self>; 2]) -> Option<TakenCores> {
        let sides = Vec::from_iter(sides.into_iter().flatten());
        let (loads, own) = (self.loads(None), self.busy_cores_with(&sides));
        let (busy, cores) = (loads.iter().sum::<f64>(), loads.len() as f64);
        (loads.iter().any(|load| *load >= SATURATED) && busy - own >= TAKEN * busy)
            .then(|| TakenCores { others: (busy - own) / cores, own: own / cores })
    }
}

impl RunResult {
    /// The generator and the consumers, each with the other if they ran at the same time.
    fn client_sides(&self) -> [Option<(&CpuUse, Option<&CpuUse>)>; 2] {
        let (generator, consumer) =
            (self.resources.generator.as_ref(), self.resources.consumer.as_ref());
        // A backlog is read after it has been written.
        let overlap = self.consume.latency_us.kind != LatencyKind::Age;
        [(generator, consumer), (consumer, generator)]
            .map(|(side, other)| Some((side?, other.filter(|_| overlap))))
    }

    /// The generator's and the consumers'.
    pub(crate) fn client_core_loads(&self) -> [Vec<f64>; 2] {
        self.client_sides().map(|side| side.map_or(Vec::new(), |(side, other)| side.loads(other)))
    }

    /// The generator's and the consumers'.
    pub(crate) fn taken_client_cores(&self) -> [Option<TakenCores>; 2] {
        let [generator, consumer] = self.client_sides();
        [(generator, &self.produce), (consumer, &self.consume)].map(|(side, flow)| {
            let (side, other) = side.filter(|_| flow.seconds >= CPU_SECONDS_MIN)?;
            side.taken([other, self.resources.server.as_ref()])
        })
    }

    pub(crate) fn taken_server_cores(&self) -> Option<TakenCores> {
        let Resources { server, generator, consumer, .. } = &self.resources;
        let is_writing = self.consume.latency_us.kind != LatencyKind::Age;
        server.as_ref()?.taken([generator.as_ref().filter(|_| is_writing), consumer.as_ref()])
    }

    /// For clients that added to the latency.
    pub(crate) fn advice_for_clients(&self) -> &'static str {
        let is_full = self.client_core_loads().iter().flatten().any(|load| *load >= SATURATED);
        match self.taken_client_cores() {
            [None, None] if is_full => "Give them more --client-cores, or lower --rate.",
            [None, None] => {
                "Their cores had time to spare on average, so look for bursts of load, or a machine that pauses them."
            }
            _ => "Run them on cores that nothing else uses.",
        }
    }
}
