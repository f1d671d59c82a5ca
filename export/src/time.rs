//! Parses the timestamps that logs contain.

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};

pub(crate) const DAY_US: i64 = 86_400_000_000;
const EPOCH: Date = Date::constant(1970, 1, 1);
/// The years 1 to 9999, which every SQL engine supports.
const DAYS: std::ops::Range<i64> = -719_162..2_932_897;
/// Smaller numbers are seconds. The limit is the year 5138 as seconds, and 1973 as milliseconds.
const SECONDS_BELOW: f64 = 1e11;
/// The year 2286. Microseconds and nanoseconds span the same years, and the numbers in between, like
/// 20140113061059, are refused.
const MILLISECONDS_BELOW: f64 = 1e13;

/// Microseconds since 1970. A time without an offset is in UTC.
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
    let (year, month, day) = (pair(y0, y1)? * 100 + pair(y2, y3)?, pair(m0, m1)?, pair(d0, d1)?);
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
    let (hour, minute) = (pair(h0, h1)?, pair(m0, m1)?);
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
    let time = jiff::civil::DateTime::strptime("%a %b %d %H:%M:%S%.f %Y", text).ok()?;
    jiff::tz::TimeZone::UTC.to_timestamp(time).ok().map(Timestamp::as_microsecond)
}

fn epoch(text: &str) -> Option<i64> {
    // 20140113 and 201401130610 are ambiguous: a day in 2014, or a count since 1970.
    let is_day =
        |digits: &str| digits.parse::<Date>().is_ok_and(|day| (1970..2100).contains(&day.year()));
    if matches!(text.len(), 8 | 12) && text.get(..8).is_some_and(is_day) {
        return None;
    }
    let number: f64 = text.parse().ok()?;
    let (unit_us, places) = match number.abs() {
        ..SECONDS_BELOW => (1_000_000, 6),
        SECONDS_BELOW..MILLISECONDS_BELOW => (1000, 3),
        1e14..1e16 => (1, 0),
        1e17..1e19 => {
            return Some(
                text.parse::<u64>().map_or((number / 1e3) as i64, |whole| (whole / 1000) as i64),
            );
        }
        _ => return None,
    };
    // A double would round the last instant of a day into the next.
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    match whole.parse::<i64>() {
        Ok(whole) if number >= 0.0 && fraction.bytes().all(|byte| byte.is_ascii_digit()) => {
            Some(whole * unit_us + decimals(fraction.as_bytes(), places))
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
            ("-1", "1969-12-31"),
            ("0", "1970-01-01"),
            ("0001-01-01T00:00:00Z", "0001-01-01"),
            ("9999-12-31T23:59:59Z", "9999-12-31"),
        ] {
            assert_eq!(day(text).as_deref(), Some(expected), "{text}");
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
            "NaN",
            "true",
            "[]",
        ] {
            assert_eq!(day(text), None, "{text}");
        }
    }
}
