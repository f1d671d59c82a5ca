//! How long a shard lets small requests gather. It is handed the time.
//!
//! Waking up and starting a write each cost as much as several small requests. So at high rates a
//! shard waits for a few requests before it wakes, and for more before it writes. At low rates it
//! waits for nothing.

use std::time::{Duration, Instant};

/// The load is measured over periods of this length.
const PERIOD: Duration = Duration::from_millis(4);
/// In requests a second. Waiting sets in at the first rate, and has its full length at the second.
const RATE_LOW: f64 = 25_000.0;
const RATE_HIGH: f64 = 50_000.0;
/// A write waits for this share of the connections that sent in a period, so that clients who wait
/// for their replies do not run dry. That makes it wait this share of a period at most.
const SHARE: f64 = 1.0 / 8.0;
/// While more requests wait to be received, only full pages are written for up to this long. That
/// adds little to the time that they queue anyway.
const BEHIND_GAP: Duration = Duration::from_millis(2);
/// More would push what was received out of the CPU's cache before it is handled.
const COMPLETIONS_MAX: usize = 16;

pub(super) struct Gathering {
    period: u64,
    period_began: Instant,
    requests: u32,
    senders: u32,
    /// The time between two writes of less than a page.
    write_gap: Duration,
    last_write: Instant,
    completions: usize,
}

impl Gathering {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            period: 1,
            period_began: now,
            requests: 0,
            senders: 0,
            write_gap: Duration::ZERO,
            last_write: now,
            completions: 1,
        }
    }

    /// `last_period` belongs to the connection that sent it, and starts at 0.
    pub(super) fn count_request(&mut self, last_period: &mut u64) {
        self.requests += 1;
        self.senders += u32::from(std::mem::replace(last_period, self.period) != self.period);
    }

    /// Call it once in each turn. Returns whether to write what has gathered. `is_behind` says that
    /// more requests are ready to be received.
    pub(super) fn is_write_due(&mut self, now: Instant, is_behind: bool) -> bool {
        let elapsed = now.saturating_duration_since(self.period_began);
        if elapsed >= PERIOD {
            self.end_period(elapsed);
            self.period_began = now;
        }
        let gap = if is_behind && !self.write_gap.is_zero() { BEHIND_GAP } else { self.write_gap };
        let is_due = now >= self.last_write + gap;
        if is_due {
            self.last_write = now;
        }
        is_due
    }

    fn end_period(&mut self, elapsed: Duration) {
        let rate = f64::from(std::mem::take(&mut self.requests)) / elapsed.as_secs_f64();
        let load = ((rate - RATE_LOW) / (RATE_HIGH - RATE_LOW)).clamp(0.0, 1.0);
        let awaited = (load * SHARE * f64::from(std::mem::take(&mut self.senders))).floor();
        let gap = Duration::from_secs_f64(if awaited > 1.0 { awaited / rate } else { 0.0 });
        self.write_gap = gap.min(PERIOD.mul_f64(SHARE));
        self.completions = (awaited as usize / 2).clamp(1, COMPLETIONS_MAX);
        self.period += 1;
    }

    /// How many completions the next turn waits for, and until when at most.
    pub(super) fn wait(&self) -> (usize, Option<Instant>) {
        (self.completions, (!self.write_gap.is_zero()).then(|| self.last_write + self.write_gap))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The writes in a tenth of a second with a turn for each request, and the completions that a turn
    /// then waits for.
    fn after(rate: u32, connections: usize) -> (usize, usize) {
        let mut now = Instant::now();
        let mut gathering = Gathering::new(now);
        let mut periods = vec![0; connections];
        let mut is_written = |request: &usize| {
            now += Duration::from_secs(1) / rate;
            gathering.count_request(&mut periods[request % connections]);
            gathering.is_write_due(now, false)
        };
        let mut writes = || (0..rate as usize / 10).filter(&mut is_written).count();
        let [_warming_up, writes] = [writes(), writes()];
        let (completions, _) = gathering.wait();
        assert!(
            gathering.is_write_due(now + 10 * PERIOD, true),
            "the last requests are written too"
        );
        assert_eq!(gathering.wait(), (1, None));
        (writes, completions)
    }

    #[test]
    fn a_low_rate_waits_for_nothing_and_nor_do_a_few_busy_clients() {
        assert_eq!(after(20_000, 2000), (2000, 1));
        assert_eq!(after(100_000, 8), (10_000, 1));
    }

    #[test]
    fn a_high_rate_waits_for_an_eighth_of_the_senders_and_half_a_millisecond_at_most() {
        assert_eq!(after(100_000, 2000), (200, 16));
        assert_eq!(after(100_000, 80), (1000, 5));
    }
}
