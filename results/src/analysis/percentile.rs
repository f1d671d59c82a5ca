//! Any percentile of a run's latency, as `--slo` and `--metric` spell it.

use std::fmt;
use std::str::FromStr;

use linerate_metrics::{Latency, LatencyKind};

use crate::schema::RunResult;

/// Like `p99`, `ack-p99.9` or `max`. Without `ack-` it is end to end, unless the run has no consumers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LatencyPercentile {
    pub is_ack: bool,
    /// Above 0, and up to 100.
    percent: f64,
}

impl FromStr for LatencyPercentile {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_lowercase().replace('_', "-");
        let (is_ack, name) = text.strip_prefix("ack-").map_or((false, &*text), |name| (true, name));
        let is_number =
            |digits: &&str| digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.'));
        let percent = match name.strip_prefix('p').filter(is_number) {
            None if name == "max" => Some(100.0),
            None => None,
            // `p999` is the usual short form of `p99.9`.
            Some(digits) if digits.starts_with("99") && !digits.contains('.') => {
                format!("99.{}", &digits[2..]).parse().ok()
            }
            Some(digits) => digits.parse().ok(),
        };
        let percent = percent.filter(|percent| *percent > 0.0 && *percent <= 100.0);
        percent.map(|percent| Self { is_ack, percent }).ok_or("write it like p95, ack-p99.9 or max")
    }
}

impl fmt::Display for LatencyPercentile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", if self.is_ack { "ack-" } else { "" }, self.rank())
    }
}

impl LatencyPercentile {
    /// Its name without `ack-`.
    pub(crate) fn rank(self) -> String {
        if self.percent == 100.0 { "max".to_owned() } else { format!("p{}", self.percent) }
    }

    pub(crate) fn quantile(self) -> f64 {
        self.percent / 100.0
    }

    /// `None` if the run has no such latency.
    pub fn microseconds_in(self, run: &RunResult) -> Option<u64> {
        let latency = &if self.is_ack { &run.produce } else { run.last_flow() }.latency_us;
        let Latency { p50, p90, p99, p999, p9999, max, .. } = *latency;
        let found = match self.percent {
            50.0 => p50,
            90.0 => p90,
            99.0 => p99,
            99.9 => p999,
            99.99 => p9999,
            100.0 => max,
            _ => latency.decode()?.quantile(self.quantile()),
        };
        found.filter(|_| latency.kind != LatencyKind::Age)
    }
}
