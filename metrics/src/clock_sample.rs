//! A measurement of the skew between two workers' clocks.

use serde::{Deserialize, Serialize};

/// No record is read before its time, so this worker's clock is at most `age_us` ahead of the
/// other's.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ClockSample {
    pub worker: usize,
    /// The least by which one of that worker's records was read after its time.
    pub age_us: i64,
}
