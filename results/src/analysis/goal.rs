//! Goals that a single run must meet, as `--slo` gives them.

use linerate_metrics::units::{payload_rate, record_rate};

use super::percentile::LatencyPercentile;
use crate::schema::{Outcome, RunResult};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Percentile {
    P50,
    P90,
    P99,
    P999,
    P9999,
    Max,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Goal {
    /// End to end, unless it is for acknowledgements or the run has no consumers.
    Latency {
        percentile: Percentile,
        is_ack: bool,
        limit_us: u64,
    },
    RecordsPerSecond(f64),
    PayloadBytesPerSecond(f64),
}

impl Goal {
    /// Checks the goal, which the user wrote as `typed`. A figure that was not measured fails it.
    pub fn check(self, typed: &str, result: &RunResult) -> Outcome {
        let last = result.last_flow();
        let readers = result.subscriptions() as f64;
        let at_least = |least: f64, rate: f64, show: fn(f64) -> String| Outcome {
            goal: typed.to_owned(),
            measured: show(rate / readers),
            is_met: rate / readers >= least,
        };
        match self {
            Self::Latency { percentile, is_ack, limit_us } => {
                let percent = [50.0, 90.0, 99.0, 99.9, 99.99, 100.0][percentile as usize];
                LatencyPercentile::new(is_ack, percent).check(limit_us, typed, result)
            }
            Self::RecordsPerSecond(least) => at_least(least, last.records_per_second, record_rate),
            Self::PayloadBytesPerSecond(least) => {
                at_least(least, last.payload_bytes_per_second, payload_rate)
            }
        }
    }
}
