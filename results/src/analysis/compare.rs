//! The regression gate: each metric of two results, judged against the noise between their trials.

use distrs::StudentsT;

use super::metric::{METRICS, Metric};
use super::trials::all_trials;
use super::workload::{KeyRule, first_release_rule, unlike_keys_by};
use crate::schema::{Hardware, ResultFile, RunResult, Trial, Verdict};

/// The noise cannot be estimated from fewer trials.
const TRIALS_MIN: usize = 3;
/// The confidence of each end of an interval. Over nine metrics, it keeps false alarms below one in
/// twenty.
const CONFIDENCE: f64 = 0.995;

#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    #[error("the workloads differ in {}; run both with the same scenario", .0.join(", "))]
    Unlike(Vec<String>),
    #[error("the {0} run's verdict is `{1}`, so its figures are no measure; run it again")]
    Unsound(&'static str, &'static str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Judgement {
    Better,
    Same,
    Worse,
    Inconclusive,
}

pub struct Row {
    pub(crate) metric: &'static Metric,
    /// Sorted, and not empty.
    pub(crate) base: Vec<f64>,
    pub(crate) new: Vec<f64>,
    /// The relative change in the geometric mean: 0.1 is 10% more.
    pub(crate) change: f64,
    /// Where the true change lies, given enough trials.
    pub(crate) interval: Option<[f64; 2]>,
    pub(crate) judgement: Judgement,
}

pub struct Comparison {
    pub(crate) name: String,
    pub(crate) threshold: f64,
    /// Why the new run is worse, whatever its figures.
    pub(crate) fault: Option<String>,
    pub(crate) warnings: Vec<String>,
    pub(crate) rows: Vec<Row>,
}

pub(crate) fn has_like_hardware(one: &RunResult, other: &RunResult) -> bool {
    let [one, other] = [one, other].map(|run| {
        let (Hardware { cpu, cores, memory_bytes, .. }, brokers) =
            (&run.hardware, run.cluster.brokers);
        let hosts = run.fleet.as_ref().map(|fleet| fleet.workers.len());
        (
            cpu,
            cores,
            memory_bytes >> 30,
            brokers,
            hosts,
            ["server-cores", "client-cores"].map(|key| run.key(key)),
        )
    });
    one == other
}

impl Comparison {
    /// `threshold` is the share by which a metric may get worse.
    pub fn new(base: &RunResult, new: &RunResult, threshold: f64) -> Result<Self, CompareError> {
        Self::by(first_release_rule, base, new, threshold, false)
    }

    /// Compares pair by pair. For runs whose trials were interleaved, so that trials with the same
    /// index ran next to each other.
    pub fn of_pairs(
        base: &RunResult,
        new: &RunResult,
        threshold: f64,
    ) -> Result<Self, CompareError> {
        Self::by(first_release_rule, base, new, threshold, true)
    }

    /// [`Self::new`] or [`Self::of_pairs`], with a rule for the keys.
    pub fn by(
        rule: KeyRule,
        base: &RunResult,
        new: &RunResult,
        threshold: f64,
        is_paired: bool,
    ) -> Result<Self, CompareError> {
        let keys = unlike_keys_by(rule, base, new);
        match (base.verdict, new.verdict) {
            (verdict @ (Verdict::Fail | Verdict::Interrupted), _) => {
                return Err(CompareError::Unsound("base", verdict.as_str()));
            }
            (_, verdict @ Verdict::Interrupted) => {
                return Err(CompareError::Unsound("new", verdict.as_str()));
            }
            _ if !keys.is_empty() => return Err(CompareError::Unlike(keys)),
            _ => {}
        }
        let (before, after) = (all_trials(base), all_trials(new));
        let mut warnings = Vec::new();
        if !has_like_hardware(base, new) {
            warnings.push("The runs had different CPUs, cores, memory or brokers, which may explain any change.".to_owned());
        }
        if before.len().min(after.len()) < TRIALS_MIN {
            warnings.push(format!("Noise cannot be judged from fewer than {TRIALS_MIN} trials of each. Run both with --repeat 5."));
        }
        let all_have = |trials: &[Trial], metric: &Metric| {
            trials.iter().all(|trial| trial.contains_key(metric.name))
        };
        let vanished = METRICS.iter().find(|metric| {
            metric.is_more_better && all_have(&before, metric) && !all_have(&after, metric)
        });
        let stopped = vanished.map(|metric| {
            format!("In a trial of the new run, `{}` moved nothing inside the window.", metric.name)
        });
        Ok(Self {
            name: new.name.clone(),
            threshold,
            fault: (new.verdict == Verdict::Fail).then(|| new.conclusion.clone()).or(stopped),
            warnings,
            rows: METRICS
                .iter()
                .filter_map(|metric| Row::new(metric, &before, &after, threshold, is_paired))
                .collect(),
        })
    }

    /// Warns if the clients, or the runs' own servers, did their I/O in different ways.
    pub fn noting_io(mut self, base: &ResultFile, new: &ResultFile) -> Self {
        let [(clients, server), (new_clients, new_server)] =
            [base, new].map(|file| file.instrument.io_of(file));
        if clients != new_clients || server.zip(new_server).is_some_and(|(old, new)| old != new) {
            let [base, new] = [base, new].map(|file| file.instrument.describe_io(file));
            self.warnings.push(format!(
                "The runs' I/O differed, which may explain any change: the base had {base}, and the new one {new}. Choose it with --io."
            ));
        }
        self
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub fn judgement(&self) -> Judgement {
        let any = |judgement: &Judgement| self.rows.iter().any(|row| row.judgement == *judgement);
        match self.fault {
            Some(_) => Judgement::Worse,
            None if self.rows.is_empty() => Judgement::Inconclusive,
            None => [Judgement::Worse, Judgement::Inconclusive, Judgement::Better]
                .into_iter()
                .find(any)
                .unwrap_or(Judgement::Same),
        }
    }
}

impl Row {
    fn new(
        metric: &'static Metric,
        before: &[Trial],
        after: &[Trial],
        threshold: f64,
        is_paired: bool,
    ) -> Option<Self> {
        let [mut base, mut new] = [before, after].map(|trials| {
            Vec::from_iter(
                trials
                    .iter()
                    .filter_map(|trial| trial.get(metric.name))
                    .copied()
                    .filter(|value| *value > 0.0),
            )
        });
        if base.is_empty() || new.is_empty() {
            return None;
        }
        let is_whole = [base.len(), new.len(), after.len()] == [before.len(); 3];
        let (difference, margin) = if is_paired && is_whole {
            log_ratio(&base, &new)
        } else {
            log_difference(&base, &new)
        };
        let margin = margin.filter(|_| base.len().min(new.len()) >= TRIALS_MIN);
        [&mut base, &mut new].into_iter().for_each(|values| values.sort_by(f64::total_cmp));
        let interval =
            margin.map(|margin| [difference - margin, difference + margin].map(f64::exp_m1));
        let change = difference.exp_m1();
        let judgement = interval.map_or(Judgement::Inconclusive, |[low, high]| {
            let [least_harm, harm, most_harm] =
                if metric.is_more_better { [-high, -change, -low] } else { [low, change, high] };
            if harm > threshold && least_harm > 0.0 {
                Judgement::Worse
            } else if -harm > threshold && most_harm < 0.0 {
                Judgement::Better
            } else if most_harm <= threshold {
                Judgement::Same
            } else {
                Judgement::Inconclusive
            }
        });
        Some(Self { metric, base, new, change, interval, judgement })
    }
}

/// The mean of the logarithms, the variance of that mean, and the degrees of freedom. Logarithms
/// are used because the noise is proportional to the figure.
fn log_mean(values: &[f64]) -> (f64, f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().map(|value| value.ln()).sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value.ln() - mean).powi(2)).sum();
    // Trials that agree exactly must not cause a division by zero.
    (mean, (squares / (count - 1.0) / count).max(1e-12), count - 1.0)
}

fn margin(variance: f64, freedom: f64) -> Option<f64> {
    (freedom >= 1.0).then(|| StudentsT::ppf(CONFIDENCE, freedom) * variance.sqrt())
}

/// Welch's interval: its middle, and half its width.
fn log_difference(base: &[f64], new: &[f64]) -> (f64, Option<f64>) {
    let [(base_mean, base_variance, base_freedom), (new_mean, new_variance, new_freedom)] =
        [base, new].map(log_mean);
    let variance = base_variance + new_variance;
    let freedom = variance.powi(2)
        / (base_variance.powi(2) / base_freedom + new_variance.powi(2) / new_freedom);
    (new_mean - base_mean, margin(variance, freedom))
}

/// Like [`log_difference`], but from each pair's ratio, which cancels the machine's drift.
fn log_ratio(base: &[f64], new: &[f64]) -> (f64, Option<f64>) {
    let (mean, variance, freedom) =
        log_mean(&Vec::from_iter(new.iter().zip(base).map(|(new, base)| new / base)));
    (mean, margin(variance, freedom))
}
