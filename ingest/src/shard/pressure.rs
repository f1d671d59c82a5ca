//! Tracks whether a shard is short of memory or of CPU time.

use std::time::{Duration, Instant};

/// A peer that makes no progress for this long is stalled. It counts ticks and not seconds, so that
/// a pause of the server is not held against peers.
pub(super) const STALL_TICKS: u64 = 20;
/// After this many ticks in a row without memory for requests, those that have fully arrived go
/// first.
const INPUT_BLOCKED_TICKS: u64 = 3;
/// Throttled connections wait this many times as long as their excess work took.
const THROTTLE_PER_WORK: u32 = 3;

pub(super) struct Pressure {
    pub(super) input_blocked_ticks: u64,
    /// Until this tick, fetch replies are small, and are copied so that they hold no cache pages.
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
