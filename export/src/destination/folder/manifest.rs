//! The list of one commit's files. Its keys are a contract: they may be added, but never changed.

use serde::{Deserialize, Serialize};

use crate::checkpoint::FORMAT;
use crate::counters::Counters;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    format: u32,
    pub(super) commit: u64,
    committed_at: String,
    counters: Counters,
    pub(super) files: Vec<NewFile>,
    pub(super) rejected: Option<NewFile>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct NewFile {
    /// Relative to the table's folder.
    pub(super) path: String,
    pub(super) records: u64,
    pub(super) bytes: u64,
}

impl Manifest {
    pub(super) fn new(
        commit: u64,
        counters: Counters,
        files: Vec<NewFile>,
        rejected: Option<NewFile>,
    ) -> Self {
        let committed_at = format!("{:.3}", jiff::Timestamp::now());
        Self { format: FORMAT, commit, committed_at, counters, files, rejected }
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.iter().chain(&self.rejected).map(|file| file.path.as_str())
    }
}
