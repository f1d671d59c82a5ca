//! What the consumers' verification has found so far, for those who cannot wait for the end.

use std::sync::atomic::{AtomicU64, Ordering};

use linerate_metrics::Verification;

#[derive(Default)]
pub struct VerifiedCounts([AtomicU64; 5]);

impl VerifiedCounts {
    #[inline]
    pub(crate) fn add_since(&self, before: [u64; 5], now: [u64; 5]) {
        for ((count, before), now) in self.0.iter().zip(before).zip(now) {
            if now > before {
                count.fetch_add(now - before, Ordering::Relaxed);
            }
        }
    }

    /// It has no lost records, which are known only at the end.
    pub fn so_far(&self) -> Verification {
        let [received, duplicated, reordered, corrupt, expired] =
            self.0.each_ref().map(|count| count.load(Ordering::Relaxed));
        Verification {
            received,
            duplicated,
            reordered,
            corrupt,
            expired,
            passes: 1,
            ..Verification::default()
        }
    }
}
