//! Goals that a single run must meet, as `--slo` gives them.

use linerate_metrics::units::{byte_rate, duration, record_rate};
use linerate_metrics::{Latency, LatencyKind};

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

impl Percentile {
    fn of(self, latency: &Latency) -> Option<u64> {
        let Latency { p50, p90, p99, p999, p9999, max, .. } = *latency;
        [p50, p90, p99, p999, p9999, max][self as usize]
            .filter(|_| latency.kind != LatencyKind::Age)
    }
}

impl Goal {
    /// Checks the goal, which the user wrote as `typed`. A figure that was not measured fails it.
    pub fn check(self, typed: &str, result: &RunResult) -> Outcome {
        let last = result.last_flow();
        let readers = result.subscriptions() as f64;
        let at_least = |least: f64, rate: f64, show: fn(f64) -> String| {
            (show(rate / readers), rate / readers >= least)
        };
        let (measured, is_met) = match self {
            Self::Latency { percentile, is_ack, limit_us } => {
                let found = percentile.of(&if is_ack { &result.produce } else { last }.latency_us);
                found.map_or(("not measured".to_owned(), false), |found| {
                    (duration(found), found <= limit_us)
                })
            }
            Self::RecordsPerSecond(least) => at_least(least, last.records_per_second, record_rate),
            Self::PayloadBytesPerSecond(least) => {
                at_least(least, last.payload_bytes_per_second, byte_rate)
            }
        };
        Outcome { goal: typed.to_owned(), measured, is_met }
    }
}
