//! What a checkpoint knows of a database's rows beyond the value up to which they are settled.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RecentRows {
    /// The hashes of the exported rows that are not settled: eight little-endian bytes each, in base 64.
    pub(crate) hashes: String,
    /// The input's columns when those were hashed.
    pub(crate) columns: Vec<String>,
    /// How many settled rows the input had. The number can only fall.
    pub(crate) settled_rows: u64,
    /// How many rows have appeared among the settled ones all the same.
    pub(crate) missed_rows: u64,
    pub(crate) candidate: Option<Candidate>,
}

/// A value that is settled once the transactions that were open when it was seen have ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Candidate {
    pub(crate) value: String,
    /// Open work is waited for in stages. This is the number of the present one.
    pub(crate) stage: usize,
    /// The ids of what is still open in that stage, once they have been listed.
    pub(crate) open: Option<Vec<String>>,
}
