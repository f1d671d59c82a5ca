//! Where a metric moved to another level and stayed there.

use super::metric::median;

/// The fewest and the most earlier runs from which the level before a step is taken.
const BEFORE_MIN: usize = 3;
const BEFORE_MAX: usize = 10;
/// The runs for which a step must last. At the end of the history, two are enough.
const AFTER: usize = 3;
/// A step is larger than this factor, and than so many standard deviations of the noise.
const FACTOR_MIN: f64 = 1.05;
const DEVIATIONS: f64 = 4.0;
/// The median distance between two draws from a normal distribution, in standard deviations.
const MEDIAN_DISTANCE: f64 = 0.954;

#[derive(Debug, PartialEq)]
pub(crate) struct StepChange {
    /// The first value at the new level.
    pub(crate) index: usize,
    /// The medians on either side of it.
    pub(crate) before: f64,
    pub(crate) after: f64,
}

/// `values` are above 0, and oldest first.
pub(crate) fn step_changes(values: &[f64]) -> Vec<StepChange> {
    // A few steps and outliers hardly move the median distance between neighbours.
    let distance = median(values.windows(2).map(|pair| (pair[1] / pair[0]).ln().abs()));
    let least = FACTOR_MIN.ln().max(DEVIATIONS * distance.unwrap_or(0.0) / MEDIAN_DISTANCE);
    let mut steps = Vec::<StepChange>::new();
    for index in BEFORE_MIN..values.len().saturating_sub(1) {
        let level_start = steps.last().map_or(0, |step| step.index);
        let earlier = &values[level_start.max(index.saturating_sub(BEFORE_MAX))..index];
        let later = &values[index..values.len().min(index + AFTER)];
        let [before, after] = [earlier, later]
            .map(|values| median(values.iter().copied()).expect("both sides have values"));
        let direction = (after - before).signum();
        let has_moved = |value: &f64| direction * (value / before).ln() > least;
        if earlier.len() >= BEFORE_MIN && later.iter().all(has_moved) {
            // A step right after a short level is detected late, so go back to its first run.
            let moved_before = earlier.iter().rev().take_while(|value| has_moved(value)).count();
            steps.push(StepChange { index: index - moved_before, before, after });
        }
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::*;

    fn indices(levels: &[f64], noise: f64, seed: u64) -> Vec<usize> {
        let mut random = fastrand::Rng::with_seed(seed);
        let values =
            Vec::from_iter(levels.iter().map(|level| level * (1.0 + noise * (random.f64() - 0.5))));
        step_changes(&values).iter().map(|step| step.index).collect()
    }

    #[test]
    fn a_step_is_named_at_its_first_run_and_so_is_the_way_back() {
        let levels = [[100.0; 5], [70.0; 5], [100.0; 5]].concat();
        assert!((0..100).all(|seed| indices(&levels, 0.06, seed) == [5, 10]));
        assert_eq!(indices(&[9.0, 9.0, 9.0, 20.0, 20.0], 0.0, 0), [3]);
        assert_eq!(indices(&[100.0, 100.0, 70.0, 70.0, 70.0, 70.0], 0.0, 0), [2]);
        assert_eq!(indices(&[&[100.0; 5][..], &[70.0; 2], &[40.0; 4]].concat(), 0.0, 0), [5, 7]);
    }

    #[test]
    fn an_outlier_is_no_step_and_noise_hardly_ever_is() {
        assert_eq!(indices(&[9.0, 9.0, 9.0, 90.0, 9.0, 9.0, 9.0, 90.0], 0.02, 0), [0; 0]);
        assert!(
            (0..1000).filter(|seed| !indices(&[100.0; 20], 0.5, *seed).is_empty()).count() <= 5
        );
    }
}
