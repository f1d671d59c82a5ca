//! Counts the bytes in each fifth of a measurement, to show how steady its rate was.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use linerate_metrics::RateSpread;

const COUNT: usize = 5;

pub(crate) struct Slices {
    start: Instant,
    each: Duration,
    bytes: [AtomicU64; COUNT],
}

impl Slices {
    pub(crate) fn new(start: Instant, length: Duration) -> Self {
        Self { start, each: length / COUNT as u32, bytes: Default::default() }
    }

    /// Bytes that are moved after the end are in no slice.
    pub(crate) fn add(&self, bytes: usize) {
        let slice = self.bytes.get(self.start.elapsed().div_duration_f64(self.each) as usize);
        slice.inspect(|slice| _ = slice.fetch_add(bytes as u64, Ordering::Relaxed));
    }

    pub(crate) fn spread(&self) -> RateSpread {
        let rates = self
            .bytes
            .iter()
            .map(|bytes| bytes.load(Ordering::Relaxed) as f64 / self.each.as_secs_f64());
        RateSpread {
            lowest: rates.clone().fold(f64::INFINITY, f64::min),
            highest: rates.fold(0.0, f64::max),
        }
    }
}
