//! Tracks whether a shard is short of memory or of CPU time.

use std::time::{Duration, Instant};

/// Ticks and not seconds, so that a pause of the server is no peer's fault.
pub(super) const STALL_TICKS: u64 = 20;
/// After so many ticks on end without room for requests, those that have arrived whole go first.
const INPUT_BLOCKED_TICKS: u64 = 3;
/// Costly connections together rest this many times as long as they worked.
const THROTTLE_PER_WORK: u32 = 3;

pub(super) struct Pressure {
    pub(super) input_blocked_ticks: u64,
    /// Until then, fetches get little and hold no pages.
    pub(super) low_memory_until_tick: u64,
    throttled_until: Instant,
}

impl Pressure {
    pub(super) fn new() -> Self {
        Self { input_blocked_ticks: 0, low_memory_until_tick: 0, throttled_until: Instant::now() }
    }

    pub(super) fn is_input_blocked(&self) -> bool {
        self.input_blocked_ticks >= INPUT_BLOCKED_TICKS
    }

    pub(super) fn is_low_memory(&self, tick: u64) -> bool {
        tick < self.low_memory_until_tick
    }

    pub(super) fn throttled_until(&self) -> Instant {
        self.throttled_until
    }

    pub(super) fn throttle_after(&mut self, work: Duration) {
        self.throttled_until = Instant::now() + work * THROTTLE_PER_WORK;
    }
}
