use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Keeps unpaced producers from running so far ahead that records expire unread.
pub struct HoldBack {
    /// Records that the consumers have passed.
    consumed: Arc<AtomicU64>,
    sent: AtomicU64,
    lead_max: u64,
}

impl HoldBack {
    pub fn new(consumed: Arc<AtomicU64>, lead_records_max: u64) -> Self {
        Self { consumed, sent: AtomicU64::new(0), lead_max: lead_records_max.max(1) }
    }

    /// How many more records may be sent.
    pub(crate) fn room(&self) -> u64 {
        (self.consumed.load(Ordering::Relaxed) + self.lead_max)
            .saturating_sub(self.sent.load(Ordering::Relaxed))
    }

    pub(crate) fn add(&self, records: u64) {
        self.sent.fetch_add(records, Ordering::Relaxed);
    }

    /// For records that no consumer may ever see.
    pub(crate) fn withdraw(&self, records: u64) {
        self.sent.fetch_sub(records, Ordering::Relaxed);
    }
}
