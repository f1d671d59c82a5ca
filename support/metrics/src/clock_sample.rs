//! A measurement of the skew between two workers' clocks.

use serde::{Deserialize, Serialize};

/// An upper bound on clock skew. A record cannot be read before its scheduled time, so this
/// worker's clock is at most `age_us` ahead of `worker`'s.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ClockSample {
    pub worker: usize,
    /// The shortest time between the timestamp of one of that worker's records and its being read
    /// here.
    pub age_us: i64,
}
