//! Where `consume` starts or ends in each partition.

use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::{Serialize, Serializer};

use crate::quantity::Span;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bound {
    Start,
    End,
    Offset(i64),
    Time(Timestamp),
}

impl FromStr for Bound {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_lowercase();
        let time = match (text.as_str(), text.replace('_', "").parse(), text.strip_suffix("ago")) {
            ("start" | "earliest" | "beginning", ..) => return Ok(Self::Start),
            ("end" | "latest" | "now", ..) => return Ok(Self::End),
            (_, Ok(offset @ 0..), _) => return Ok(Self::Offset(offset)),
            (.., Some(age)) => Some(Timestamp::now() - age.parse::<Span>()?.0),

            _ => text.parse().ok().or_else(|| {
                let civil: DateTime = text.trim_end_matches("utc").trim().parse().ok()?;
                TimeZone::UTC.to_timestamp(civil).ok()
            }),
        };
        time.filter(|time| *time >= Timestamp::UNIX_EPOCH).map(Self::Time).ok_or(
            "that is neither an offset nor a time; write it like 1500, 2026-01-13T06:00:00Z, '1h ago', start or end",
        )
    }
}

/// A time comes out in full, so that it means the same when the run is repeated.
impl Serialize for Bound {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Start => serializer.serialize_str("start"),
            Self::End => serializer.serialize_str("end"),
            Self::Offset(offset) => serializer.serialize_i64(*offset),
            Self::Time(time) => serializer.collect_str(time),
        }
    }
}

plain_key_values!(Bound);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_the_same_however_it_is_spelt() {
        let midnight = Bound::Time(Timestamp::from_second(1_768_262_400).unwrap());
        for text in [
            "2026-01-13",
            " 2026-01-13t00:00:00z",
            "2026-01-13 00:00",
            "2026-01-13 00:00:00 UTC",
            "2026-01-13T01:00:00.000+01:00",
        ] {
            assert_eq!(text.parse(), Ok(midnight), "{text}");
        }
        assert_eq!("1_500".parse(), Ok(Bound::Offset(1500)));
        let Ok(Bound::Time(earlier)) = "90 min ago".parse() else { panic!() };
        assert_eq!(Timestamp::now().duration_since(earlier).as_mins(), 90);
        for text in ["-5", "01/02/2026", "1h", "1960-01-01", ""] {
            assert!(text.parse::<Bound>().is_err(), "{text}");
        }
    }
}
