//! What a run measures and leaves behind: meters, histograms, the result file, its verdict and
//! its report. `docs/results.md` describes the files.

mod ceilings;
mod collector;
mod compare;
mod delivery;
mod diagnosis;
mod files;
mod goal;
mod instrument;
mod judge;
mod latency;
mod latency_log;
mod merge;
mod meter;
mod metric;
mod model;
mod plan;
pub mod report;
mod resources;
mod result_file;
mod strike;
pub mod units;
mod verification;
mod warning;

pub use ceilings::{Ceilings, DiskCeilings, IngestCeiling, LinkCeilings, Note, Probe};
pub use collector::{Collector, Progress};
pub use compare::{CompareError, Comparison, Format, Judgement, unlike_keys};
pub use diagnosis::{Cause, Diagnosis, Suspect};
pub use files::{ResultError, load, save, write_whole};
pub use goal::{Goal, Outcome, Percentile};
pub use instrument::Instrument;
pub use judge::{Ending, is_memory_backed, judge};
pub use latency::{Bands, Latencies, Latency, LatencyKind};
pub use merge::{
    Fleet, FleetWorker, MergeError, Merged, Sighting, WorkerFacts, merge, merge_with_instrument,
};
pub use meter::{Meter, Side, Window};
pub use metric::Trial;
pub use model::*;
pub use plan::{Basis, Demand, Need, Plan, PlanError};
pub use resources::{CpuUse, DiskUse, MachineUse, Resources, Usage, mean_rate};
pub use result_file::ResultFile;
pub use strike::Strike;
pub use verification::{AcknowledgedRange, Example, Finding, Ledger, Verification};
pub use warning::{Notice, Warning};

pub const RESULT_FILE: &str = "result.json";
pub const REPORT_FILE: &str = "report.html";
pub const LATENCY_LOG_FILE: &str = "latency.hlog";

/// 10GbE, in bytes of record batches a second.
pub const LINE_RATE: f64 = 1.25e9;
