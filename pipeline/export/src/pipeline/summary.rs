//! What one run of an export has done.

use std::fmt;

use crate::counters::Counters;

/// What one run has committed.
#[derive(Debug, Clone, Default)]
pub struct Summary {
    pub counters: Counters,
    pub commits: u64,
    pub files: u64,
    pub stored_bytes: u64,
    /// The size of the records that were read, whether committed or not.
    pub record_bytes: u64,
    pub first_rejection: Option<FirstRejection>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FirstRejection {
    /// Like `app.log:7` or `partition 0, offset 7`.
    pub place: String,
    /// It may quote the record.
    pub detail: String,
}

impl fmt::Display for FirstRejection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.place, self.detail)
    }
}
