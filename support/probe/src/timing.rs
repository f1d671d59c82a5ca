//! Times repeated calls, for latency percentiles.

use std::time::{Duration, Instant};

/// Calls `work` again and again for `length`. Gives the time of each call, shortest first.
pub(crate) fn time_calls(
    length: Duration,
    mut work: impl FnMut() -> std::io::Result<()>,
) -> std::io::Result<Vec<u64>> {
    pub(crate) const CALLS_MAX: usize = 10_000;
    let end = Instant::now() + length;
    let mut times_us = Vec::new();
    while times_us.is_empty() || (Instant::now() < end && times_us.len() < CALLS_MAX) {
        let began = Instant::now();
        work()?;
        times_us.push(began.elapsed().as_micros() as u64);
    }
    times_us.sort_unstable();
    Ok(times_us)
}
