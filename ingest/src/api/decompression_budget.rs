use std::time::{Duration, Instant};

/// Decompression time allowed for each compressed byte: several times what gzip needs for logs.
const ALLOWED_PER_BYTE: Duration = Duration::from_nanos(100);
const EXCESS_MAX: Duration = Duration::from_millis(20);

/// A connection's decompression time in one turn, above 100 ns a byte. It throttles decompression
/// bombs.
#[derive(Default)]
pub(crate) struct DecompressionBudget {
    excess: Duration,
}

impl DecompressionBudget {
    pub(super) fn spend<T>(&mut self, bytes: usize, work: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let outcome = work();
        self.excess =
            (self.excess + began.elapsed()).saturating_sub(ALLOWED_PER_BYTE * bytes as u32);
        outcome
    }

    pub(crate) fn is_exceeded(&self) -> bool {
        self.excess > EXCESS_MAX
    }

    pub(crate) fn excess(&self) -> Duration {
        self.excess
    }
}
