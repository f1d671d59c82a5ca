//! What a run measures and leaves behind: meters, histograms, the result file, its verdict and
//! its report. `docs/results.md` describes the files.

mod collector;
mod compare;
mod files;
mod goal;
mod judge;
mod latency;
mod meter;
mod metric;
mod model;
mod plan;
mod report;
pub mod units;
mod verification;
mod warning;

pub use collector::{Collector, Progress};
pub use compare::{CompareError, Comparison, Format, Judgement, unlike_keys};
pub use files::{ResultError, load, save};
pub use goal::{Goal, Outcome, Percentile};
pub use judge::{Ending, is_memory_backed, judge};
pub use latency::{Latencies, Latency, LatencyKind};
pub use meter::{Meter, Side, Window};
pub use metric::Trial;
pub use model::*;
pub use plan::{Basis, Demand, Need, Plan, PlanError};
pub use verification::{AcknowledgedRange, Example, Finding, Ledger, Verification};
pub use warning::{Notice, Warning};

pub const RESULT_FILE: &str = "result.json";
pub const REPORT_FILE: &str = "report.html";
pub const LATENCY_LOG_FILE: &str = "latency.hlog";

/// 10GbE, in bytes of record batches a second.
pub const LINE_RATE: f64 = 1.25e9;
