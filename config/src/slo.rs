//! `--slo`: the goals that a run must meet.

use std::str::FromStr;

use linerate_results::{Goal, Outcome, Percentile, RunResult};
use serde::{Serialize, Serializer};

use crate::key_value::plain_key_values;
use crate::quantity::{Rate, Span};

const CURE: &str = "write goals like p99=10ms,ack-p99.9=50ms,rate=100MB/s";

/// Each goal with its text.
#[derive(Debug, Clone, PartialEq)]
pub struct Slo(pub Vec<(String, Goal)>);

impl FromStr for Slo {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.split(',')
            .map(|typed| Ok((typed.trim().to_owned(), goal(typed)?)))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl Slo {
    pub fn check(&self, result: &RunResult) -> Vec<Outcome> {
        self.0.iter().map(|(typed, goal)| goal.check(typed, result)).collect()
    }
}

fn goal(typed: &str) -> Result<Goal, &'static str> {
    let (name, limit) = typed.split_once('=').ok_or(CURE)?;
    let name = name.trim().to_lowercase().replace('.', "");
    let percentile = match name.trim_start_matches("ack-") {
        "p50" => Percentile::P50,
        "p90" => Percentile::P90,
        "p99" => Percentile::P99,
        "p999" => Percentile::P999,
        "p9999" => Percentile::P9999,
        "max" => Percentile::Max,
        _ if name == "rate" => return limit.parse::<Rate>()?.as_goal().ok_or(CURE),
        _ => return Err(CURE),
    };
    Ok(Goal::Latency {
        percentile,
        is_ack: name.starts_with("ack-"),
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
