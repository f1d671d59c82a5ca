//! The brokers' time series, which stay small however many brokers and hours there are.

use std::collections::BTreeMap;

use super::facts::BrokerPoint;

const POINTS_IN_ALL: usize = 3000;
const POINTS_EACH_MIN: usize = 30;
const POINTS_EACH_MAX: usize = 240;

/// All brokers have the same step, which doubles as the run goes on.
#[derive(Clone, Default)]
pub(super) struct BrokerSeries {
    pub(super) step_seconds: f64,
    pub(super) by_broker: BTreeMap<i32, Vec<BrokerPoint>>,
}

impl BrokerSeries {
    /// `point` is one meter's interval, which lasted `interval_seconds`.
    pub(super) fn add(&mut self, broker: i32, point: BrokerPoint, interval_seconds: f64) {
        self.step_seconds = self.step_seconds.max(interval_seconds);
        self.by_broker.entry(broker).or_default();
        let most = (POINTS_IN_ALL / self.by_broker.len()).clamp(POINTS_EACH_MIN, POINTS_EACH_MAX);
        while point.seconds >= self.step_seconds * most as f64 {
            self.step_seconds *= 2.0;
            for points in self.by_broker.values_mut() {
                *points = BrokerPoint::in_steps(points.drain(..), self.step_seconds);
            }
        }
        let seconds = (point.seconds / self.step_seconds).floor() * self.step_seconds;
        let points = self.by_broker.entry(broker).or_default();
        match points.binary_search_by(|known| known.seconds.total_cmp(&seconds)) {
            Ok(at) => points[at].add(&point),
            Err(at) => points.insert(at, BrokerPoint { seconds, ..point }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_of_a_hundred_brokers_stays_small_and_keeps_its_counts_and_its_spike() {
        let mut series = BrokerSeries::default();
        for interval in 0..14_400 {
            for broker in 0..100 {
                let max_us = Some(if (interval, broker) == (77, 5) { 900 } else { 1 });
                let seconds = f64::from(interval) / 4.0;
                let point = BrokerPoint { seconds, records: 1, max_us, ..Default::default() };
                series.add(broker, point, 0.25);
            }
        }
        assert!(series.by_broker.values().map(Vec::len).sum::<usize>() <= POINTS_IN_ALL);
        let points = &series.by_broker[&5];
        assert_eq!(points.iter().map(|point| point.records).sum::<u64>(), 14_400);
        assert_eq!([points[0].max_us, points[1].max_us], [Some(900), Some(1)]);
    }
}
