//! What a result holds when it stands for several runs: trials, a search or a sweep.

use std::collections::BTreeMap;

use linerate_metrics::LatencyKind;
use serde::{Deserialize, Serialize};

use super::verdict::Verdict;

/// One trial's value of each metric that it has, by name.
pub type Trial = BTreeMap<String, f64>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Search {
    /// `None` if no rate was confirmed.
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

/// One run of a sweep. Rates are those of [`RunResult::last_flow`](crate::RunResult::last_flow),
/// for each subscription.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SweepPoint {
    pub value: String,
    pub verdict: Verdict,
    pub records_per_second: f64,
    pub payload_bytes_per_second: f64,
    /// `None` if the run read stored records, whose age is not a latency.
    pub p99_us: Option<u64>,
    pub latency_kind: LatencyKind,
    pub bottleneck: String,
}
