//! What to read, and where it ends. Both go by the route's slots.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use linerate_client::{Isolation, Share};
use linerate_results::{AcknowledgedRange, Ledger};

use crate::fields::FieldPath;
use crate::parser::Parse;

pub struct Plan {
    /// Those that this host reads.
    pub places: Range<usize>,
    /// Each reads them all.
    pub subscriptions: usize,
    /// In each subscription. They take equal ranges of the slots.
    pub consumers: usize,
    /// For each partition in each fetch.
    pub fetch_bytes: i32,
    pub isolation: Isolation,
    /// How each record is parsed, and for which fields.
    pub parse: Option<(Parse, Vec<FieldPath>)>,
    pub starts: Vec<i64>,
    pub before: Before,
    /// By topic.
    pub is_compacted: Vec<bool>,
    /// If set, the only run whose records are checked.
    pub run: Option<u32>,
    /// Until then, each pass is followed by another.
    pub repeat_until_us: Option<u64>,
    /// How long a consumer that knows of more records goes without getting any.
    pub patience: Duration,
}

/// What lies before the starting offsets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Before {
    /// None of the records that are to be checked.
    Nothing,
    Expired,
    /// The user chose to start later.
    LeftOut,
}

impl Plan {
    pub(crate) fn share(&self, consumer: usize) -> Range<usize> {
        Share { index: consumer, count: self.consumers }.of(self.places.clone())
    }
}

/// Where reading ends, and what must have been read by then.
pub struct Goal {
    /// If the cluster could be asked.
    ends: Option<Vec<i64>>,
    /// By topic and partition.
    pub(crate) acknowledged: Option<BTreeMap<(usize, i32), Vec<AcknowledgedRange>>>,
}

impl Goal {
    pub fn new(ends: Option<Vec<i64>>, ledger: Option<&Ledger>) -> Self {
        let by_partition = |ledger: &Ledger| {
            let mut ranges = BTreeMap::<_, Vec<_>>::new();
            for range in &ledger.ranges {
                ranges
                    .entry((range.topic as usize, range.partition as i32))
                    .or_default()
                    .push(*range);
            }
            ranges
        };
        Self { ends, acknowledged: ledger.map(by_partition) }
    }

    pub(crate) fn end_of(&self, slot: usize) -> Option<i64> {
        self.ends.as_ref().map(|ends| ends[slot])
    }

    pub(crate) fn acknowledged_in(&self, partition: (usize, i32)) -> Option<&[AcknowledgedRange]> {
        Some(self.acknowledged.as_ref()?.get(&partition).map_or(&[], Vec::as_slice))
    }
}
