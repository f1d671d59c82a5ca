//! The list of one commit's files. Its keys are a contract: they may be added, but never changed.

use serde::{Deserialize, Serialize};

use crate::checkpoint::FORMAT;
use crate::counters::Counters;
use crate::destination::interface::Stored;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    format: u32,
    pub(crate) commit: u64,
    committed_at: String,
    counters: Counters,
    pub(crate) files: Vec<NewFile>,
    pub(crate) rejected: Option<NewFile>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct NewFile {
    /// Relative to the table's folder.
    pub(crate) path: String,
    pub(crate) records: u64,
    pub(crate) bytes: u64,
}

impl Manifest {
    /// Checks the files against what was counted.
    pub(crate) fn new(
        commit: u64,
        counters: Counters,
        mut files: Vec<NewFile>,
        rejected: Option<NewFile>,
    ) -> Self {
        let [written, refused] = [&files[..], rejected.as_slice()]
            .map(|files| files.iter().map(|file| file.records).sum::<u64>());
        assert_eq!(
            (written + refused, written, refused),
            (counters.read, counters.written, counters.rejected_in_all()),
            "every record that was read is in one file"
        );
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        let committed_at = format!("{:.3}", jiff::Timestamp::now());
        Self { format: FORMAT, commit, committed_at, counters, files, rejected }
    }

    pub(crate) fn stored(&self) -> Stored {
        Stored {
            files: self.files.len() as u64,
            bytes: self.files.iter().map(|file| file.bytes).sum(),
        }
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.iter().chain(&self.rejected).map(|file| file.path.as_str())
    }
}
