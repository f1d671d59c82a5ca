//! Tracks whether a shard is short of memory or of CPU time.

use std::time::{Duration, Instant};

/// Ticks and not seconds, so that a pause of the server is no peer's fault.
pub(super) const STALL_TICKS: u64 = 20;
/// After so many ticks on end without room for requests, those that have arrived whole go first.
const JAM_TICKS: u64 = 3;
/// Costly connections together rest this many times as long as they worked.
const REST_PER_WORK: u32 = 3;

pub(super) struct Pressure {
    pub(super) jammed_ticks: u64,
    /// Until then, fetches get little and hold no pages.
    pub(super) frugal_until_tick: u64,
    rested: Instant,
}

impl Pressure {
    pub(super) fn new() -> Self {
        Self { jammed_ticks: 0, frugal_until_tick: 0, rested: Instant::now() }
    }

    pub(super) fn is_jammed(&self) -> bool {
        self.jammed_ticks >= JAM_TICKS
    }

    pub(super) fn is_frugal(&self, tick: u64) -> bool {
        tick < self.frugal_until_tick
    }

    pub(super) fn rested(&self) -> Instant {
        self.rested
    }

    pub(super) fn rest_after(&mut self, work: Duration) {
        self.rested = Instant::now() + work * REST_PER_WORK;
    }
}
