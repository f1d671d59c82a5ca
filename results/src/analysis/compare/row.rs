//! The judgement of one metric.

use super::interval::{LogChange, TRIALS_MIN, geometric_mean, paired, welch};
use super::rules::Method;
use super::sequential::{pairs_needed, sequential};
use super::trial_values::TrialValues;
use crate::analysis::metric::{LAG_UNIT, LATENCY_UNIT, lowest_median_highest, median};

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
    /// Of the base and of the new run, in the order of the trials. Each has some value.
    pub(crate) values: [Vec<Option<f64>>; 2],
    /// Their geometric means, or in a sequential comparison their medians.
    pub(crate) centres: [f64; 2],
    /// New over base.
    pub(crate) ratio: f64,
    /// Where the true ratio lies, given enough trials.
    pub(crate) interval: Option<[f64; 2]>,
    pub(crate) threshold: f64,
    pub(crate) judgement: Judgement,
    /// Its size decided, and not its interval.
    pub(crate) is_gross: bool,
    /// Whether it counts towards the judgement of the whole.
    pub(crate) decides: bool,
}

impl Row {
    /// `None` unless both sides have a value. `are_windows_brief` if one trial says next to nothing.
    pub(super) fn new(
        [base, new]: [TrialValues; 2],
        threshold: f64,
        method: Method,
        are_windows_brief: bool,
    ) -> Option<Self> {
        if base.is_empty() || new.is_empty() {
            return None;
        }
        let [before, after] =
            [&base, &new].map(|side| Vec::from_iter(side.values.iter().flatten().copied()));
        let pairs = base.values.iter().zip(&new.values);
        let ratios = Vec::from_iter(pairs.filter_map(|(base, new)| Some((*new)? / (*base)?)));
        let is_whole = [base.values.len(), new.values.len()] == [ratios.len(); 2];
        let means = [&before, &after].map(|values| geometric_mean(values));
        let (LogChange { estimate, interval }, centres) = match method {
            Method::Sequential { .. } if ratios.is_empty() => return None,
            Method::Sequential { .. } => {
                let [before, after] = [&before, &after].map(|side| median(side.iter().copied()));
                // No earlier look could decide, so this is the only one, and a fixed test is valid.
                let is_only_look = method == Method::Sequential { is_last_look: true }
                    && ratios.len() < pairs_needed();
                (
                    if is_only_look { paired(&ratios) } else { sequential(&ratios) },
                    [before?, after?],
                )
            }
            Method::Paired if is_whole => (paired(&ratios), means),
            Method::Paired | Method::Independent => (welch(&before, &after), means),
        };
        // Applied at every look, the rule would add to the false alarms each time.
        let is_large = method != Method::Sequential { is_last_look: false }
            && is_gross([&before, &after], estimate, new.unit, are_windows_brief);
        let mut row = Self {
            name: new.name,
            unit: new.unit,
            is_more_better: new.is_more_better,
            values: [base.values, new.values],
            centres,
            ratio: estimate.exp(),
            interval: interval.map(|ends| ends.map(f64::exp)),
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
        let harms =
            self.interval.map_or([f64::NEG_INFINITY, f64::INFINITY], |ends| ends.map(harm_of));
        let least_harm = harms[0].min(harms[1]);
        let most_harm = harms[0].max(harms[1]);
        (self.judgement, self.is_gross) = if harm > threshold && least_harm > 0.0 {
            (Judgement::Worse, false)
        } else if -harm > threshold && most_harm < 0.0 {
            (Judgement::Better, false)
        } else if is_large && harm > threshold {
            (Judgement::Worse, true)
        } else if is_large && harm < 0.0 {
            (Judgement::Better, true)
        } else if most_harm <= threshold {
            (Judgement::Same, false)
        } else {
            (Judgement::Inconclusive, false)
        };
    }
}

/// Whether the change is by a gross factor, or the sides' trials lie wholly apart and their medians
/// differ by one. `log_change` is the logarithm of new over base.
fn is_gross(sides: [&[f64]; 2], log_change: f64, unit: &str, are_windows_brief: bool) -> bool {
    let trials = sides[0].len().min(sides[1].len());
    let factor = if [LATENCY_UNIT, LAG_UNIT].contains(&unit) { GROSS_LATENCY } else { GROSS };
    let [[base_low, base, base_high], [new_low, new, new_high]] = sides
        .map(|values| lowest_median_highest(values.iter().copied()).expect("a side has values"));
    let are_far_apart =
        (new_high < base_low || base_high < new_low) && (new / base).ln().abs() >= factor.ln();
    match trials {
        TRIALS_MIN.. => are_far_apart || log_change.abs() >= factor.ln(),
        _ if are_windows_brief => false,
        _ => (trials > 1 && are_far_apart) || log_change.abs() >= GROSS_WITHOUT_TRIALS.ln(),
    }
}
