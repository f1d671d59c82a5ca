//! How much of a run's load the brokers took, and whether their errors explain the rest.

use crate::model::RunResult;
use crate::units::{count, percent};

/// Of the records that were sent.
const FAILED_SHARE_MAX: f64 = 0.01;
/// Of the window. A shorter stall, as for a new topic's leader, does not explain a missed rate.
const STALLED_SHARE_MAX: f64 = 0.05;
/// How the conclusion of a run that broke down says so.
pub(crate) const COULD_NOT_FINISH: &str = "The run could not finish";

impl RunResult {
    /// Why too little was acknowledged for a pass. A run with strikes expects failures.
    pub(crate) fn send_failure(&self) -> Option<String> {
        let generator = self.generator.as_ref().filter(|_| self.strikes.is_empty())?;
        let failed = generator.refused.saturating_add(generator.unknown);
        let sent = failed.saturating_add(self.verify.acknowledged);
        if failed as f64 > FAILED_SHARE_MAX * sent as f64 {
            let [failed, sent] = [failed, sent].map(count);
            Some(format!(
                "{failed} of {sent} records were refused or unanswered, which is above {}.",
                percent(FAILED_SHARE_MAX)
            ))
        } else {
            (self.produce.records == 0)
                .then(|| "No record was acknowledged in the measured window.".to_owned())
        }
    }

    /// The error that is why the run broke down, failed or missed its rate. It has its conclusion
    /// and its warnings.
    pub(crate) fn deciding_error(&self) -> Option<&str> {
        let of_consumers = self.consumers.as_ref().and_then(|facts| facts.first_error.as_deref());
        let of_producers = self.generator.as_ref().and_then(|facts| facts.first_error.as_deref());
        if let Some((_, reason)) = self.conclusion.split_once(COULD_NOT_FINISH) {
            let reason = reason.trim_start_matches(": ").trim_end_matches('.');
            return of_producers.or(of_consumers).map(|_| reason);
        }
        let generator = self.generator.as_ref()?;
        let stall_seconds = generator.longest_stall.map_or(0.0, |stall| stall.seconds);
        let has_cost_rate = self.has_warning("rate_missed")
            && (generator.refused > 0 || stall_seconds > STALLED_SHARE_MAX * self.produce.seconds);
        of_producers.filter(|_| has_cost_rate || self.send_failure().is_some())
    }
}
