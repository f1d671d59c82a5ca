//! Chooses the rates of a search. It runs nothing.

/// The search ends when what held and what did not are this close.
const PRECISION: f64 = 0.05;
/// The search gives up below this share of the flat-out throughput.
const LOWEST_SHARE: f64 = 1.0 / 256.0;
const CONFIRMATIONS_MAX: usize = 5;
const RAISE: f64 = 1.5;
const BACK_DOWN: f64 = 0.9;
/// A rate that is only just carried leaves no room to catch up after a pause.
const BELOW_CARRIED: f64 = 0.95;

/// Which rate to try next, given how the last ones went.
pub(super) struct Bisection {
    held: f64,
    failed: f64,
    lowest: f64,
    confirmations: usize,
    /// What the last confirmation carried.
    carried: Option<f64>,
    /// No rate has failed yet, so `failed` is only a guess.
    is_open: bool,
    /// The current rate has failed once. One stall of the machine must not halve the answer.
    is_in_doubt: bool,
}

impl Bisection {
    pub(super) fn below(ceiling: f64) -> Self {
        // A paced run can do a little better than a closed loop, and the ceiling is noisy too.
        Self {
            held: 0.0,
            failed: 1.2 * ceiling,
            lowest: (LOWEST_SHARE * ceiling).max(1.0),
            confirmations: 0,
            carried: None,
            is_open: true,
            is_in_doubt: false,
        }
    }

    /// The same, where `held` is known to hold.
    pub(super) fn between(held: f64, ceiling: f64) -> Self {
        Self { held, ..Self::below(ceiling.max(held)) }
    }

    /// The rate, and whether it is to be confirmed at full length.
    pub(super) fn next(&self) -> Option<(f64, bool)> {
        let is_narrow = self.is_narrow();
        let rate = if is_narrow { self.held } else { self.held.midpoint(self.failed) };
        (rate >= self.lowest && self.confirmations < CONFIRMATIONS_MAX).then_some((rate, is_narrow))
    }

    /// `carried` is the rate that lasted in that run.
    pub(super) fn note(&mut self, (rate, is_confirmation): (f64, bool), holds: bool, carried: f64) {
        match (is_confirmation, holds) {
            (true, _) => return self.back_down(carried),
            (false, true) => self.held = rate,
            (false, false) if self.is_in_doubt => (self.failed, self.is_open) = (rate, false),
            (false, false) => {}
        }
        self.is_in_doubt = !holds && !self.is_in_doubt;
        if self.is_open && self.is_narrow() {
            self.failed *= RAISE;
        }
    }

    /// Short steps may have held only on a burst. It takes two runs to show that, since one may have
    /// stalled.
    fn back_down(&mut self, carried: f64) {
        let most =
            self.carried.replace(carried).map_or(f64::INFINITY, |before| before.max(carried));
        self.held = (BACK_DOWN * self.held).min(BELOW_CARRIED * most);
        self.confirmations += 1;
    }

    fn is_narrow(&self) -> bool {
        self.confirmations > 0 || self.failed - self.held <= PRECISION * self.failed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The answer, and how many runs it took.
    fn search(holds: impl Fn(f64, bool) -> bool) -> (Option<f64>, usize) {
        search_carrying(f64::INFINITY, holds)
    }

    /// The same, where no run carries more than `limit` to its end.
    fn search_carrying(limit: f64, holds: impl Fn(f64, bool) -> bool) -> (Option<f64>, usize) {
        let mut bisection = Bisection::below(1e6);
        let mut runs = 0;
        while let Some((rate, is_confirmation)) = bisection.next() {
            runs += 1;
            if is_confirmation && holds(rate, true) {
                return (Some(rate), runs);
            }
            bisection.note((rate, is_confirmation), holds(rate, is_confirmation), rate.min(limit));
        }
        (None, runs)
    }

    #[test]
    fn it_ends_just_below_the_limit() {
        for limit in [9e3, 1.234e5, 7e5, 1.1e6, 1.6e6] {
            let (found, runs) = search(|rate, _| rate <= limit);
            assert!(
                (0.95 * limit..=limit).contains(&found.unwrap()) && runs <= 2 * 14,
                "{limit}: {found:?} in {runs}"
            );
        }
    }

    #[test]
    fn only_a_confirmed_rate_counts() {
        let (found, _) = search(|rate, is_long| rate <= if is_long { 4e5 } else { 5e5 });
        assert!((3.6e5..=4e5).contains(&found.unwrap()));
        assert_eq!(search(|_, is_long| !is_long).0, None);
        assert_eq!(search(|_, _| false), (None, 2 * 8));
    }

    #[test]
    fn a_burst_that_only_short_steps_get_is_not_the_answer() {
        let holds = |rate, is_long| rate <= if is_long { 2e5 } else { 8e5 };
        assert!((1.8e5..=2e5).contains(&search_carrying(2e5, holds).0.unwrap()));
    }

    #[test]
    fn one_unlucky_step_changes_nothing() {
        let is_first = std::cell::Cell::new(true);
        let (found, _) = search(|rate, _| !is_first.replace(false) && rate <= 9e5);
        assert_eq!(found, search(|rate, _| rate <= 9e5).0);
    }
}
