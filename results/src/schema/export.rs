//! What a run's export wrote.

use std::collections::BTreeMap;

use linerate_metrics::units::{count, megabytes, plural};
use serde::{Deserialize, Serialize};

/// Counts over the whole run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ExportFacts {
    pub read: u64,
    pub written: u64,
    /// Rejected records, by reason.
    pub rejected: BTreeMap<String, u64>,
    /// The partition and offset of the first rejected record, without any of its text.
    pub first_rejection: Option<String>,
    /// The paths at which no record had a value.
    pub never_found: Vec<String>,
    pub commits: u64,
    pub files: u64,
    pub stored_bytes: u64,
    /// The table's file system, or the kind of its store or database.
    pub file_system: String,
}

impl std::fmt::Display for ExportFacts {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [rows, files, commits] =
            [(self.written, "row"), (self.files, "file"), (self.commits, "commit")]
                .map(|(number, noun)| plural(number, noun));
        let rejected = count(self.read.saturating_sub(self.written));
        let stored = megabytes(self.stored_bytes);
        let place = &self.file_system;
        match self.files {
            0 => write!(formatter, "{rows}, {rejected} rejected; on {place}, in {commits}"),
            _ => write!(
                formatter,
                "{rows}, {rejected} rejected; {stored} on {place}, in {files} and {commits}"
            ),
        }
    }
}
