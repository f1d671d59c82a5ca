//! The judgement of one metric.

use super::interval::{Interval, LogChange, TRIALS_MIN, geometric_mean, paired, welch};
use super::pair::Pair;
use super::rules::Method;
use super::sequential::{pairs_needed, sequential};
use super::trial_values::TrialValues;
use crate::analysis::metric::{LAG_UNIT, LATENCY_UNIT, Spread, median};

/// A change by one of these factors is judged whatever its interval. A few trials that are far
/// apart, as when a quota sets in, give an interval so wide that it would hide any change.
const GROSS: f64 = 2.0;
/// Tail latencies vary severalfold between like runs.
const GROSS_LATENCY: f64 = 5.0;
const GROSS_WITHOUT_TRIALS: f64 = 10.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Judgement {
    Better,
    Same,
    Worse,
    Inconclusive,
}

pub(crate) struct Row {
    pub(crate) name: String,
    pub(crate) unit: &'static str,
    pub(crate) is_more_better: bool,
    /// In the order of the trials. Each side has at least one value.
    pub(crate) values: Pair<Vec<Option<f64>>>,
    /// Their geometric means, or in a sequential comparison their medians.
    pub(crate) centres: Pair<f64>,
    /// New over base.
    pub(crate) ratio: f64,
    /// Where the true ratio lies, given enough trials.
    pub(crate) interval: Option<Interval>,
    pub(crate) threshold: f64,
    pub(crate) judgement: Judgement,
    /// It was judged by the size of the change, and not by its interval.
    pub(crate) is_gross: bool,
    /// Whether it counts towards the judgement of the whole.
    pub(crate) decides: bool,
}

impl Row {
    /// `None` unless both sides have a value. `are_windows_brief` means that the trials were too
    /// short for a single one to be evidence.
    pub(super) fn new(
        Pair { base, new }: Pair<TrialValues>,
        threshold: f64,
        method: Method,
        are_windows_brief: bool,
    ) -> Option<Self> {
        if base.is_empty() || new.is_empty() {
            return None;
        }
        let measured = Pair { base: &base, new: &new }
            .map(|side| Vec::from_iter(side.values.iter().flatten().copied()));
        let pairs = base.values.iter().zip(&new.values);
        let ratios = Vec::from_iter(pairs.filter_map(|(base, new)| Some((*new)? / (*base)?)));
        let are_all_paired = base.values.len() == ratios.len() && new.values.len() == ratios.len();
        let LogChange { estimate, interval } = match method {
            Method::Sequential { .. } if ratios.is_empty() => return None,
            // No earlier look could decide, so this is the only one, and a fixed test is valid.
            Method::Sequential { is_last_look: true } if ratios.len() < pairs_needed() => {
                paired(&ratios)
            }
            Method::Sequential { .. } => sequential(&ratios),
            Method::Paired if are_all_paired => paired(&ratios),
            Method::Paired | Method::Independent => welch(&measured.base, &measured.new),
        };
        let centres = measured.as_ref().map(|values| match method {
            Method::Sequential { .. } => median(values.iter().copied()).expect("a side has values"),
            Method::Paired | Method::Independent => geometric_mean(values),
        });
        // Only the last look judges by size, since each look would add to the false alarms.
        let is_large = method != Method::Sequential { is_last_look: false }
            && is_gross(&measured, estimate, new.unit, are_windows_brief);
        let mut row = Self {
            name: new.name,
            unit: new.unit,
            is_more_better: new.is_more_better,
            values: Pair { base: base.values, new: new.values },
            centres,
            ratio: estimate.exp(),
            interval: interval
                .map(|Interval { low, high }| Interval { low: low.exp(), high: high.exp() }),
            threshold,
            judgement: Judgement::Inconclusive,
            is_gross: false,
            decides: true,
        };
        row.judge(is_large);
        Some(row)
    }

    fn judge(&mut self, is_large: bool) {
        let harm_of = |ratio: f64| if self.is_more_better { 1.0 - ratio } else { ratio - 1.0 };
        let harm = harm_of(self.ratio);
        let threshold = self.threshold;
        let (least_harm, most_harm) = match self.interval {
            None => (f64::NEG_INFINITY, f64::INFINITY),
            Some(Interval { low, high }) => {
                (harm_of(low).min(harm_of(high)), harm_of(low).max(harm_of(high)))
            }
        };
        self.judgement = if harm > threshold && least_harm > 0.0 {
            Judgement::Worse
        } else if -harm > threshold && most_harm < 0.0 {
            Judgement::Better
        } else if is_large && harm > threshold {
            self.is_gross = true;
            Judgement::Worse
        } else if is_large && harm < 0.0 {
            self.is_gross = true;
            Judgement::Better
        } else if most_harm <= threshold {
            Judgement::Same
        } else {
            Judgement::Inconclusive
        };
    }
}

/// Whether the change is by a gross factor, or the sides' trials lie wholly apart and their medians
/// differ by one. `log_change` is the logarithm of new over base.
fn is_gross(sides: &Pair<Vec<f64>>, log_change: f64, unit: &str, are_windows_brief: bool) -> bool {
    let trials = sides.base.len().min(sides.new.len());
    let factor = if [LATENCY_UNIT, LAG_UNIT].contains(&unit) { GROSS_LATENCY } else { GROSS };
    let Pair { base, new } =
        sides.as_ref().map(|values| Spread::of(values.iter().copied()).expect("a side has values"));
    let are_apart = new.highest < base.lowest || base.highest < new.lowest;
    let are_far_apart = are_apart && (new.median / base.median).ln().abs() >= factor.ln();
    match trials {
        TRIALS_MIN.. => are_far_apart || log_change.abs() >= factor.ln(),
        _ if are_windows_brief => false,
        _ => (trials > 1 && are_far_apart) || log_change.abs() >= GROSS_WITHOUT_TRIALS.ln(),
    }
}
