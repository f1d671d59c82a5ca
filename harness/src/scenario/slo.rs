//! `--slo`: the goals that a run must meet.

use std::fmt;
use std::str::FromStr;

use linerate_results::{Goal, GroupGoal, LatencyPercentile, Outcome, ResultFile};
use linerate_settings::plain_key_values;
use linerate_settings::quantity::{Span, percentage};
use serde::{Serialize, Serializer};

use super::rate::Rate;

const CURE: &str = "write goals like p99=10ms,ack-p99.9=50ms,rate=100MB/s,lag=5s";

/// Each goal with its text.
#[derive(Debug, Clone, PartialEq)]
pub struct Slo(pub Vec<(String, Objective)>);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Objective {
    Rate(Goal),
    Latency {
        percentile: LatencyPercentile,
        limit_us: u64,
    },
    /// For every watched group.
    Group(GroupGoal),
}

impl FromStr for Slo {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.split(',')
            .map(|typed| Ok((typed.trim().to_owned(), objective(typed)?)))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl Slo {
    pub fn check(&self, result: &ResultFile) -> Vec<Outcome> {
        let check = |(typed, objective): &(String, Objective)| match *objective {
            Objective::Rate(goal) => goal.check(typed, result),
            Objective::Group(goal) => goal.check(typed, &result.watched),
            Objective::Latency { percentile, limit_us } => {
                percentile.check(limit_us, typed, result)
            }
        };
        self.0.iter().map(check).collect()
    }

    pub(crate) fn has_rate(&self) -> bool {
        self.0.iter().any(|(_, objective)| matches!(objective, Objective::Rate(_)))
    }

    pub(crate) fn needs_group(&self) -> bool {
        self.0.iter().any(|(_, objective)| matches!(objective, Objective::Group(_)))
    }

    /// Whether all its goals are for watched groups.
    pub fn is_only_for_groups(&self) -> bool {
        self.0.iter().all(|(_, objective)| matches!(objective, Objective::Group(_)))
    }

    /// Each goal for a latency, with its limit in microseconds.
    pub fn latency_limits(&self) -> impl Iterator<Item = (LatencyPercentile, u64)> {
        self.0.iter().filter_map(|(_, objective)| match *objective {
            Objective::Latency { percentile, limit_us } => Some((percentile, limit_us)),
            Objective::Rate(_) | Objective::Group(_) => None,
        })
    }
}

fn objective(typed: &str) -> Result<Objective, &'static str> {
    let (name, limit) = typed.split_once('=').ok_or(CURE)?;
    Ok(match name.trim().to_lowercase().as_str() {
        "rate" => Objective::Rate(limit.parse::<Rate>()?.as_goal().ok_or(CURE)?),
        "lag" => {
            Objective::Group(GroupGoal::Lag { limit_us: limit.parse::<Span>()?.microseconds() })
        }
        "group-rate" => Objective::Group(GroupGoal::KeptUp { share: percentage(limit)? }),
        _ => Objective::Latency {
            percentile: name.parse().map_err(|_| CURE)?,
            limit_us: limit.parse::<Span>()?.microseconds(),
        },
    })
}

impl fmt::Display for Slo {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&Vec::from_iter(self.0.iter().map(|(typed, _)| typed.as_str())).join(","))
    }
}

impl Serialize for Slo {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

plain_key_values!(Slo);
