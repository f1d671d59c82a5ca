use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Keeps unpaced producers from running so far ahead that records expire unread. Each partition
/// has its share of the lead: one that held all of it would be read too late.
pub struct HoldBack {
    /// The records that the consumers have passed, by subscription and then by place.
    consumed: Arc<[AtomicU64]>,
    /// By place.
    sent: Vec<AtomicU64>,
    lead_max: u64,
}

impl HoldBack {
    /// `lead_records_max` is for each place.
    pub fn new(consumed: Arc<[AtomicU64]>, places: usize, lead_records_max: u64) -> Self {
        let sent = (0..places).map(|_| AtomicU64::new(0)).collect();
        Self { consumed, sent, lead_max: lead_records_max.max(1) }
    }

    fn consumed(&self, place: usize) -> impl Iterator<Item = &AtomicU64> {
        self.consumed[place..].iter().step_by(self.sent.len())
    }

    /// How many more records may be sent, going by the slowest subscription.
    pub(crate) fn room(&self, place: usize) -> u64 {
        let consumed = self.consumed(place).map(|count| count.load(Ordering::Relaxed)).min();
        (consumed.unwrap_or(0) + self.lead_max)
            .saturating_sub(self.sent[place].load(Ordering::Relaxed))
    }

    pub(crate) fn add(&self, place: usize, records: u64) {
        self.sent[place].fetch_add(records, Ordering::Relaxed);
    }

    /// Stops waiting for all that has been sent so far.
    pub(crate) fn write_off(&self, place: usize) {
        let sent = self.sent[place].load(Ordering::Relaxed);
        self.consumed(place).for_each(|count| _ = count.fetch_max(sent, Ordering::Relaxed));
    }

    /// For records that no consumer may ever see.
    pub(crate) fn withdraw(&self, place: usize, records: u64) {
        self.sent[place].fetch_sub(records, Ordering::Relaxed);
    }
}
