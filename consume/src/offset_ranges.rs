//! The part of each partition that lies between `--from` and `--until`.

use std::time::Duration;

use anyhow::{Result, ensure};
use linerate_client::{Isolation, OffsetQuery, Route, block_on};
use linerate_settings::Bound;
use linerate_wire::messages::{EARLIEST, LATEST};

/// Each has an entry for every partition.
pub struct OffsetRanges {
    /// Of the whole log.
    pub earliest: Vec<i64>,
    pub latest: Vec<i64>,
    /// The first offset to read, and the one after the last.
    pub starts: Vec<i64>,
    pub ends: Vec<i64>,
}

impl OffsetRanges {
    pub fn find(
        route: &Route,
        from: Option<Bound>,
        until: Option<Bound>,
        isolation: Isolation,
        timeout: Duration,
    ) -> Result<Self> {
        let ask = |timestamp| -> Result<Vec<i64>> {
            let offsets = block_on(route.offsets(OffsetQuery { timestamp, isolation }, timeout))?;
            // -1 means that no record is that late.
            Ok(offsets
                .into_iter()
                .map(|at| if at < 0 && timestamp >= 0 { i64::MAX } else { at })
                .collect())
        };
        // No checksum covers these replies, and one wrong figure would leave records out.
        let ask_twice = |timestamp, wider: fn(i64, i64) -> i64| -> Result<Vec<i64>> {
            Ok(ask(timestamp)?.into_iter().zip(ask(timestamp)?).map(|(a, b)| wider(a, b)).collect())
        };
        let earliest = ask_twice(EARLIEST, i64::min)?;
        let latest = ask_twice(LATEST, i64::max)?;
        let resolve = |bound, wider| -> Result<Vec<i64>> {
            let wanted = match bound {
                Bound::Start => earliest.clone(),
                Bound::End => latest.clone(),
                Bound::Offset(offset) => vec![offset; latest.len()],
                Bound::Time(time) => ask_twice(time.as_millisecond(), wider)?,
            };
            let within_log =
                |((wanted, first), end): ((i64, &i64), &i64)| wanted.min(*end).max(*first);
            Ok(wanted.into_iter().zip(&earliest).zip(&latest).map(within_log).collect())
        };
        let highest = latest.iter().copied().max().unwrap_or(0);
        if let Some(Bound::Offset(from)) = from {
            ensure!(
                from <= highest,
                "--from {from} is past every partition's end, at most {highest}; lower it, or write a time like 2026-01-13T06:00:00Z"
            );
        }
        let starts = resolve(from.unwrap_or(Bound::Start), i64::min)?;
        let ends = resolve(until.unwrap_or(Bound::End), i64::max)?;
        let is_backwards = match from.zip(until) {
            // Both may lie before the first record, or after the last.
            Some((Bound::Time(from), Bound::Time(until))) => from > until,
            Some((Bound::Offset(from), Bound::Offset(until))) => from > until,
            _ => starts != ends && starts.iter().zip(&ends).all(|(start, end)| start >= end),
        };
        ensure!(!is_backwards, "--from is after --until; swap them");
        Ok(Self { earliest, latest, starts, ends })
    }
}
