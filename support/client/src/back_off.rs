use std::time::Duration;

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(1);

/// The waits between attempts, as in Kafka's own clients: they double, and vary by a fifth so
/// that thousands of producers do not come back at once.
#[derive(Debug, Clone, Copy, Default)]
pub struct BackOff {
    last: Duration,
}

impl BackOff {
    pub fn next_wait(&mut self) -> Duration {
        self.last = (2 * self.last).clamp(FIRST, LONGEST);
        self.last.mul_f64(0.8 + 0.4 * fastrand::f64())
    }
}
