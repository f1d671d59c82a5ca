//! Faults that a run caused on purpose, and what each cost.

use serde::{Deserialize, Serialize};

use crate::latency::LatencyKind;
use crate::model::RunResult;
use crate::units::{count, duration};

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Strike {
    pub seconds: f64,
    /// Until the server listened or ran again, or the command ended.
    pub down_seconds: f64,
    /// The longest wait of any record that completed between this strike and the next.
    pub recovery_us: Option<u64>,
}

impl RunResult {
    /// It has its series by now.
    pub fn set_strikes(&mut self, mut strikes: Vec<Strike>) {
        let flows = [&self.produce, &self.consume];
        let live = || flows.iter().filter(|flow| flow.latency_us.kind != LatencyKind::Age);
        for index in 0..strikes.len() {
            // An interval belongs to the last strike before its end, or to all that fall in it.
            let step = |strike: &Strike| (strike.seconds / self.interval_seconds).floor();
            let first = step(&strikes[index]);
            let end = strikes.get(index + 1).map_or(f64::INFINITY, step).max(first + 1.0);
            let last_down = step(&Strike {
                seconds: strikes[index].seconds + strikes[index].down_seconds,
                ..strikes[index]
            });
            let steps = first..end.max(last_down + 1.0);
            let points = live().flat_map(|flow| &flow.series);
            let after = points
                .filter(|point| steps.contains(&(point.seconds / self.interval_seconds).round()));
            strikes[index].recovery_us = after.filter_map(|point| point.max_us).max();
        }
        self.strikes = strikes;
    }

    /// In a line, if there were any.
    pub fn about_strikes(&self) -> Option<String> {
        let mut times_us =
            Vec::from_iter(self.strikes.iter().filter_map(|strike| strike.recovery_us));
        times_us.sort_unstable();
        let (all, longest_us) = (count(self.strikes.len() as u64), times_us.last()?);
        Some(format!(
            "{all}, with recovery in {} at the median and {} at worst",
            duration(times_us[times_us.len() / 2]),
            duration(*longest_us)
        ))
    }
}
