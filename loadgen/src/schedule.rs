//! When one producer's records are due. Times are absolute, so being late never shifts them.

use crate::plan::{Arrivals, Pace};
use crate::rate_curve::RateSteps;

pub(crate) struct Schedule {
    /// With a curve, these three are of its current step.
    start_us: u64,
    mean_gap_us: f64,
    /// Of the next record, in mean gaps since the start.
    progress: f64,
    /// The progress at which the step ends. A flat rate has one endless step.
    step_end: f64,
    /// For Poisson arrivals.
    random: Option<fastrand::Rng>,
    curve: Option<Box<Curve>>,
}

struct Curve {
    steps: RateSteps,
    run_start_us: u64,
    /// At the mean rate.
    flat_gap_us: f64,
    /// The current step's `flat_us`.
    flat_us: f64,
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
        let mut schedule = Self {
            start_us,
            mean_gap_us,
            progress: 0.0,
            step_end: f64::INFINITY,
            random: None,
            curve: None,
        };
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

    /// Call it before the first record is taken.
    pub(crate) fn follow(&mut self, steps: RateSteps) {
        self.curve = Some(Box::new(Curve {
            steps,
            run_start_us: self.start_us,
            flat_gap_us: self.mean_gap_us,
            flat_us: 0.0,
        }));
        self.find_step();
    }

    /// Moves to the step that holds the next record.
    #[cold]
    fn find_step(&mut self) {
        let Some(curve) = &mut self.curve else { return };
        let steps = &curve.steps.0;
        let flat_us = curve.flat_us + self.progress * curve.flat_gap_us;
        // A step with a rate of 0 has the `flat_us` of the next, and is passed over.
        let next = steps.partition_point(|step| step.flat_us <= flat_us);
        let step = steps[next - 1];
        self.start_us = curve.run_start_us + step.start_us;
        self.mean_gap_us = curve.flat_gap_us / step.factor;
        self.progress = (flat_us - step.flat_us) / curve.flat_gap_us;
        self.step_end = steps
            .get(next)
            .map_or(f64::INFINITY, |next| (next.flat_us - step.flat_us) / curve.flat_gap_us);
        curve.flat_us = step.flat_us;
    }

    #[inline]
    pub(crate) fn next_us(&self) -> u64 {
        // `round` would be a library call on most x86-64 builds.
        self.start_us.saturating_add((self.progress * self.mean_gap_us + 0.5) as i64 as u64)
    }

    #[inline]
    pub(crate) fn advance(&mut self) {
        self.progress += self.random.as_mut().map_or(1.0, |random| -(1.0 - random.f64()).ln());
        if self.progress >= self.step_end {
            self.find_step();
        }
    }

    /// For Poisson arrivals, the number to expect.
    pub(crate) fn records_before(&self, end_us: u64) -> u64 {
        let gaps = match &self.curve {
            None => end_us.saturating_sub(self.next_us()) as f64 / self.mean_gap_us,
            Some(_) if end_us <= self.next_us() => 0.0,
            Some(curve) => {
                (curve.steps.flat_us(end_us - curve.run_start_us) - curve.flat_us)
                    / curve.flat_gap_us
                    - self.progress
            }
        };
        gaps.ceil() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rate_curve::RateCurve;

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

    /// The records of four producers in each second, with a warm-up of one.
    fn each_second(curve: &RateCurve, seconds: usize) -> Vec<u64> {
        let pace = Pace { records_per_second: 1000.0, arrivals: Arrivals::Constant };
        let steps = curve.over(1_000_000, 1_000_000 * seconds as u64);
        let mut counts = vec![0; 1 + seconds];
        for producer in 0..4 {
            let mut schedule = Schedule::new(pace, producer, 4, 500, fastrand::Rng::with_seed(1));
            schedule.follow(steps.clone());
            let expected = schedule.records_before(500 + 1_000_000 * counts.len() as u64);
            let before = counts.iter().sum::<u64>();
            while let Some(count) = counts.get_mut((schedule.next_us() - 500) as usize / 1_000_000)
            {
                *count += 1;
                schedule.advance();
            }
            assert!(expected.abs_diff(counts.iter().sum::<u64>() - before) <= 1);
        }
        counts
    }

    #[test]
    fn each_second_has_what_its_curve_gives_it() {
        let through = |points: &[(f64, f64)]| RateCurve::through(points).unwrap().0;
        let with_a_pause = [(0.0, 2.0), (1.0, 2.0), (1.0, 0.0), (3.0, 0.0), (3.0, 2.0), (4.0, 2.0)];
        for (curve, expected) in [
            (through(&[(0.0, 0.0), (1.0, 8.0)]), [0, 250, 750, 1250, 1750]),
            (through(&[(5.0, 3.0), (7.0, 1.0)]), [1500, 1375, 1125, 875, 625]),
            (through(&with_a_pause), [2000, 2000, 0, 0, 2000]),
            (RateCurve::burst(), [714, 714, 1286, 1286, 714]),
            (RateCurve::daily(), [400, 618, 1382, 1382, 618]),
        ] {
            let found = each_second(&curve, 4);
            assert!(
                found.iter().zip(expected).all(|(found, expected)| found.abs_diff(expected) <= 1),
                "{found:?}"
            );
        }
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
