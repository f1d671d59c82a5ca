//! Counts of the records that were read, written and rejected.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    /// Always `written` plus all of `rejected`.
    pub read: u64,
    pub written: u64,
    /// Rejected records, by reason.
    pub rejected: BTreeMap<String, u64>,
    /// Values that became null because they did not have their field's type, by field name.
    pub mistyped: BTreeMap<String, u64>,
    /// Offsets that retention removed before they were read.
    pub expired: u64,
}

impl Counters {
    pub fn rejected_in_all(&self) -> u64 {
        self.rejected.values().sum()
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.read += other.read;
        self.written += other.written;
        self.expired += other.expired;
        for (ours, theirs) in
            [(&mut self.rejected, &other.rejected), (&mut self.mistyped, &other.mistyped)]
        {
            theirs.iter().for_each(|(name, count)| *ours.entry(name.clone()).or_default() += count);
        }
    }
}
