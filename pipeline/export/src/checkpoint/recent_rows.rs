//! What a checkpoint knows of a database's rows beyond the value up to which they are settled.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RecentRows {
    /// The hashes of the exported rows that are not settled: eight little-endian bytes each, in base 64.
    pub(crate) hashes: String,
    /// The input's columns that were hashed.
    pub(crate) columns: Vec<String>,
    /// How many settled rows the input had. The number can only fall.
    pub(crate) settled_rows: u64,
    /// How many rows have appeared among the settled ones all the same.
    pub(crate) missed_rows: u64,
    /// The mark has been in the future, so changes below it may have been missed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) had_future_mark: bool,
    pub(crate) candidate: Option<Candidate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) witness: Option<Witness>,
}

/// One settled row. If another has its value later, the input has begun again or has changed
/// below the mark, though the number of settled rows may not show it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Witness {
    /// No other row had it.
    pub(crate) value: String,
    /// Of the names and types of the columns that were read.
    pub(crate) columns_hash: u64,
    pub(crate) row_hash: u64,
}

impl RecentRows {
    pub(crate) fn hashes(&self) -> Vec<u64> {
        let bytes = BASE64_STANDARD.decode(&self.hashes).unwrap_or_default();
        bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
    }

    pub(crate) fn encode(hashes: impl Iterator<Item = u64>) -> String {
        BASE64_STANDARD.encode(Vec::from_iter(hashes.flat_map(u64::to_le_bytes)))
    }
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
