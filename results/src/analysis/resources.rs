//! What a run used of its machine.

use std::collections::BTreeSet;

use linerate_metrics::{Flow, LatencyKind};

use super::thresholds::{CPU_SECONDS_MIN, SATURATED};
use crate::schema::{CpuUse, Resources, RunResult};

/// Cores are contended if others had this share of their busy time. The kernel's own work for a
/// busy client is less than this.
const CONTENDED: f64 = 0.4;

/// Cores that were saturated partly by other processes or by the virtual machine's host.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ContendedCores {
    /// The share of those cores that others had. `own` is this run's share.
    pub(crate) others: f64,
    pub(crate) own: f64,
}

/// A counter's value at `seconds`, interpolated between `samples`, which are pairs of a time and a
/// value in order of time.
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
    /// How busy each of its cores was. Without samples, this is estimated from its own CPU time and
    /// that of `other` on the same cores.
    pub(crate) fn loads(&self, other: Option<&Self>) -> Vec<f64> {
        if !self.core_loads.is_empty() {
            return self.core_loads.clone();
        }
        let cores = BTreeSet::from_iter(&self.cores);
        vec![(self.busy_cores_with(other.as_slice()) / cores.len() as f64).min(1.0); cores.len()]
    }

    /// Its own CPU time, plus that of `sides` on the same cores.
    fn busy_cores_with(&self, sides: &[&Self]) -> f64 {
        let beside = sides.iter().map(|side| {
            let sharing = side.cores.iter().filter(|core| self.cores.contains(core)).count();
            side.busy_cores * sharing as f64 / side.cores.len() as f64
        });
        self.busy_cores + beside.sum::<f64>()
    }

    /// `Some` if other processes competed for its cores. The run's other `sides` do not count as
    /// competitors.
    fn taken(&self, sides: [Option<&Self>; 2]) -> Option<ContendedCores> {
        let sides = Vec::from_iter(sides.into_iter().flatten());
        let loads = self.loads(None);
        let own = self.busy_cores_with(&sides);
        let busy = loads.iter().sum::<f64>();
        let cores = loads.len() as f64;
        (loads.iter().any(|load| *load >= SATURATED) && busy - own >= CONTENDED * busy)
            .then(|| ContendedCores { others: (busy - own) / cores, own: own / cores })
    }
}

/// The generator and the consumers, each with the other if they ran at the same time.
fn client_sides(run: &RunResult) -> [Option<(&CpuUse, Option<&CpuUse>)>; 2] {
    let generator = run.resources.generator.as_ref();
    let consumer = run.resources.consumer.as_ref();
    // A backlog is read after it has been written.
    let overlap = run.consume.latency_us.kind != LatencyKind::Age;
    [(generator, consumer), (consumer, generator)]
        .map(|(side, other)| Some((side?, other.filter(|_| overlap))))
}

/// For the generator, and then for the consumers.
pub(crate) fn client_core_loads(run: &RunResult) -> [Vec<f64>; 2] {
    client_sides(run).map(|side| side.map_or(Vec::new(), |(side, other)| side.loads(other)))
}

/// For the generator, and then for the consumers.
pub(crate) fn contended_client_cores(run: &RunResult) -> [Option<ContendedCores>; 2] {
    let [generator, consumer] = client_sides(run);
    [(generator, &run.produce), (consumer, &run.consume)].map(|(side, flow)| {
        let (side, other) = side.filter(|_| flow.seconds >= CPU_SECONDS_MIN)?;
        side.taken([other, run.resources.server.as_ref()])
    })
}

pub(crate) fn contended_server_cores(run: &RunResult) -> Option<ContendedCores> {
    let Resources { server, generator, consumer, .. } = &run.resources;
    let is_writing = run.consume.latency_us.kind != LatencyKind::Age;
    server.as_ref()?.taken([generator.as_ref().filter(|_| is_writing), consumer.as_ref()])
}

/// What to do about clients that added to the latency.
pub(crate) fn advice_for_clients(run: &RunResult) -> &'static str {
    let is_full = client_core_loads(run).iter().flatten().any(|load| *load >= SATURATED);
    match contended_client_cores(run) {
        [None, None] if is_full => "Give them more --client-cores, or lower --rate.",
        [None, None] => {
            "Their cores had time to spare on average, so look for bursts of load, or a machine that pauses them."
        }
        _ => "Run them on cores that nothing else uses.",
    }
}

/// The probe's figure for writes as durable as the run's.
pub(crate) fn disk_write_ceiling(run: &RunResult) -> Option<f64> {
    let disk = run.probe.as_ref()?.disk.as_ref()?;
    let is_synced = run.settings().waits_for_all_acks?;
    Some(if is_synced { disk.synced_write_bytes_per_second } else { disk.write_bytes_per_second })
}
