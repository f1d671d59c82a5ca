//! What follows from results: verdicts, diagnoses, comparisons, merges and plans. No I/O.

pub(crate) mod compare;
mod curve;
mod deciding_errors;
pub(crate) mod diagnosis;
pub(crate) mod faults;
pub(crate) mod goal;
pub(crate) mod groups;
mod instrument;
pub(crate) mod judge;
pub(crate) mod merge;
mod methods;
pub(crate) mod metric;
pub(crate) mod percentile;
pub(crate) mod plan;
pub(crate) mod resources;
mod settings;
pub(crate) mod step_changes;
mod thresholds;
pub(crate) mod trials;
pub(crate) mod warning;
pub(crate) mod workload;
