//! How much of a run's load the brokers took, and whether their errors explain the rest.

use linerate_metrics::units::{count, percent};

use crate::schema::RunResult;

/// Of the records that were sent.
const FAILED_SHARE_MAX: f64 = 0.01;
/// Of the window. A shorter stall, as for a new topic's leader, does not explain a missed rate.
const STALLED_SHARE_MAX: f64 = 0.05;
/// How the conclusion of a run that broke down says so.
pub(crate) const COULD_NOT_FINISH: &str = "The run could not finish";

/// Why too little was acknowledged for a pass. A run with strikes expects failures.
pub(crate) fn send_failure(run: &RunResult) -> Option<String> {
    let generator = run.generator.as_ref().filter(|_| run.strikes.is_empty())?;
    let failed = generator.refused.saturating_add(generator.unknown);
    let sent = failed.saturating_add(run.verify.acknowledged);
    if failed as f64 > FAILED_SHARE_MAX * sent as f64 {
        let [failed, sent] = [failed, sent].map(count);
        Some(format!(
            "{failed} of {sent} records were refused or unanswered, which is above {}.",
            percent(FAILED_SHARE_MAX)
        ))
    } else {
        (run.produce.records == 0)
            .then(|| "No record was acknowledged in the measured window.".to_owned())
    }
}

/// The error that is why the run broke down, failed or missed its rate. It has its conclusion
/// and its warnings.
pub(crate) fn deciding_error(run: &RunResult) -> Option<&str> {
    let of_consumers = run.consumers.as_ref().and_then(|facts| facts.first_error.as_deref());
    let of_producers = run.generator.as_ref().and_then(|facts| facts.first_error.as_deref());
    if let Some((_, reason)) = run.conclusion.split_once(COULD_NOT_FINISH) {
        let reason = reason.trim_start_matches(": ").trim_end_matches('.');
        return of_producers.or(of_consumers).map(|_| reason);
    }
    let generator = run.generator.as_ref()?;
    let stall_seconds = generator.longest_stall.map_or(0.0, |stall| stall.seconds);
    let has_cost_rate = run.has_warning("rate_missed")
        && (generator.refused > 0 || stall_seconds > STALLED_SHARE_MAX * run.produce.seconds);
    of_producers.filter(|_| has_cost_rate || send_failure(run).is_some())
}
