//! The input of the pages that show several runs.

use crate::schema::{NamedResult, RunResult};

/// A run, and what a page calls it.
pub type Labelled = (String, RunResult);

pub(super) fn named(runs: &[Labelled]) -> Vec<NamedResult> {
    runs.iter().map(|(label, run)| NamedResult::of_run(label, run)).collect()
}
