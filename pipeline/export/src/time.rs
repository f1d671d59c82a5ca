//! Parses the timestamps that logs contain.

use std::fmt;
use std::str::FromStr;

use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub(crate) const DAY_US: i64 = 86_400_000_000;
const EPOCH: Date = Date::constant(1970, 1, 1);
/// The years 1 to 9999, which every SQL engine supports.
const DAYS: std::ops::Range<i64> = -719_162..2_932_897;
/// From 1973 to 2286. In these years the counts of no two units have the same size.
const PLAIN_SECONDS: std::ops::Range<f64> = 1e8..1e10;

/// Of a count since 1970.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TimeUnit {
    Days,
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

impl TimeUnit {
    const NAMES: [(Self, &str, &str); 5] = [
        (Self::Days, "days", "d"),
        (Self::Seconds, "seconds", "s"),
        (Self::Milliseconds, "milliseconds", "ms"),
        (Self::Microseconds, "microseconds", "us"),
        (Self::Nanoseconds, "nanoseconds", "ns"),
    ];

    fn nanoseconds(self) -> i64 {
        match self {
            Self::Days => 1000 * DAY_US,
            Self::Seconds => 1_000_000_000,
            Self::Milliseconds => 1_000_000,
            Self::Microseconds => 1000,
            Self::Nanoseconds => 1,
        }
    }
}

impl FromStr for TimeUnit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_lowercase();
        let found = Self::NAMES.iter().find(|(_, long, short)| text == *long || text == *short);
        found.map(|(unit, ..)| *unit).ok_or("give days, s, ms, us or ns, like 'ms' or 'due=days'")
    }
}

impl fmt::Display for TimeUnit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(Self::NAMES[*self as usize].1)
    }
}

/// A time of day on a date, in no zone.
pub(crate) struct WithoutZone {
    pub(crate) time: DateTime,
    /// It is written as in ISO 8601, and not as in a web server's error log.
    pub(crate) is_iso: bool,
}

/// `None` if the text has a zone, is only a date, or is no time.
pub(crate) fn without_zone(text: &str) -> Option<WithoutZone> {
    let is_iso = match text.as_bytes() {
        [b'A'..=b'Z', _, _, b' ', ..] => false,
        [b'0'..=b'9', _, _, _, gap @ (b'-' | b'/'), _, _, _, _, _, _, clock @ ..]
            if clock.iter().all(|byte| matches!(byte, b'0'..=b'9' | b':' | b'.' | b',')) =>
        {
            *gap == b'-'
        }
        _ => return None,
    };
    let time = Offset::UTC.to_datetime(Timestamp::from_microsecond(microseconds(text)?).ok()?);
    Some(WithoutZone { time, is_iso })
}

/// Microseconds since 1970. A time without an offset is in UTC, and a count has the unit that its
/// size tells.
pub(crate) fn microseconds(text: &str) -> Option<i64> {
    let text = text.trim_ascii();
    let time_us = match text.as_bytes() {
        [b'0'..=b'9', _, _, _, b'-', ..] => rfc_3339(text.as_bytes()),
        [b'0'..=b'9', _, _, _, b'/', ..] => rfc_3339(text.replacen('/', "-", 2).as_bytes()),
        [b'A'..=b'Z', _, _, b' ', ..] => c_time(text),
        [b'[', .., b']'] => apache(&text[1..text.len() - 1]),
        [_, _, b'/', ..] | [_, b'/', ..] => apache(text),
        _ => epoch(text),
    };
    time_us.filter(|time_us| DAYS.contains(&time_us.div_euclid(DAY_US)))
}

pub(crate) fn date(day: i32) -> Date {
    EPOCH.saturating_add(SignedDuration::from_hours(24 * i64::from(day)))
}

/// Written by hand because jiff's parser stops at nine digits of a fraction, and would
/// take a tenth of an export's time.
fn rfc_3339(text: &[u8]) -> Option<i64> {
    let (&[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1], rest) = text.split_first_chunk()? else {
        return None;
    };
    let year = pair(y0, y1)? * 100 + pair(y2, y3)?;
    let month = pair(m0, m1)?;
    let day = pair(d0, d1)?;
    let day = Date::new(year as i16, month as i8, day as i8).ok()?.duration_since(EPOCH).as_secs();
    let (time, rest) = match *rest {
        [] => return Some(day * 1_000_000),
        [b'T' | b't' | b' ', h0, h1, b':', m0, m1, ref rest @ ..] => (clock(h0, h1, m0, m1)?, rest),
        _ => return None,
    };
    let (second, rest) = match *rest {
        // A leap second belongs to the day that it ends.
        [b':', s0, s1, ref rest @ ..] => {
            (pair(s0, s1).filter(|second| *second <= 60)?.min(59), rest)
        }
        _ => (0, rest),
    };
    let (fraction, zone) = match rest {
        [b'.' | b',', rest @ ..] => {
            rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count())
        }
        _ => (&[][..], rest),
    };
    Some((day + time + second - offset(zone)?) * 1_000_000 + decimals(fraction, 6))
}

/// The zone's offset from UTC, in seconds.
#[inline(always)]
fn offset(zone: &[u8]) -> Option<i64> {
    if zone == b"Z" {
        return Some(0);
    }
    let zone = zone.trim_ascii_start();
    let (sign, seconds) = match *zone.strip_suffix(b"UTC").unwrap_or(zone).trim_ascii_end() {
        [] | [b'Z' | b'z'] | [b'G', b'M', b'T'] => return Some(0),
        [sign, h0, h1, b':', m0, m1] | [sign, h0, h1, m0, m1] => (sign, clock(h0, h1, m0, m1)?),
        [sign, h0, h1] => (sign, clock(h0, h1, b'0', b'0')?),
        _ => return None,
    };
    match sign {
        b'+' => Some(seconds),
        b'-' => Some(-seconds),
        _ => None,
    }
}

/// Hours and minutes, in seconds.
#[inline(always)]
fn clock(h0: u8, h1: u8, m0: u8, m1: u8) -> Option<i64> {
    let hour = pair(h0, h1)?;
    let minute = pair(m0, m1)?;
    (hour < 24 && minute < 60).then_some(3600 * hour + 60 * minute)
}

#[inline(always)]
fn pair(tens: u8, ones: u8) -> Option<i64> {
    (tens.is_ascii_digit() && ones.is_ascii_digit())
        .then(|| i64::from(10 * (tens - b'0') + ones - b'0'))
}

/// The first `places` digits of a fraction, as a whole number.
#[inline(always)]
fn decimals(digits: &[u8], places: usize) -> i64 {
    (0..places)
        .fold(0, |sum, at| 10 * sum + digits.get(at).map_or(0, |digit| i64::from(digit - b'0')))
}

fn apache(text: &str) -> Option<i64> {
    // `%Y` would take 14 for a year of the first century.
    text.rsplit('/').next().filter(|rest| rest.find(':') == Some(4))?;
    Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", text).ok().map(Timestamp::as_microsecond)
}

/// As in Apache's error log: `Mon Jan 13 06:10:59.250000 2014`.
fn c_time(text: &str) -> Option<i64> {
    let time = DateTime::strptime("%a %b %d %H:%M:%S%.f %Y", text).ok()?;
    jiff::tz::TimeZone::UTC.to_timestamp(time).ok().map(Timestamp::as_microsecond)
}

fn epoch(text: &str) -> Option<i64> {
    let count: f64 = text.parse().ok()?;
    if count == 0.0 { Some(0) } else { microseconds_of(text, unit_by_size(text, count)?) }
}

/// The only unit in which `text`, whose value is `count`, is a time of the years 1973 to 2286.
#[inline]
pub(crate) fn unit_by_size(text: &str, count: f64) -> Option<TimeUnit> {
    // 201401130610 may be a minute in 2014.
    let is_day =
        |digits: &str| digits.parse::<Date>().is_ok_and(|day| (1970..2100).contains(&day.year()));
    if text.len() == 12 && text.get(..8).is_some_and(is_day) {
        return None;
    }
    let units = [
        (TimeUnit::Seconds, 1.0),
        (TimeUnit::Milliseconds, 1e3),
        (TimeUnit::Microseconds, 1e6),
        (TimeUnit::Nanoseconds, 1e9),
    ];
    let fits = |per_second: f64| {
        (PLAIN_SECONDS.start * per_second..PLAIN_SECONDS.end * per_second).contains(&count)
    };
    units.into_iter().find(|(_, per_second)| fits(*per_second)).map(|(unit, _)| unit)
}

/// Microseconds since 1970, if the count is in the years that a table can have.
pub(crate) fn count_in(text: &str, unit: TimeUnit) -> Option<i64> {
    microseconds_of(text, unit).filter(|time_us| DAYS.contains(&time_us.div_euclid(DAY_US)))
}

#[inline]
fn microseconds_of(text: &str, unit: TimeUnit) -> Option<i64> {
    let unit_us = unit.nanoseconds() / 1000;
    // A double would round the last instant of a day into the next.
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_plain = fraction.bytes().all(|byte| byte.is_ascii_digit())
        && (fraction.is_empty() || !whole.starts_with('-'));
    match whole.parse::<i64>().ok().filter(|_| is_plain) {
        Some(whole) if unit == TimeUnit::Nanoseconds => Some(whole.div_euclid(1000)),
        Some(whole) => {
            let millionths = decimals(fraction.as_bytes(), 6);
            whole.checked_mul(unit_us)?.checked_add(millionths * unit_us / 1_000_000)
        }
        None => {
            let count = text.parse::<f64>().ok().filter(|count| count.is_finite())?;
            Some((count * (unit.nanoseconds() as f64 / 1e3)).round() as i64)
        }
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
            "1389593459250000",
            "1389593459250000999",
            "2014/01/13 06:10:59.25",
            "Mon Jan 13 06:10:59.250000 2014",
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
            ("0", "1970-01-01"),
            ("0001-01-01T00:00:00Z", "0001-01-01"),
            ("9999-12-31T23:59:59Z", "9999-12-31"),
        ] {
            assert_eq!(day(text).as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn a_count_in_a_stated_unit_may_be_of_any_year() {
        for (text, unit, expected) in [
            ("19737", "days", Some("2024-01-15T00:00:00Z")),
            ("-5164", "d", Some("1955-11-12T00:00:00Z")),
            ("0.5", "d", Some("1970-01-01T12:00:00Z")),
            ("-1.5", "s", Some("1969-12-31T23:59:58.5Z")),
            ("63000000000", "ms", Some("1971-12-31T04:00:00Z")),
            ("1e3", "us", Some("1970-01-01T00:00:00.001Z")),
            ("-1", "ns", Some("1969-12-31T23:59:59.999999Z")),
            ("1389593459", "days", None),
            ("inf", "s", None),
        ] {
            let time = count_in(text, unit.parse().unwrap());
            let time = time.map(|us| Timestamp::from_microsecond(us).unwrap().to_string());
            assert_eq!(time.as_deref(), expected, "{text} {unit}");
        }
    }

    #[test]
    fn random_times_agree_with_jiff() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let time =
                Timestamp::from_microsecond(random.i64(-60_000 << 40..200_000 << 40) / 2).unwrap();
            let offset = jiff::tz::Offset::from_seconds(900 * random.i32(-56..=56)).unwrap();
            let text = time.display_with_offset(offset).to_string();
            assert_eq!(microseconds(&text), Some(time.as_microsecond()), "{text}");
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
            "13/Jan/14:06:10:59 +0000",
            "20140113",
            "201401130610",
            "20140113061059",
            "20140113061059250",
            "-1",
            "19737",
            "63000000000",
            "NaN",
            "true",
            "[]",
        ] {
            assert_eq!(day(text), None, "{text}");
        }
    }
}
