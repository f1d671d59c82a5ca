//! Times as logs spell them.

use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use regex::Regex;

pub(crate) const DAY_US: i64 = 86_400_000_000;
const EPOCH: Date = Date::constant(1970, 1, 1);
/// The years 1 to 9999, which every engine has.
const DAYS: std::ops::Range<i64> = -719_162..2_932_897;
/// As seconds this is the year 5138, and as milliseconds 1973.
const SECONDS_BELOW: f64 = 1e11;
/// The year 2286. Above it lie microseconds, and spellings like 20140113061059.
const MILLISECONDS_BELOW: f64 = 1e13;

/// Microseconds since 1970. A time without an offset is in UTC.
pub(crate) fn microseconds(text: &str) -> Option<i64> {
    let text = text.trim_ascii();
    let time_us = match text.as_bytes() {
        [b'0'..=b'9', _, _, _, b'-', ..] => rfc_3339(text).or_else(|| loose_rfc_3339(text)),
        [b'[', .., b']'] => apache(&text[1..text.len() - 1]),
        [_, _, b'/', ..] | [_, b'/', ..] => apache(text),
        _ => epoch(text),
    };
    time_us.filter(|time_us| DAYS.contains(&time_us.div_euclid(DAY_US)))
}

pub(crate) fn date(day: i32) -> Date {
    EPOCH.saturating_add(SignedDuration::from_hours(24 * i64::from(day)))
}

fn rfc_3339(text: &str) -> Option<i64> {
    let pieces = Pieces::parse(text).ok()?;
    // A zone's name alone does not say the offset.
    let offset = match (pieces.to_numeric_offset(), pieces.time_zone_annotation()) {
        (None, Some(_)) => return None,
        (offset, _) => offset.unwrap_or(Offset::UTC),
    };
    let time = pieces.time().unwrap_or(Time::midnight());
    let since_midnight_us = time.duration_since(Time::midnight()).as_micros() as i64;
    let seconds = pieces.date().duration_since(EPOCH).as_secs() - i64::from(offset.seconds());
    Some(seconds * 1_000_000 + since_midnight_us)
}

/// With more than nine digits in its fraction, a space before its offset, or `UTC` after it.
#[cold]
fn loose_rfc_3339(text: &str) -> Option<i64> {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)^(?:(.{19}[.,][0-9]{9})[0-9]+|(.{19}(?:[.,][0-9]+)?)) ?(z|[+-][0-9:]+|)(?: ?utc| ?gmt)?$")
            .expect("it is valid")
    });
    let (_, [time, offset]) = PARTS.captures(text)?.extract();
    rfc_3339(&format!("{time}{offset}"))
}

fn apache(text: &str) -> Option<i64> {
    Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", text).ok().map(Timestamp::as_microsecond)
}

fn epoch(text: &str) -> Option<i64> {
    // 20140113 is a day to some, and to others a moment in August 1970.
    if text.len() == 8 && text.parse::<Date>().is_ok_and(|day| (1970..2100).contains(&day.year())) {
        return None;
    }
    let number: f64 = text.parse().ok()?;
    let (unit_us, places) = match number.abs() {
        ..SECONDS_BELOW => (1_000_000, 6),
        SECONDS_BELOW..MILLISECONDS_BELOW => (1000, 3),
        _ => return None,
    };
    // A double would round the last instant of a day into the next.
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    match whole.parse::<i64>() {
        Ok(whole) if number >= 0.0 && fraction.bytes().all(|byte| byte.is_ascii_digit()) => {
            let digits = fraction.bytes().chain([b'0'; 6]).take(places);
            Some(whole * unit_us + digits.fold(0, |sum, digit| 10 * sum + i64::from(digit - b'0')))
        }
        _ => Some((number * unit_us as f64).round() as i64),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(text: &str) -> Option<String> {
        microseconds(text).map(|time_us| date(time_us.div_euclid(DAY_US) as i32).to_string())
    }

    #[test]
    fn every_spelling_of_a_moment_is_that_moment() {
        for text in [
            "2014-01-13T06:10:59.25Z",
            " 2014-01-13t06:10:59.250000000000000001z ",
            "2014-01-13 06:10:59.250",
            "2014-01-13 06:10:59,25 UTC",
            "2014-01-12T22:10:59.25-08:00",
            "2014-01-13 11:40:59.25 +0530",
            "2014-01-13 06:10:59.25 +0000 UTC",
            "1389593459.25",
            "1389593459250",
            "1.38959345925e9",
        ] {
            assert_eq!(microseconds(text), Some(1_389_593_459_250_000), "{text}");
        }
        for text in ["12/Jan/2014:22:10:59 -0800", "[13/JAN/2014:06:10:59 +0000]", "1389593459"] {
            assert_eq!(microseconds(text), Some(1_389_593_459_000_000), "{text}");
        }
    }

    #[test]
    fn the_day_is_that_of_utc_even_at_its_edges() {
        for (text, expected) in [
            ("2014-01-13", "2014-01-13"),
            ("2014-01-13T00:30:00+01:00", "2014-01-12"),
            ("2014-01-13T23:59:59.9999999999Z", "2014-01-13"),
            ("1389657599.999999999", "2014-01-13"),
            ("2016-12-31T23:59:60Z", "2016-12-31"),
            ("1969-12-31T23:59:59.9999999Z", "1969-12-31"),
            ("-1", "1969-12-31"),
            ("0", "1970-01-01"),
            ("0001-01-01T00:00:00Z", "0001-01-01"),
            ("9999-12-31T23:59:59Z", "9999-12-31"),
        ] {
            assert_eq!(day(text).as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn what_is_ambiguous_or_no_time_is_refused() {
        for text in [
            "01/02/2014",
            "2014-02-30T00:00:00Z",
            "2014-01-13T25:00:00Z",
            "2014-01-13 06:10:59 PST",
            "2014-01-13T06:10:59[Europe/Paris]",
            "2014-01-13T06:10:5912",
            "0000-01-01T00:00:00Z",
            "20140113",
            "20140113061059",
            "1389593459250000",
            "NaN",
            "true",
            "[]",
        ] {
            assert_eq!(day(text), None, "{text}");
        }
    }
}
