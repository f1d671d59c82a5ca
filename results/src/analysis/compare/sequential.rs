//! The interval of a change that stays valid however often it is looked at.
//!
//! It is a sequential sign test, so it assumes nothing about the shape of the noise. If `m` is the
//! true median of the pairs' ratios, each ratio is above `m` with a chance of at most one half. The
//! likelihood ratio of any greater chance against one half then has an expected value of at most 1
//! after every pair, and so has the mean of several such. By Ville's inequality, the chance that
//! it ever reaches 1 / `RISK` is at most `RISK`. An `m` for which it does is ruled out.

use super::interval::{Interval, LogChange, RISK};
use crate::analysis::metric::median;

/// The chances that are tested against one half. Those near 1
/// decide a clear change soon, and the others a faint one in the end.
const CHANCES: [f64; 6] = [0.55, 0.6, 0.7, 0.8, 0.9, 1.0];

/// The fewest of `pairs` that must lie on one side of a value to rule it out as the median.
fn majority(pairs: usize) -> Option<usize> {
    (pairs / 2..=pairs).find(|agreeing| {
        let likelihood_ratio = |chance: &f64| {
            (2.0 * chance).powi(*agreeing as i32)
                * (2.0 - 2.0 * chance).powi((pairs - agreeing) as i32)
        };
        CHANCES.iter().map(likelihood_ratio).sum::<f64>() / CHANCES.len() as f64 >= 1.0 / RISK
    })
}

/// The fewest pairs from which a sequential comparison can decide.
pub fn pairs_needed() -> usize {
    (1..).find(|pairs| majority(*pairs).is_some()).expect("enough agreeing pairs decide")
}

/// The median of `ratios`, which are not empty.
pub(super) fn sequential(ratios: &[f64]) -> LogChange {
    let mut sorted = Vec::from_iter(ratios.iter().map(|ratio| ratio.ln()));
    sorted.sort_by(f64::total_cmp);
    LogChange {
        estimate: median(sorted.iter().copied()).expect("there is a ratio"),
        interval: majority(sorted.len())
            .map(|most| Interval { low: sorted[sorted.len() - most], high: sorted[most - 1] }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_majorities_are_those_in_the_manual() {
        assert_eq!(pairs_needed(), 10);
        assert_eq!([9, 10, 20, 60].map(majority), [None, Some(10), Some(18), Some(44)]);
    }

    #[test]
    fn looking_after_every_pair_keeps_the_risk() {
        // The exact chance of each number of agreeing pairs, among the tests that are still open.
        let mut open = vec![1.0];
        let mut ruled_out = 0.0;
        for pairs in 1..=500 {
            let at = |agreeing: Option<usize>| agreeing.and_then(|at| open.get(at)).unwrap_or(&0.0);
            open = (0..=pairs).map(|k: usize| (at(k.checked_sub(1)) + at(Some(k))) / 2.0).collect();
            ruled_out += majority(pairs).map_or(0.0, |most| open.drain(most..).sum());
        }
        assert!(RISK / 4.0 < ruled_out && ruled_out <= RISK, "{ruled_out}");
    }
}
