//! `--slo`: the goals that a run must meet.

use std::fmt;
use std::str::FromStr;

use linerate_results::{Goal, GroupGoal, LatencyPercentile, WrittenGoal};
use linerate_settings::plain_key_values;
use linerate_settings::quantity::{Span, percentage};
use serde::{Serialize, Serializer};

use super::rate::Rate;

const CURE: &str = "write goals like p99=10ms,ack-p99.9=50ms,rate=100MB/s,lag=5s";

#[derive(Debug, Clone, PartialEq)]
pub struct Slo(pub Vec<WrittenGoal>);

impl FromStr for Slo {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.split(',')
            .map(|typed| Ok(WrittenGoal { text: typed.trim().to_owned(), goal: goal(typed)? }))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl Slo {
    fn goals(&self) -> impl Iterator<Item = Goal> {
        self.0.iter().map(|written| written.goal)
    }

    pub(crate) fn has_rate(&self) -> bool {
        self.goals()
            .any(|goal| matches!(goal, Goal::RecordsPerSecond(_) | Goal::PayloadBytesPerSecond(_)))
    }

    pub(crate) fn needs_group(&self) -> bool {
        self.goals().any(|goal| matches!(goal, Goal::Group(_)))
    }

    /// Whether all its goals are for watched groups.
    pub fn is_only_for_groups(&self) -> bool {
        self.goals().all(|goal| matches!(goal, Goal::Group(_)))
    }

    /// Each goal for a latency, with its limit in microseconds.
    pub fn latency_limits(&self) -> impl Iterator<Item = (LatencyPercentile, u64)> {
        self.goals().filter_map(|goal| match goal {
            Goal::Latency { percentile, limit_us } => Some((percentile, limit_us)),
            Goal::RecordsPerSecond(_) | Goal::PayloadBytesPerSecond(_) | Goal::Group(_) => None,
        })
    }
}

fn goal(typed: &str) -> Result<Goal, &'static str> {
    let (name, limit) = typed.split_once('=').ok_or(CURE)?;
    Ok(match name.trim().to_lowercase().as_str() {
        "rate" => limit.parse::<Rate>()?.as_goal().ok_or(CURE)?,
        "lag" => Goal::Group(GroupGoal::Lag { limit_us: limit.parse::<Span>()?.microseconds() }),
        "group-rate" => Goal::Group(GroupGoal::KeptUp { share: percentage(limit)? }),
        _ => Goal::Latency {
            percentile: name.parse().map_err(|_| CURE)?,
            limit_us: limit.parse::<Span>()?.microseconds(),
        },
    })
}

impl fmt::Display for Slo {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&Vec::from_iter(self.0.iter().map(|goal| goal.text.as_str())).join(","))
    }
}

impl Serialize for Slo {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

plain_key_values!(Slo);
