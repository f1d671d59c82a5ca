//! From the text of `result.json` to a result, whichever release wrote it.

use std::fmt;
use std::path::Path;

use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::error::ResultError;
use crate::schema::{FORMAT, Failure, RunResult};

const VERSION_WITHOUT_FAILURES: &str = "0.1.0";
/// A chart cannot draw a number of this size. Only a damaged file has one.
const FIGURE_LIMIT: f64 = 1e20;

/// `json` was read from `path`.
pub(crate) fn result(json: &[u8], path: &Path) -> Result<RunResult, ResultError> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let damaged = |cause| ResultError::Damaged { path: path.to_owned(), cause };
    let LargestNumber(largest) = serde_json::from_slice(json).map_err(damaged)?;
    let parsed = serde_json::from_slice::<RunResult>(json);
    let format = match &parsed {
        Ok(result) => result.format,
        // A newer format may have any shape, and must not be called damaged.
        Err(_) => serde_json::from_slice::<Versioned>(json).map_err(damaged)?.format,
    };
    if format > FORMAT {
        return Err(ResultError::Newer { path: path.to_owned(), found: format });
    }
    if largest >= FIGURE_LIMIT {
        return Err(damaged(Error::custom("a figure is out of range")));
    }
    let mut result = parsed.map_err(damaged)?;
    if result.failure.is_none() && result.versions.linerate == VERSION_WITHOUT_FAILURES {
        result.failure = failure_in(&result.conclusion);
    }
    // Before there was a choice, each record had a stamp.
    if result.scenario.contains_key("compression") {
        result.scenario.entry("stamp").or_insert("record".into());
    }
    Ok(result)
}

/// For a result without the key `failure`, in which only the conclusion's words keep its kind.
fn failure_in(conclusion: &str) -> Option<Failure> {
    match conclusion.split_once(Failure::COULD_NOT_FINISH) {
        Some((_, reason)) => {
            let reason = reason.trim_start_matches(": ").trim_end_matches('.');
            Some(Failure::CouldNotFinish(reason.to_owned()))
        }
        None => conclusion.starts_with(Failure::MISSED_GOALS).then_some(Failure::MissedGoals),
    }
}

/// The largest magnitude of any number in a JSON value. Finding it builds no tree, which matters
/// for a ledger of a million ranges.
#[derive(Default)]
struct LargestNumber(f64);

impl<'de> Deserialize<'de> for LargestNumber {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for LargestNumber {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("any JSON value")
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self, E> {
        Ok(Self(number.abs()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self, E> {
        Ok(Self(number as f64))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self, E> {
        Ok(Self(number.unsigned_abs() as f64))
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self(largest)) = items.next_element()? {
            self.0 = self.0.max(largest);
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some((IgnoredAny, Self(largest))) = fields.next_entry()? {
            self.0 = self.0.max(largest);
        }
        Ok(self)
    }
}
