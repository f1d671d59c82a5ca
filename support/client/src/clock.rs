use std::time::{Duration, Instant, SystemTime};

/// Microseconds since the Unix epoch, advanced by the monotonic clock: comparable between
/// processes, and proof against a step of the wall clock during a run.
#[derive(Debug, Clone, Copy)]
pub struct Clock {
    origin: Instant,
    origin_us: u64,
}

impl Clock {
    pub fn start() -> Self {
        let origin_us = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        Self { origin: Instant::now(), origin_us }
    }

    pub fn now_us(&self) -> u64 {
        self.origin_us + self.origin.elapsed().as_micros() as u64
    }

    pub fn instant(&self, time_us: u64) -> Instant {
        self.origin + Duration::from_micros(time_us.saturating_sub(self.origin_us))
    }
}
