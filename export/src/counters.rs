//! What became of every record.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    /// Always those written plus those rejected.
    pub read: u64,
    pub written: u64,
    /// By reason.
    pub rejected: BTreeMap<String, u64>,
    /// By field: values that were not of its type, and became null.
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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reason {
    Malformed,
    BadDate,
    Empty,
    NotUtf8,
    TooLarge,
    TooDeep,
    LongPartitionValue,
    Corrupt,
}

impl Reason {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::BadDate => "bad_date",
            Self::Empty => "empty",
            Self::NotUtf8 => "not_utf8",
            Self::TooLarge => "too_large",
            Self::TooDeep => "too_deep",
            Self::LongPartitionValue => "long_partition_value",
            Self::Corrupt => "corrupt",
        }
    }

    #[cold]
    pub(crate) fn because(self, detail: impl ToString) -> Rejection {
        Rejection { reason: self, detail: detail.to_string() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Rejection {
    pub(crate) reason: Reason,
    pub(crate) detail: String,
}
