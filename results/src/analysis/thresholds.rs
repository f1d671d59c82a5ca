//! Thresholds that the verdict and the diagnosis share.

/// A rate within this share of its target counts as met.
pub(crate) const RATE_TOLERANCE: f64 = 0.02;
/// A core or disk that is busy for this share of the time is at its limit.
pub(crate) const SATURATED: f64 = 0.9;
/// CPU time comes in ticks of 10 ms, which says little about a shorter window.
pub(crate) const CPU_SECONDS_MIN: f64 = 0.5;
