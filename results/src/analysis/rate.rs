//! How far a run fell short of its set rate, and whether that fails it.

use linerate_metrics::units::percent;

use super::thresholds::RATE_TOLERANCE;
use crate::schema::RunResult;

/// A pause of this length at the window's edge shifts records out of it, and is no lack of capacity.
/// It excuses at most half of a window.
const EDGE_SECONDS: f64 = 0.2;

pub(super) struct Shortfall {
    pub(super) target_records_per_second: f64,
    /// Of the records that were due in the window.
    sent_share: f64,
    acknowledged_share: f64,
    pub(super) fails: bool,
}

impl Shortfall {
    /// `None` if the run kept its rate, or had none. `slack_records` is what the schedule itself can
    /// leave out at the window's edges.
    pub(super) fn of(run: &RunResult, slack_records: f64) -> Option<Self> {
        let generator = run.generator.as_ref()?;
        let target = generator.target_records_per_second?;
        let due = target * run.produce.seconds;
        let acknowledged = run.produce.records as f64;
        let missing = due - acknowledged;
        let unexplained = missing - target * run.outage_seconds();
        let at_edge = target * EDGE_SECONDS.min(run.produce.seconds / 2.0);
        let tolerated = (due * (1.0 - generator.min_rate)).max(slack_records + at_edge);
        (missing > (due * RATE_TOLERANCE).max(slack_records)).then(|| Self {
            target_records_per_second: target,
            sent_share: acknowledged.max(run.produce.sent_records as f64) / due,
            acknowledged_share: acknowledged / due,
            fails: unexplained > tolerated,
        })
    }

    pub(super) fn sentence(&self) -> String {
        let sent = percent(self.sent_share);
        let acknowledged = percent(self.acknowledged_share);
        if self.sent_share >= 1.0 - RATE_TOLERANCE {
            format!("Only {acknowledged} of the target rate was acknowledged in the window.")
        } else if self.sent_share - self.acknowledged_share > RATE_TOLERANCE {
            format!(
                "Only {sent} of the target rate was sent, and {acknowledged} acknowledged in the window."
            )
        } else {
            format!("Only {sent} of the target rate was sent.")
        }
    }
}
