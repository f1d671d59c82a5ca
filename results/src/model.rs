//! The contents of `result.json`. Keys are a contract: they may be added, never changed.

use serde::{Deserialize, Serialize};

use crate::latency::Latency;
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
    pub name: String,
    /// RFC 3339, UTC. Times in seconds count from here.
    pub started_at: String,
    /// Repeats the run.
    pub command: String,
    /// What an acknowledgement promised.
    pub durability: Option<String>,
    pub scenario: serde_json::Map<String, serde_json::Value>,
    pub hardware: Hardware,
    pub versions: Versions,
    pub cluster: ClusterFacts,
    /// Only when the run started its own.
    pub server: Option<ServerFacts>,
    /// Only when it produced.
    pub generator: Option<GeneratorFacts>,
    pub verify: Verification,
    /// Spent before `started_at`.
    pub connect_seconds: f64,
    /// The length of a step in each time series.
    pub interval_seconds: f64,
    pub produce: Flow,
    pub consume: Flow,
    pub resources: Resources,
    pub ledger: Option<Ledger>,
}

impl RunResult {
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
    pub records_per_second: f64,
    pub payload_bytes_per_second: f64,
    pub wire_bytes_per_second: f64,
    pub wire_per_payload: Option<f64>,
    pub start_seconds: f64,
    pub latency_us: Latency,
    pub series: Vec<Point>,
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
}

/// Counts are of records, over the whole run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct GeneratorFacts {
    pub producers: u32,
    pub target_records_per_second: Option<f64>,
    pub refused: u64,
    /// Sent, with no word of whether they were stored.
    pub unknown: u64,
    /// Scheduled, and still not sent when the run ended.
    pub unsent: u64,
    pub first_error: Option<String>,
    /// How long a producer waited for the consumers on average, so that nothing would expire unread.
    pub held_back_seconds: f64,
    /// How late batches left for no reason but the generator itself.
    pub lateness_us: Latency,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ClusterFacts {
    pub id: Option<String>,
    pub brokers: usize,
    pub topic: String,
    pub partitions: usize,
    pub replicas: usize,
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

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Resources {
    pub server: Option<CpuUse>,
    pub generator: Option<CpuUse>,
    pub consumer: Option<CpuUse>,
    pub server_peak_bytes: Option<u64>,
    /// The generator and the consumers are one process.
    pub harness_peak_bytes: u64,
    pub series: Vec<Usage>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CpuUse {
    /// The core of each thread.
    pub cores: Vec<usize>,
    /// The mean over its measured window; 1 is one whole core.
    pub busy_cores: f64,
}

/// CPU seconds since the start, and resident memory.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    pub seconds: f64,
    pub server_cpu_seconds: f64,
    pub generator_cpu_seconds: f64,
    pub consumer_cpu_seconds: f64,
    pub server_bytes: u64,
    pub harness_bytes: u64,
}

impl CpuUse {
    /// Interpolates `cpu_seconds` at the two ends of `flow`'s window.
    pub fn during(
        flow: &Flow,
        cores: Vec<usize>,
        series: &[Usage],
        cpu_seconds: fn(&Usage) -> f64,
    ) -> Self {
        let at = |seconds: f64| match series
            .split_at(series.partition_point(|usage| usage.seconds <= seconds))
        {
            ([.., before], [after, ..]) => {
                let share = (seconds - before.seconds) / (after.seconds - before.seconds);
                cpu_seconds(before) + share * (cpu_seconds(after) - cpu_seconds(before))
            }
            (before, _) => before.last().map_or(0.0, cpu_seconds),
        };
        let used = at(flow.start_seconds + flow.seconds) - at(flow.start_seconds);
        Self { cores, busy_cores: if flow.seconds > 0.0 { used / flow.seconds } else { 0.0 } }
    }
}
