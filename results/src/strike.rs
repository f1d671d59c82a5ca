//! Faults that a run caused on purpose, and what each cost.

use serde::{Deserialize, Serialize};

use crate::latency::LatencyKind;
use crate::model::{Point, RunResult};
use crate::units::{count, duration};

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Strike {
    pub seconds: f64,
    /// Until the server listened or ran again, or the command ended.
    pub down_seconds: f64,
    /// The longest wait of any record that completed between this strike and the next, or until
    /// records flowed again if that was later. `None` if they never did.
    pub recovery_us: Option<u64>,
}

impl RunResult {
    /// It has its series by now.
    pub fn set_strikes(&mut self, mut strikes: Vec<Strike>) {
        let interval_of =
            |seconds: f64| (seconds / self.interval_seconds).floor() * self.interval_seconds;
        // An age is no wait, and a wait for a table's commit is not the strike's doing.
        let is_telling = self.consume.latency_us.kind != LatencyKind::Age && self.export.is_none();
        let flows = [&self.produce.series[..], if is_telling { &self.consume.series } else { &[] }];
        for index in 0..strikes.len() {
            let Strike { seconds, down_seconds, .. } = strikes[index];
            let next =
                strikes.get(index + 1).map_or(f64::INFINITY, |next| interval_of(next.seconds));
            let is_back =
                |point: &&Point| point.seconds >= seconds + down_seconds && point.records > 0;
            strikes[index].recovery_us = flows[0].iter().find(is_back).and_then(|back| {
                let is_after = |point: &&Point| {
                    point.seconds >= interval_of(seconds)
                        && (point.seconds < next || point.seconds <= back.seconds)
                };
                flows.into_iter().flatten().filter(is_after).filter_map(|point| point.max_us).max()
            });
        }
        self.strikes = strikes;
    }

    /// In a line, if there were any.
    pub fn about_strikes(&self) -> Option<String> {
        let mut times_us =
            Vec::from_iter(self.strikes.iter().filter_map(|strike| strike.recovery_us));
        times_us.sort_unstable();
        let mut line = count(Some(self.strikes.len() as u64).filter(|all| *all > 0)?);
        if let Some(longest_us) = times_us.last() {
            let [median, longest] = [times_us[times_us.len() / 2], *longest_us].map(duration);
            line += &format!(", with recovery in {median} at the median and {longest} at worst");
        }
        let open = self.strikes.len() - times_us.len();
        line.extend(
            (open > 0).then(|| format!("; after {open} the run ended before a recovery was seen")),
        );
        Some(line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_strike_is_over_only_once_records_flow_again() {
        let mut run = RunResult { interval_seconds: 1.0, ..RunResult::default() };
        run.produce.latency_us.kind = LatencyKind::OpenLoop;
        let point = |(seconds, max_us): (u8, Option<u64>)| Point {
            seconds: seconds.into(),
            records: max_us.is_some().into(),
            max_us,
            ..Point::default()
        };
        run.produce.series =
            (0..).zip([Some(5), None, None, Some(3000), Some(5)]).map(point).collect();
        run.set_strikes(
            [0.5, 1.5, 4.5]
                .map(|seconds| Strike { seconds, down_seconds: 0.1, recovery_us: None })
                .into(),
        );
        let found = Vec::from_iter(run.strikes.iter().map(|strike| strike.recovery_us));
        assert_eq!(found, [Some(3000), Some(3000), None]);
    }
}
