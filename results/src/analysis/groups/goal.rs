//! Goals for watched groups.

use linerate_metrics::units::percent;
use linerate_metrics::{LagDoubt, WatchedGroup};

use super::diagnosis::is_behind;
use super::unknown::too_short;
use super::words::time;
use crate::schema::Outcome;

/// A rate is not judged if the group was out of sight for this share of the window.
const RATE_UNSEEN_SHARE_MAX: f64 = 0.5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum GroupGoal {
    /// No record stays uncommitted for longer.
    Lag { limit_us: u64 },
    /// It commits at least this share of what arrives.
    KeptUp { share: f64 },
}

impl GroupGoal {
    /// The worst of the groups decides. A figure that was not measured misses the goal.
    pub(crate) fn check(self, text: &str, groups: &[WatchedGroup]) -> Outcome {
        let worst = |of: fn(&WatchedGroup) -> f64| groups.iter().map(of).fold(0.0, f64::max);
        let not_measured = |why: &str| (format!("not measured: {why}"), false);
        let lag = worst(|group| group.lag_seconds_max);
        let unseen = worst(|group| group.unseen_seconds);
        let doubts = || groups.iter().flat_map(|group| &group.partitions).flat_map(|one| one.doubt);
        let (measured, is_met) = match self {
            Self::Lag { limit_us } if lag * 1e6 > limit_us as f64 => {
                let missed = Outcome::new(text, time(lag), false);
                return Outcome { excessive_lag_seconds: Some(lag), ..missed };
            }
            _ if groups.is_empty() || !groups.iter().all(|group| group.has_offsets) => {
                not_measured("it has never committed")
            }
            _ if doubts().any(|doubt| doubt == LagDoubt::PastEnd) => {
                not_measured("its commit is beyond the log's end")
            }
            _ if doubts().any(|doubt| doubt == LagDoubt::NoCommit) => {
                not_measured("a partition has no commit")
            }
            _ if groups.iter().any(|group| too_short(group, is_behind(group)).is_some()) => {
                not_measured("too short to tell")
            }
            Self::Lag { .. } if groups.iter().any(|group| group.expired_records > 0) => {
                not_measured("records expired before it committed them")
            }
            Self::Lag { limit_us } if unseen * 1e6 > limit_us as f64 => {
                not_measured("it could not always be seen")
            }
            Self::Lag { .. } if doubts().next().is_some() => {
                not_measured("its backlog's age is unknown")
            }
            Self::Lag { .. } => (time(lag), true),
            Self::KeptUp { .. }
                if worst(|group| group.unseen_seconds / group.seconds) > RATE_UNSEEN_SHARE_MAX =>
            {
                not_measured("it could not always be seen")
            }
            Self::KeptUp { .. } if groups.iter().any(|group| group.kept_up_share().is_none()) => {
                not_measured("nothing arrived")
            }
            Self::KeptUp { share } => {
                let least =
                    groups.iter().filter_map(WatchedGroup::kept_up_share).fold(1.0, f64::min);
                (percent(least), least >= share)
            }
        };
        Outcome::new(text, measured, is_met)
    }
}

#[cfg(test)]
mod tests {
    use linerate_metrics::WatchedPartition;

    use super::*;

    #[test]
    fn a_goal_is_not_met_by_what_could_not_be_seen() {
        let lag = GroupGoal::Lag { limit_us: 2_000_000 };
        let kept_up = GroupGoal::KeptUp { share: 0.97 };
        let is_met = |goal: GroupGoal, spoil: fn(&mut WatchedGroup)| {
            let mut group = WatchedGroup {
                has_offsets: true,
                seconds: 10.0,
                records_per_second: 5.0,
                arriving_records_per_second: 5.0,
                ..WatchedGroup::default()
            };
            spoil(&mut group);
            goal.check("", &[group]).is_met
        };
        for goal in [lag, kept_up] {
            assert!(is_met(goal, |_| {}));
            assert!(
                !is_met(goal, |group| group.has_offsets = false)
                    && !is_met(goal, |group| group.unseen_seconds = 9.0)
            );
        }
        fn doubt(group: &mut WatchedGroup, doubt: LagDoubt) {
            group.partitions.push(WatchedPartition { doubt: Some(doubt), ..Default::default() });
        }
        assert!(!is_met(lag, |group| doubt(group, LagDoubt::Undated)));
        assert!(!is_met(lag, |group| group.expired_records = 1));
        for goal in [lag, kept_up] {
            assert!(!is_met(goal, |group| doubt(group, LagDoubt::PastEnd)));
            assert!(!is_met(goal, |group| doubt(group, LagDoubt::NoCommit)));
        }
        assert!(!is_met(kept_up, |group| group.arriving_records_per_second = 0.0));
    }
}
