//! What one run of an export has done.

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
    /// The origin of the first rejected record, and the reason.
    pub first_rejection: Option<String>,
}
