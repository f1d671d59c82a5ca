//! The contents of `result.json`. Keys are a contract: they may be added, never changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ceilings::Probe;
use crate::diagnosis::Diagnosis;
use crate::goal::Outcome;
use crate::latency::{Bands, Latency, LatencyKind};
use crate::merge::{Fleet, WorkerFacts};
use crate::metric::Trial;
use crate::resources::Resources;
use crate::strike::Strike;
use crate::units::{count, megabytes, plural};
use crate::verification::{Ledger, Verification};
use crate::warning::Notice;

pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    /// Also the verdict of a result that has not been judged.
    #[default]
    Interrupted,
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Interrupted => "interrupted",
        }
    }
}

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
    pub strikes: Vec<Strike>,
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

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Search {
    /// If one was confirmed.
    pub highest_records_per_second: Option<f64>,
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Step {
    pub target_records_per_second: f64,
    pub records_per_second: f64,
    pub p99_us: Option<u64>,
    pub holds: bool,
    pub is_confirmation: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sweep {
    pub key: String,
    /// The value whose run the rest of the result describes.
    pub shown: String,
    pub points: Vec<SweepPoint>,
}

/// Rates are of what came out at the far end, for each subscription.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SweepPoint {
    pub value: String,
    pub verdict: Verdict,
    pub records_per_second: f64,
    pub payload_bytes_per_second: f64,
    /// Unless it would be the age of stored records.
    pub p99_us: Option<u64>,
    pub latency_kind: LatencyKind,
    pub bottleneck: String,
}

impl RunResult {
    /// A key of the scenario, if it has a value.
    pub fn key(&self, name: &str) -> Option<&serde_json::Value> {
        self.scenario.get(name).filter(|value| !value.is_null())
    }

    /// In each subscription, on all hosts, and with a partition to read.
    pub(crate) fn consumers_at_work(&self) -> u64 {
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
        Some(self.last_flow().latency_us.kind.qualify(&crate::units::duration(self.p99_us()?)))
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

/// One side's measured window. `series` covers the whole run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Flow {
    pub records: u64,
    pub payload_bytes: u64,
    /// Of record batches.
    pub wire_bytes: u64,
    pub seconds: f64,
    /// Records that were not acknowledged, or fetches that failed.
    pub errors: u64,
    /// Fetches, or rounds of batches that a producer sent together.
    #[serde(default)]
    pub requests: u64,
    /// Fetches that left records behind.
    #[serde(default)]
    pub full_requests: u64,
    pub records_per_second: f64,
    pub payload_bytes_per_second: f64,
    pub wire_bytes_per_second: f64,
    pub wire_per_payload: Option<f64>,
    pub start_seconds: f64,
    pub latency_us: Latency,
    pub series: Vec<Point>,
}

impl Flow {
    pub(crate) fn per_second(&self, total: u64) -> f64 {
        if self.seconds > 0.0 { total as f64 / self.seconds } else { 0.0 }
    }

    /// Works them out from the totals.
    pub(crate) fn with_rates(self) -> Self {
        Self {
            records_per_second: self.per_second(self.records),
            payload_bytes_per_second: self.per_second(self.payload_bytes),
            wire_bytes_per_second: self.per_second(self.wire_bytes),
            wire_per_payload: (self.payload_bytes > 0)
                .then(|| self.wire_bytes as f64 / self.payload_bytes as f64),
            ..self
        }
    }
}

/// What completed in the interval that starts at `seconds`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Point {
    pub seconds: f64,
    pub records: u64,
    pub payload_bytes: u64,
    pub wire_bytes: u64,
    pub errors: u64,
    pub p50_us: Option<u64>,
    pub p99_us: Option<u64>,
    pub max_us: Option<u64>,
    #[serde(default)]
    pub bands: Bands,
}

/// Counts are of records, over the whole run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct GeneratorFacts {
    pub producers: u32,
    #[serde(default)]
    pub partitions_used: usize,
    pub target_records_per_second: Option<f64>,
    pub refused: u64,
    /// Sent, with no word of whether they were stored.
    pub unknown: u64,
    /// Scheduled, and still not sent when the run ended.
    pub unsent: u64,
    /// Acknowledged only after being sent again.
    #[serde(default)]
    pub retried: u64,
    /// From when a batch that failed was made until its producer could go on.
    pub longest_stall: Option<Stall>,
    pub first_error: Option<String>,
    /// How long brokers' quotas held a producer up, on average.
    #[serde(default)]
    pub throttled_seconds: f64,
    /// How long a producer waited for the consumers on average, so that nothing would expire unread.
    pub held_back_seconds: f64,
    /// How late batches left for no reason but the generator itself.
    pub lateness_us: Latency,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Stall {
    pub start_seconds: f64,
    pub seconds: f64,
}

impl Stall {
    pub fn between(start_us: u64, end_us: u64) -> Self {
        Self { start_seconds: start_us as f64 / 1e6, seconds: (end_us - start_us) as f64 / 1e6 }
    }

    pub fn longer(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        one.into_iter().chain(other).max_by(|a, b| a.seconds.total_cmp(&b.seconds))
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ConsumerFacts {
    pub subscriptions: usize,
    pub first_error: Option<String>,
    /// The longest that brokers' quotas held up any consumer's connection, in all.
    pub throttled_seconds: f64,
    pub backlog: Option<Backlog>,
    pub parsed: Option<Parsed>,
    /// The mean over a sample of the records.
    pub parse_ns_per_record: Option<f64>,
    /// Each has one fetch in flight.
    #[serde(default)]
    pub connections: usize,
}

/// Over the whole run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ExportFacts {
    pub read: u64,
    pub written: u64,
    /// By reason.
    pub rejected: BTreeMap<String, u64>,
    pub first_rejection: Option<String>,
    /// The paths at which no record had a value.
    pub never_found: Vec<String>,
    pub commits: u64,
    pub files: u64,
    pub stored_bytes: u64,
    pub file_system: String,
}

impl std::fmt::Display for ExportFacts {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [rows, files, commits] =
            [(self.written, "row"), (self.files, "file"), (self.commits, "commit")]
                .map(|(number, noun)| plural(number, noun));
        let (rejected, stored) =
            (count(self.read.saturating_sub(self.written)), megabytes(self.stored_bytes));
        write!(
            formatter,
            "{rows}, {rejected} rejected; {stored} on {}, in {files} and {commits}",
            self.file_system
        )
    }
}

/// Counts of records, over the whole run and all passes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parsed {
    /// With every field.
    pub whole: u64,
    pub incomplete: u64,
    pub malformed: u64,
}

impl Parsed {
    pub fn plus(self, other: Self) -> Self {
        Self {
            whole: self.whole + other.whole,
            incomplete: self.incomplete + other.incomplete,
            malformed: self.malformed + other.malformed,
        }
    }
}

/// One that builds while the consumers pause, and drains while the producers carry on.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Backlog {
    pub build_seconds: f64,
    /// `None` if the producers finished first.
    pub drain_seconds: Option<f64>,
}

impl std::fmt::Display for Backlog {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "built for {:.2} s, ", self.build_seconds)?;
        match self.drain_seconds {
            Some(seconds) => write!(formatter, "drained in {seconds:.2} s"),
            None => formatter.write_str("not drained while the producers ran"),
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ClusterFacts {
    pub id: Option<String>,
    pub brokers: usize,
    /// The first, if there are several.
    pub topic: String,
    #[serde(default)]
    pub topics: Vec<String>,
    /// Over all topics.
    pub partitions: usize,
    pub replicas: usize,
    /// Of `topic`, if the cluster would tell.
    pub topic_settings: Option<BTreeMap<String, String>>,
    /// The protocol and mechanism, in Kafka's words.
    #[serde(default)]
    pub security: String,
    #[serde(default)]
    pub leader_changes: u64,
    /// Of an empty request to the first leader, before any load.
    pub round_trip_us: Option<u64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ServerFacts {
    pub direct_io: bool,
    pub file_system: String,
    pub cache_bytes: u64,
    pub batch_bytes_max: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Hardware {
    pub cpu: String,
    /// That the run was allowed to use.
    pub cores: usize,
    pub memory_bytes: u64,
    pub is_virtual: bool,
    pub huge_pages: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Versions {
    pub linerate: String,
    pub is_debug_build: bool,
    pub kernel: String,
}
