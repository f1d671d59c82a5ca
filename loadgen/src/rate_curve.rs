//! A rate that changes through the window.

use std::f64::consts::TAU;
use std::sync::Arc;

/// A schedule follows a curve in steps of this length, unless that makes too many.
const STEP_US: u64 = 10_000;
const STEPS_MAX: u64 = 100_000;

/// The rate through a window, as a multiple of its mean. It is straight between its points.
#[derive(Debug, Clone, PartialEq)]
pub struct RateCurve {
    /// The share of the window that has passed, from 0 to 1, and the factor then.
    points: Vec<(f64, f64)>,
}

/// A curve laid over a run. Within one step the rate is constant.
#[derive(Debug, Clone)]
pub struct RateSteps(pub(crate) Arc<[Step]>);

#[derive(Debug, Clone, Copy)]
pub(crate) struct Step {
    /// From the run's start.
    pub(crate) start_us: u64,
    /// How long the mean rate takes for the records before this step.
    pub(crate) flat_us: f64,
    pub(crate) factor: f64,
}

impl RateCurve {
    /// Through times and rates in any units, in order of time. Also returns the mean rate. `None`
    /// unless some time passes at a rate above 0.
    pub fn through(points: &[(f64, f64)]) -> Option<(Self, f64)> {
        let first = points.first()?.0;
        let length = points.last()?.0 - points.first()?.0;
        let area: f64 = points
            .windows(2)
            .map(|pair| (pair[1].0 - pair[0].0) * pair[0].1.midpoint(pair[1].1))
            .sum();
        let mean = Some(area / length).filter(|mean| mean.is_normal() && *mean > 0.0)?;
        let points = points.iter().map(|(time, rate)| ((time - first) / length, rate / mean));
        Some((Self { points: points.collect() }, mean))
    }

    /// One day: from 0.4 of the mean at night to 1.6 at noon, and back.
    pub fn daily() -> Self {
        const POINTS: u32 = 288;
        let point = |number| {
            (f64::from(number), 1.0 - 0.6 * (TAU * f64::from(number) / f64::from(POINTS)).cos())
        };
        Self::through(&Vec::from_iter((0..=POINTS).map(point))).expect("it is above 0").0
    }

    /// Five times the usual rate for the middle tenth of the window.
    pub fn burst() -> Self {
        let points = [(0.0, 1.0), (0.45, 1.0), (0.45, 5.0), (0.55, 5.0), (0.55, 1.0), (1.0, 1.0)];
        Self::through(&points).expect("it is above 0").0
    }

    /// The highest factor.
    pub fn peak(&self) -> f64 {
        self.points.iter().map(|(_, factor)| *factor).fold(0.0, f64::max)
    }

    /// The warm-up has the rate at which the curve begins.
    pub fn over(&self, warmup_us: u64, window_us: u64) -> RateSteps {
        let count = (window_us / STEP_US).clamp(1, STEPS_MAX);
        let window = window_us as f64;
        let mut steps = vec![Step { start_us: 0, flat_us: 0.0, factor: self.points[0].1 }];
        let warmup_flat_us = warmup_us as f64 * self.points[0].1;
        let mut passed = 0;
        let mut area_passed = 0.0;
        // The area under the curve up to `share`, which must not fall from one call to the next.
        let mut area_until = |share: f64| loop {
            let Some(&[(from, low), (to, high)]) = self.points.get(passed..passed + 2) else {
                break area_passed;
            };
            if share < to {
                let reached = low + (high - low) * (share - from) / (to - from);
                break area_passed + (share - from) * low.midpoint(reached);
            }
            passed += 1;
            area_passed += (to - from) * low.midpoint(high);
        };
        let mut area = 0.0;
        for number in 0..count {
            let [from_us, to_us] = [number, number + 1]
                .map(|edge| (u128::from(window_us) * u128::from(edge) / u128::from(count)) as u64);
            let before = std::mem::replace(&mut area, area_until(to_us as f64 / window));
            let factor = (area - before).max(0.0) * window / (to_us - from_us) as f64;
            steps.push(Step {
                start_us: warmup_us + from_us,
                flat_us: warmup_flat_us + before * window,
                factor,
            });
        }
        steps.push(Step {
            start_us: warmup_us + window_us,
            flat_us: warmup_flat_us + area * window,
            factor: 1.0,
        });
        RateSteps(steps.into())
    }
}

impl RateSteps {
    /// How long the mean rate takes for the records that are due in the `seconds` after `from_us`.
    pub fn flat_seconds(&self, from_us: u64, seconds: f64) -> f64 {
        let flat_us = |time_us: u64| {
            let step = self.0[self.0.partition_point(|step| step.start_us <= time_us) - 1];
            step.flat_us + (time_us - step.start_us) as f64 * step.factor
        };
        (flat_us(from_us + (seconds * 1e6) as u64) - flat_us(from_us)) / 1e6
    }

    /// How long the mean rate takes for the records that are due within `time_us` of the start.
    pub(crate) fn flat_us(&self, time_us: u64) -> f64 {
        let step = self.0[self.0.partition_point(|step| step.start_us <= time_us) - 1];
        step.flat_us + (time_us - step.start_us) as f64 * step.factor
    }

    /// The mean factor in each of the run's intervals of this length.
    pub fn factors(&self, interval_us: u64) -> Vec<f64> {
        let end_us = self.0.last().map_or(0, |last| last.start_us);
        let factor = |start_us: u64| {
            (self.flat_us((start_us + interval_us).min(end_us)) - self.flat_us(start_us))
                / interval_us as f64
        };
        (0..end_us).step_by(interval_us as usize).map(factor).collect()
    }

    /// The factor with which the window ends.
    pub fn last_factor(&self) -> f64 {
        self.0[self.0.len() - 2].factor
    }
}
