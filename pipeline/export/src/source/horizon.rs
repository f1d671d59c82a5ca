//! Finds a value of the since-column up to which the table is *settled*: no row will appear there.
//!
//! A value is drawn from a clock or a sequence before its transaction commits, so lower values can
//! still follow one that is visible. But they can come only from work that was under way when it was
//! seen. So the value is settled once that work has ended.

use std::io::{ErrorKind, Result};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::input_table::{DatabaseInput, InputTable, Scale};
use super::open_work::has_ended;
use super::reading::RECENT_ROWS_MAX;
use crate::checkpoint::SinceMark;
use crate::checkpoint::recent_rows::Candidate;
use crate::database::Purpose;

const DEFAULT_OVERLAP_ROWS: u64 = 10_000;
/// Most transactions end in this time. A run waits longer only if it has too many rows to remember.
const SHORT_WAIT: Duration = Duration::from_secs(1);
/// Above the 0.1 s for which InnoDB must be left alone, and random, so that two exports take turns.
const POLL_MS: std::ops::Range<u64> = 110..330;

#[derive(Default)]
pub(super) struct Horizon {
    pub(super) settled: Option<String>,
    /// For the next run, by when its open work has probably ended.
    pub(super) candidate: Option<Candidate>,
    pub(super) obstacle: Obstacle,
}

/// Why no higher value is settled.
#[derive(Debug, Clone, Copy, Default)]
pub(super) enum Obstacle {
    /// The rows are too new, or have no value.
    #[default]
    Values,
    OpenTransaction,
    Rights,
}

/// `earlier` is the last run's candidate. It stops waiting when `goes_on` says so.
pub(super) fn find_horizon(
    table: &mut InputTable,
    input: &DatabaseInput,
    mark: Option<&SinceMark>,
    earlier: Option<Candidate>,
    goes_on: &mut dyn FnMut() -> bool,
) -> Result<Horizon> {
    let value = highest_candidate(table, mark, input.overlap_rows.unwrap_or(DEFAULT_OVERLAP_ROWS))?;
    let fresh = value.map(|value| Candidate { value, stage: 0, open: None });
    match wait(table, input, mark, fresh, earlier, goes_on) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            Ok(Horizon { obstacle: Obstacle::Rights, ..Horizon::default() })
        }
        outcome => outcome,
    }
}

fn wait(
    table: &mut InputTable,
    input: &DatabaseInput,
    mark: Option<&SinceMark>,
    fresh: Option<Candidate>,
    earlier: Option<Candidate>,
    goes_on: &mut dyn FnMut() -> bool,
) -> Result<Horizon> {
    let Some(mut fresh) = fresh else { return Ok(Horizon::default()) };
    let began = Instant::now();
    let mut patience = None;
    while !has_ended(&mut *table.connection, &mut fresh)? {
        if patience.is_none() && began.elapsed() >= SHORT_WAIT {
            table.connection.begin(Purpose::Snapshot)?;
            let are_many = table.highest(&table.beyond(mark), RECENT_ROWS_MAX as u64)?.is_some();
            table.connection.execute("COMMIT")?;
            patience = Some(if are_many { input.timeout } else { SHORT_WAIT });
        }
        sleep(Duration::from_millis(fastrand::u64(POLL_MS)));
        if patience.is_some_and(|patience| began.elapsed() >= patience) || !goes_on() {
            return fall_back(table, fresh, earlier);
        }
    }
    Ok(Horizon { settled: Some(fresh.value), ..Horizon::default() })
}

/// The older candidate is kept while it waits. Otherwise one long transaction after another would
/// keep any from being settled.
fn fall_back(
    table: &mut InputTable,
    fresh: Candidate,
    earlier: Option<Candidate>,
) -> Result<Horizon> {
    let mut horizon =
        Horizon { settled: None, candidate: Some(fresh), obstacle: Obstacle::OpenTransaction };
    if let Some(mut earlier) = earlier {
        match has_ended(&mut *table.connection, &mut earlier)? {
            true => horizon.settled = Some(earlier.value),
            false => horizon.candidate = Some(earlier),
        }
    }
    Ok(horizon)
}

/// The highest value beyond `mark` that work which begins from now on will not write. It leaves
/// `overlap_rows` above it, for values from an application's own clock or from a pool of ids.
fn highest_candidate(
    table: &mut InputTable,
    mark: Option<&SinceMark>,
    overlap_rows: u64,
) -> Result<Option<String>> {
    table.connection.begin(Purpose::Snapshot)?;
    let past = format!("{} AND {}", table.beyond(mark), table.in_the_past()?);
    let mut value = table.highest(&past, overlap_rows)?;
    let mut tick = Duration::ZERO;
    // More rows may yet get the newest value, even a time: it may be an hour's or a batch's.
    if let Some(newest) = table.highest(&past, 0)?.filter(|newest| value.as_ref() == Some(newest)) {
        let are_too_many =
            table.highest(&table.compared(">=", &newest), RECENT_ROWS_MAX as u64)?.is_some();
        // Rows that cannot all be remembered are settled once the clock has moved on.
        match table.scale {
            Scale::Instant | Scale::LocalTime if are_too_many => tick = last_digit_of(&newest),
            Scale::Day if are_too_many => {}
            _ => {
                value = table.highest(&format!("{past} AND {}", table.compared("<", &newest)), 0)?
            }
        }
    }
    table.connection.execute("COMMIT")?;
    sleep(tick);
    Ok(value)
}

/// How long a clock can show `time`.
fn last_digit_of(time: &str) -> Duration {
    let fraction = time.split_once('.').map_or("", |(_, fraction)| fraction);
    let digits = fraction.split(['+', '-']).next().unwrap_or_default().trim_end_matches('0');
    Duration::from_secs(1) / 10_u32.pow(digits.len().min(9) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_lasts_as_long_as_its_last_digit() {
        for (time, micros) in [
            ("2026-01-13 06:10:59", 1_000_000),
            ("2026-01-13 06:10:59.000000", 1_000_000),
            ("2026-01-13 06:10:59.25+00", 10_000),
            ("2026-01-13 06:10:59.977461", 1),
        ] {
            assert_eq!(last_digit_of(time), Duration::from_micros(micros), "{time}");
        }
    }
}
