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
    pub(super) interval: Option<[f64; 2]>,
}

pub(super) fn geometric_mean(values: &[f64]) -> f64 {
    log_mean(values).0.exp()
}

/// The mean of the logarithms, the variance of that mean, and the degrees of freedom.
fn log_mean(values: &[f64]) -> (f64, f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().map(|value| value.ln()).sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value.ln() - mean).powi(2)).sum();
    // Trials that agree exactly must not cause a division by zero.
    (mean, (squares / (count - 1.0) / count).max(1e-12), count - 1.0)
}

fn student(estimate: f64, variance: f64, freedom: f64, trials: usize) -> LogChange {
    let interval = (trials >= TRIALS_MIN).then(|| {
        let margin = StudentsT::ppf(1.0 - RISK, freedom) * variance.sqrt();
        [estimate - margin, estimate + margin]
    });
    LogChange { estimate, interval }
}

pub(super) fn welch(base: &[f64], new: &[f64]) -> LogChange {
    let [(base_mean, base_variance, base_freedom), (new_mean, new_variance, new_freedom)] =
        [base, new].map(log_mean);
    let variance = base_variance + new_variance;
    let freedom = variance.powi(2)
        / (base_variance.powi(2) / base_freedom + new_variance.powi(2) / new_freedom);
    student(new_mean - base_mean, variance, freedom, base.len().min(new.len()))
}

/// From each pair's ratio, which cancels the machine's drift.
pub(super) fn paired(ratios: &[f64]) -> LogChange {
    let (mean, variance, freedom) = log_mean(ratios);
    student(mean, variance, freedom, ratios.len())
}
