//! Goals for watched groups.

use linerate_metrics::WatchedGroup;
use linerate_metrics::units::percent;

use super::words::time;
use crate::schema::Outcome;

#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum GroupGoal {
    /// No record stays uncommitted for longer.
    Lag { limit_us: u64 },
    /// It commits at least this share of what arrives.
    KeptUp { share: f64 },
}

impl GroupGoal {
    /// By the worst of the groups. One that could not be seen, or has no partition, fails it.
    pub fn check(self, typed: &str, groups: &[WatchedGroup]) -> Outcome {
        let is_unseen = |group: &WatchedGroup| group.partitions.is_empty() || group.seconds == 0.0;
        let (measured, is_met) = match self {
            _ if groups.is_empty() || groups.iter().any(is_unseen) => {
                ("not measured".to_owned(), false)
            }
            Self::Lag { limit_us } => {
                let seconds = groups.iter().map(|group| group.lag_seconds_max).fold(0.0, f64::max);
                (time(seconds), seconds * 1e6 <= limit_us as f64)
            }
            Self::KeptUp { share } => {
                let least =
                    groups.iter().filter_map(WatchedGroup::kept_up_share).fold(1.0, f64::min);
                (percent(least), least >= share)
            }
        };
        Outcome { goal: typed.to_owned(), measured, is_met }
    }
}
