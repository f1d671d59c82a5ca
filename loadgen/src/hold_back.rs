use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Keeps unpaced producers from running so far ahead that records expire unread. The limit applies
/// to each partition, since one partition with the whole lead would be read too late.
pub struct HoldBack {
    /// The records that the consumers have passed, by subscription and then by slot.
    consumed: Arc<[AtomicU64]>,
    /// Records sent, by slot.
    sent: Vec<AtomicU64>,
    lead_max: u64,
}

impl HoldBack {
    /// `lead_records_max` is for each slot.
    pub fn new(consumed: Arc<[AtomicU64]>, slots: usize, lead_records_max: u64) -> Self {
        let sent = (0..slots).map(|_| AtomicU64::new(0)).collect();
        Self { consumed, sent, lead_max: lead_records_max.max(1) }
    }

    fn consumed(&self, slot: usize) -> impl Iterator<Item = &AtomicU64> {
        self.consumed[slot..].iter().step_by(self.sent.len())
    }

    /// How many more records may be sent, going by the slowest subscription.
    pub(crate) fn room(&self, slot: usize) -> u64 {
        let consumed = self.consumed(slot).map(|count| count.load(Ordering::Relaxed)).min();
        (consumed.unwrap_or(0) + self.lead_max)
            .saturating_sub(self.sent[slot].load(Ordering::Relaxed))
    }

    pub(crate) fn add(&self, slot: usize, records: u64) {
        self.sent[slot].fetch_add(records, Ordering::Relaxed);
    }

    /// Stops waiting for all that has been sent so far.
    pub(crate) fn treat_as_consumed(&self, slot: usize) {
        let sent = self.sent[slot].load(Ordering::Relaxed);
        self.consumed(slot).for_each(|count| _ = count.fetch_max(sent, Ordering::Relaxed));
    }

    /// Takes back failed records, which consumers may never see.
    pub(crate) fn subtract(&self, slot: usize, records: u64) {
        self.sent[slot].fetch_sub(records, Ordering::Relaxed);
    }
}
