//! The interval of a change, from a number of trials that was fixed beforehand.

use distrs::StudentsT;

/// The noise cannot be estimated from fewer trials.
pub(super) const TRIALS_MIN: usize = 3;
/// The chance that the true change lies beyond one given end of its interval. Over nine metrics, it
/// keeps false alarms below one in twenty.
pub(super) const RISK: f64 = 0.005;

/// The logarithm of new over base. Logarithms are used because the noise is proportional to the figure.
pub(super) struct LogChange {
    pub(super) estimate: f64,
    /// `None` if there are too few trials.
    pub(super) interval: Option<Interval>,
}

/// The range in which the true value lies.
#[derive(Clone, Copy)]
pub(crate) struct Interval {
    pub(crate) low: f64,
    pub(crate) high: f64,
}

pub(super) fn geometric_mean(values: &[f64]) -> f64 {
    log_mean(values).mean.exp()
}

/// A mean of logarithms, and how well it is known.
struct LogMean {
    mean: f64,
    /// Of the mean, and not of one value.
    variance: f64,
    degrees_of_freedom: f64,
}

fn log_mean(values: &[f64]) -> LogMean {
    let count = values.len() as f64;
    let mean = values.iter().map(|value| value.ln()).sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value.ln() - mean).powi(2)).sum();
    // Trials that agree exactly must not cause a division by zero.
    let variance = (squares / (count - 1.0) / count).max(1e-12);
    LogMean { mean, variance, degrees_of_freedom: count - 1.0 }
}

/// With the interval of Student's t distribution.
fn student(LogMean { mean, variance, degrees_of_freedom }: LogMean, trials: usize) -> LogChange {
    let interval = (trials >= TRIALS_MIN).then(|| {
        let margin = StudentsT::ppf(1.0 - RISK, degrees_of_freedom) * variance.sqrt();
        Interval { low: mean - margin, high: mean + margin }
    });
    LogChange { estimate: mean, interval }
}

/// By Welch's test, which allows the two sides different noise.
pub(super) fn welch(base: &[f64], new: &[f64]) -> LogChange {
    let before = log_mean(base);
    let after = log_mean(new);
    let variance = before.variance + after.variance;
    let weight = |side: &LogMean| side.variance.powi(2) / side.degrees_of_freedom;
    let degrees_of_freedom = variance.powi(2) / (weight(&before) + weight(&after));
    let difference = LogMean { mean: after.mean - before.mean, variance, degrees_of_freedom };
    student(difference, base.len().min(new.len()))
}

/// From each pair's ratio, which cancels the machine's drift.
pub(super) fn paired(ratios: &[f64]) -> LogChange {
    student(log_mean(ratios), ratios.len())
}
