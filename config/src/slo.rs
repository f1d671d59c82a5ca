//! `--slo`: the goals that a run must meet.

use std::str::FromStr;

use linerate_results::{Goal, LatencyPercentile, Outcome, RunResult};
use serde::{Serialize, Serializer};

use crate::key_value::plain_key_values;
use crate::quantity::{Rate, Span};

const CURE: &str = "write goals like p99=10ms,ack-p99.9=50ms,rate=100MB/s";

/// Each goal with its text.
#[derive(Debug, Clone, PartialEq)]
pub struct Slo(pub Vec<(String, Objective)>);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Objective {
    Rate(Goal),
    Latency { percentile: LatencyPercentile, limit_us: u64 },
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
    pub fn check(&self, result: &RunResult) -> Vec<Outcome> {
        let check = |(typed, objective): &(String, Objective)| match *objective {
            Objective::Rate(goal) => goal.check(typed, result),
            Objective::Latency { percentile, limit_us } => {
                percentile.check(limit_us, typed, result)
            }
        };
        self.0.iter().map(check).collect()
    }

    /// Each goal for a latency, with its limit in microseconds.
    pub fn latency_limits(&self) -> impl Iterator<Item = (LatencyPercentile, u64)> {
        self.0.iter().filter_map(|(_, objective)| match *objective {
            Objective::Latency { percentile, limit_us } => Some((percentile, limit_us)),
            Objective::Rate(_) => None,
        })
    }
}

fn objective(typed: &str) -> Result<Objective, &'static str> {
    let (name, limit) = typed.split_once('=').ok_or(CURE)?;
    if name.trim().eq_ignore_ascii_case("rate") {
        return limit.parse::<Rate>()?.as_goal().map(Objective::Rate).ok_or(CURE);
    }
    Ok(Objective::Latency {
        percentile: name.parse().map_err(|_| CURE)?,
        limit_us: limit.parse::<Span>()?.microseconds(),
    })
}

impl Serialize for Slo {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(
            &Vec::from_iter(self.0.iter().map(|(typed, _)| typed.as_str())).join(","),
        )
    }
}

plain_key_values!(Slo);
