use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Keeps unpaced producers from running so far ahead that records expire unread. Each partition
/// has its share of the lead: one that held all of it would be read too late.
pub struct HoldBack {
    /// By partition: the records that the consumers have passed, and those that were sent.
    consumed: Arc<[AtomicU64]>,
    sent: Vec<AtomicU64>,
    lead_max: u64,
}

impl HoldBack {
    /// `lead_records_max` is for all the partitions that `producers` use.
    pub fn new(consumed: Arc<[AtomicU64]>, producers: u32, lead_records_max: u64) -> Self {
        let used = u64::from(producers).min(consumed.len() as u64);
        let sent = consumed.iter().map(|_| AtomicU64::new(0)).collect();
        Self { consumed, sent, lead_max: (lead_records_max / used).max(1) }
    }

    /// How many more records may be sent.
    pub(crate) fn room(&self, partition: usize) -> u64 {
        let [consumed, sent] = [&self.consumed[partition], &self.sent[partition]]
            .map(|count| count.load(Ordering::Relaxed));
        (consumed + self.lead_max).saturating_sub(sent)
    }

    pub(crate) fn add(&self, partition: usize, records: u64) {
        self.sent[partition].fetch_add(records, Ordering::Relaxed);
    }

    /// Stops waiting for all that has been sent so far.
    pub(crate) fn write_off(&self, partition: usize) {
        self.consumed[partition]
            .fetch_max(self.sent[partition].load(Ordering::Relaxed), Ordering::Relaxed);
    }

    /// For records that no consumer may ever see.
    pub(crate) fn withdraw(&self, partition: usize, records: u64) {
        self.sent[partition].fetch_sub(records, Ordering::Relaxed);
    }
}
