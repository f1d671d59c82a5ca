//! Times a sample of calls that are too short and too many to time each.

use std::time::{Duration, Instant};

/// A prime, so that it does not fall in step with batches.
const ONE_IN: u32 = 61;
/// A call that takes this much more than `NS_PER_BYTE_MAX` a byte was pre-empted, and is left out.
const PREEMPTED: Duration = Duration::from_micros(50);
const NS_PER_BYTE_MAX: u64 = 50;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Stopwatch {
    calls: u32,
    samples: u64,
    total: Duration,
}

impl Stopwatch {
    #[inline]
    pub(crate) fn time<T>(&mut self, bytes: usize, work: impl FnOnce() -> T) -> T {
        self.calls += 1;
        let began = (self.calls == ONE_IN).then(|| [Instant::now(), Instant::now()]);
        let outcome = work();
        if let Some([before, began]) = began {
            let taken = began.elapsed();
            let reading_the_clock = began - before;
            if taken.max(reading_the_clock)
                < PREEMPTED + Duration::from_nanos(bytes as u64 * NS_PER_BYTE_MAX)
            {
                self.samples += 1;
                self.total += taken.saturating_sub(reading_the_clock);
            }
            self.calls = 0;
        }
        outcome
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self { samples: self.samples + other.samples, total: self.total + other.total, ..self }
    }

    pub(crate) fn mean_ns(self) -> Option<f64> {
        (self.samples > 0).then(|| self.total.as_nanos() as f64 / self.samples as f64)
    }
}
