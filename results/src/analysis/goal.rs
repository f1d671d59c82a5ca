//! Goals that a single run must meet, as `--slo` gives them.

use linerate_metrics::units::{duration, payload_rate, record_rate};

use super::groups::GroupGoal;
use super::percentile::LatencyPercentile;
use crate::schema::{Failure, Outcome, RunResult, Verdict};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Goal {
    /// The least rate at the far end, for each subscription.
    RecordsPerSecond(f64),
    /// The same in bytes of payload.
    PayloadBytesPerSecond(f64),
    Latency {
        percentile: LatencyPercentile,
        limit_us: u64,
    },
    /// For every watched group.
    Group(GroupGoal),
}

/// A goal with the text that the user wrote for it, like `p99=10ms`.
#[derive(Debug, Clone, PartialEq)]
pub struct WrittenGoal {
    pub text: String,
    pub goal: Goal,
}

/// Parses the value of `--slo`. Quantities are parsed above this crate, so the caller gives it.
pub type GoalParser = fn(&str) -> Result<Vec<WrittenGoal>, &'static str>;

impl RunResult {
    /// Stores the outcome of each goal. Call it before the run is judged.
    pub fn check_goals(&mut self, goals: &[WrittenGoal]) {
        self.goals = goals.iter().map(|goal| check(goal, self)).collect();
    }
}

/// A figure that was not measured misses its goal.
fn check(WrittenGoal { text, goal }: &WrittenGoal, run: &RunResult) -> Outcome {
    let last = run.last_flow();
    let at_least = |least: f64, total: f64, show: fn(f64) -> String| {
        let rate = total / run.subscriptions() as f64;
        Outcome::new(text, show(rate), rate >= least)
    };
    match *goal {
        Goal::RecordsPerSecond(least) => at_least(least, last.records_per_second, record_rate),
        Goal::PayloadBytesPerSecond(least) => {
            at_least(least, last.payload_bytes_per_second, payload_rate)
        }
        Goal::Latency { percentile, limit_us } => match percentile.microseconds_in(run) {
            Some(found_us) => Outcome::new(text, duration(found_us), found_us <= limit_us),
            None => Outcome::new(text, "not measured".to_owned(), false),
        },
        Goal::Group(goal) => goal.check(text, &run.watched),
    }
}

/// Fails a run that would pass, because it `missed` goals or their rate.
pub(super) fn fail_for_missing(run: &mut RunResult, missed: &str) {
    run.verdict = Verdict::Fail;
    run.failure = Some(Failure::MissedGoals);
    run.conclusion = format!("{} {missed}.", Failure::MISSED_GOALS);
}
