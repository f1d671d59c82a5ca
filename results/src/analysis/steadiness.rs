//! How evenly bytes moved through a window.

use linerate_metrics::Flow;

const INTERVALS_MIN: usize = 6;

/// The median deviation of a counter's rate from its median, as a share of that, in `flow`'s
/// window. Each of `samples` is a time and a count.
pub fn unsteadiness(flow: &Flow, samples: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let window = flow.start_seconds..=flow.start_seconds + flow.seconds;
    let inside = Vec::from_iter(samples.filter(|(seconds, _)| window.contains(seconds)));
    let rate = |pair: &[(f64, f64)]| (pair[1].1 - pair[0].1) / (pair[1].0 - pair[0].0);
    let rates = Vec::from_iter(inside.windows(2).map(rate));
    let usual = median(rates.clone()).filter(|usual| *usual > 0.0)?;
    median(rates.iter().map(|one| (one / usual - 1.0).abs()).collect())
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().filter(|_| values.len() >= INTERVALS_MIN)
}
