//! When one producer's records are due. Times are absolute, so being late never shifts them.

use crate::plan::{Arrivals, Pace};

pub(crate) struct Schedule {
    start_us: u64,
    mean_gap_us: f64,
    /// Of the next record, in mean gaps since the start.
    progress: f64,
    /// For Poisson arrivals.
    random: Option<fastrand::Rng>,
}

impl Schedule {
    pub(crate) fn new(
        pace: Pace,
        producer: u32,
        producers: u32,
        start_us: u64,
        random: fastrand::Rng,
    ) -> Self {
        let mean_gap_us = 1e6 * f64::from(producers) / pace.records_per_second;
        let mut schedule = Self { start_us, mean_gap_us, progress: 0.0, random: None };
        match pace.arrivals {
            // Producers take turns, so that their sum is evenly spaced too.
            Arrivals::Constant => schedule.progress = f64::from(producer) / f64::from(producers),
            Arrivals::Poisson => {
                schedule.random = Some(random);
                schedule.advance();
            }
        }
        schedule
    }

    #[inline]
    pub(crate) fn next_us(&self) -> u64 {
        // `round` would be a library call on most x86-64 builds.
        self.start_us.saturating_add((self.progress * self.mean_gap_us + 0.5) as i64 as u64)
    }

    #[inline]
    pub(crate) fn advance(&mut self) {
        self.progress += self.random.as_mut().map_or(1.0, |random| -(1.0 - random.f64()).ln());
    }

    /// For Poisson arrivals, the number to expect.
    pub(crate) fn records_before(&self, end_us: u64) -> u64 {
        (end_us.saturating_sub(self.next_us()) as f64 / self.mean_gap_us).ceil() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(arrivals: Arrivals, producer: u32, count: usize) -> Vec<u64> {
        let pace = Pace { records_per_second: 1000.0, arrivals };
        let mut schedule = Schedule::new(pace, producer, 4, 500, fastrand::Rng::with_seed(1));
        Vec::from_iter((0..count).map(|_| (schedule.next_us(), schedule.advance()).0))
    }

    #[test]
    fn constant_producers_interleave_evenly_and_never_drift() {
        assert_eq!(times(Arrivals::Constant, 0, 3), [500, 4500, 8500]);
        assert_eq!(times(Arrivals::Constant, 3, 2), [3500, 7500]);
        assert_eq!(times(Arrivals::Constant, 0, 1_000_001).pop(), Some(4_000_000_500));
    }

    #[test]
    fn poisson_gaps_are_exponential() {
        let gaps = Vec::from_iter(
            times(Arrivals::Poisson, 0, 100_001).windows(2).map(|pair| pair[1] - pair[0]),
        );
        let mean = gaps.iter().sum::<u64>() as f64 / 1e5;
        let share_above_mean = gaps.iter().filter(|gap| **gap > 4000).count() as f64 / 1e5;
        assert!((mean / 4000.0 - 1.0).abs() < 0.01, "{mean}");
        assert!((share_above_mean - (-1.0f64).exp()).abs() < 0.01, "{share_above_mean}");
    }
}
