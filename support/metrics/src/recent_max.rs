//! A worst value for a gauge, which must stand long enough for a scrape to see it.

use std::time::{Duration, Instant};

const SPAN: Duration = Duration::from_secs(8);

/// The highest value of the last 8 to 16 s in which there were any.
#[derive(Debug, Clone, Default)]
pub struct RecentMax {
    since: Option<Instant>,
    current: u64,
    previous: u64,
}

impl RecentMax {
    pub fn add(&mut self, value: u64) {
        if self.since.is_none_or(|since| since.elapsed() >= SPAN) {
            self.since = Some(Instant::now());
            self.previous = std::mem::take(&mut self.current);
        }
        self.current = self.current.max(value);
    }

    pub fn get(&self) -> u64 {
        self.current.max(self.previous)
    }
}
