//! The contents of `result.json`. Keys are a contract: they may be added, never changed.

use linerate_metrics::units::duration;
use linerate_metrics::{
    Backlog, ConsumerFacts, Flow, GeneratorFacts, LatencyKind, Ledger, Probe, Verification,
};
use serde::{Deserialize, Serialize};

use super::diagnosis::Diagnosis;
use super::environment::{ClusterFacts, Hardware, ServerFacts, Versions};
use super::export::ExportFacts;
use super::fault::Fault;
use super::fleet::{Fleet, WorkerFacts};
use super::resources::Resources;
use super::series::{Search, Sweep, Trial};
use super::verdict::{Notice, Outcome, Verdict};

pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RunResult {
    pub format: u32,
    pub verdict: Verdict,
    /// The reason for the verdict, in a sentence.
    pub conclusion: String,
    pub warnings: Vec<Notice>,
    pub diagnosis: Option<Diagnosis>,
    #[serde(default)]
    pub goals: Vec<Outcome>,
    /// With `--repeat`. All else here is from one of them.
    #[serde(default)]
    pub trials: Vec<Trial>,
    /// With `--find-max`. All else here is from its last step.
    pub search: Option<Search>,
    /// With `--sweep`. All else here is from one of its points.
    pub sweep: Option<Sweep>,
    /// With `--chaos` or `--chaos-command`.
    #[serde(default)]
    pub strikes: Vec<Fault>,
    /// With `--probe`.
    pub probe: Option<Probe>,
    /// With `--worker`.
    pub worker: Option<WorkerFacts>,
    /// From `merge`.
    pub fleet: Option<Fleet>,
    pub name: String,
    /// RFC 3339, UTC. Times in seconds count from here.
    pub started_at: String,
    /// Repeats the run.
    pub command: String,
    /// What an acknowledgement promised.
    pub durability: Option<String>,
    pub scenario: serde_json::Map<String, serde_json::Value>,
    /// The names of settings that were asked for and had no effect.
    #[serde(default)]
    pub ignored_settings: Vec<String>,
    pub hardware: Hardware,
    pub versions: Versions,
    pub cluster: ClusterFacts,
    /// Only when the run started its own.
    pub server: Option<ServerFacts>,
    /// Only when it produced.
    pub generator: Option<GeneratorFacts>,
    /// Only when it consumed.
    pub consumers: Option<ConsumerFacts>,
    /// Only when its consumer exported. `consume`'s latency then ends when a record is queryable.
    pub export: Option<ExportFacts>,
    pub verify: Verification,
    /// Spent before `started_at`.
    pub connect_seconds: f64,
    /// The length of a step in each time series.
    pub interval_seconds: f64,
    pub produce: Flow,
    pub consume: Flow,
    pub resources: Resources,
    /// Of the whole run, through all the topics: those acknowledged, or else those read.
    #[serde(default)]
    pub partition_records: Vec<u64>,
    pub ledger: Option<Ledger>,
}

impl RunResult {
    /// A key of the scenario, if it has a value.
    pub fn key(&self, name: &str) -> Option<&serde_json::Value> {
        self.scenario.get(name).filter(|value| !value.is_null())
    }

    /// In each subscription, on all hosts, and with a partition to read.
    pub(crate) fn active_consumers(&self) -> u64 {
        let hosts = self.fleet.as_ref().map_or(1, |fleet| fleet.workers.len() as u64);
        let each = self.key("consumers").and_then(serde_json::Value::as_u64).unwrap_or(0);
        each.saturating_mul(hosts).min(self.cluster.partitions as u64)
    }

    /// A worker's, or else all.
    pub(crate) fn own_partitions(&self) -> usize {
        let all = self.cluster.partitions.max(self.partition_records.len());
        self.worker.as_ref().map_or(all, |worker| worker.partitions.len())
    }

    pub fn has_warning(&self, code: &str) -> bool {
        self.warnings.iter().any(|warning| warning.code == code)
    }

    /// Like [`Self::records_per_second`].
    pub fn wire_bytes_per_second(&self) -> f64 {
        self.last_flow().wire_bytes_per_second / self.subscriptions() as f64
    }

    /// With its kind, if that is not the usual.
    pub(crate) fn shown_p99(&self) -> Option<String> {
        Some(self.last_flow().latency_us.kind.qualify(&duration(self.p99_us()?)))
    }

    /// At the far end, unless it would be the age of stored records.
    pub fn p99_us(&self) -> Option<u64> {
        let latency = &self.last_flow().latency_us;
        latency.p99.filter(|_| latency.kind != LatencyKind::Age)
    }

    /// The consumers', if there were any.
    pub fn last_flow(&self) -> &Flow {
        if self.verify.passes > 0 { &self.consume } else { &self.produce }
    }

    /// What came out at the far end, for each subscription.
    pub fn records_per_second(&self) -> f64 {
        self.last_flow().records_per_second / self.subscriptions() as f64
    }

    /// What the consumers' latency is called.
    pub fn far_end(&self) -> &'static str {
        if self.export.is_some() { "queryable" } else { "end to end" }
    }

    pub fn backlog(&self) -> Option<Backlog> {
        self.consumers.as_ref()?.backlog
    }

    /// How many times each record is read.
    pub fn subscriptions(&self) -> usize {
        self.consumers.as_ref().map_or(1, |consumers| consumers.subscriptions)
    }

    /// Whether it is known what was acknowledged, without which nothing can be called lost.
    pub fn knows_acknowledged(&self) -> bool {
        self.generator.is_some() || self.verify.acknowledged > 0
    }
}
