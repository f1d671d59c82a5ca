//! A field's text as a value of its type.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime};

use crate::definition::Kind;
use crate::time::{self, DAY_US};

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// `T` is a string, or the range of one in a buffer.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Cell<T> {
    Null,
    Text(T),
    /// Also a timestamp, in microseconds.
    Int(i64),
    Double(f64),
    Boolean(bool),
    Day(i32),
}

impl<'a> Cell<&'a str> {
    /// `None` if the text is not of that kind.
    #[inline]
    pub(crate) fn read(text: &'a str, kind: Kind) -> Option<Self> {
        let trimmed = text.trim_ascii();
        Some(match kind {
            Kind::String => Self::Text(text),
            _ if trimmed.is_empty() => Self::Null,
            Kind::Int => Self::Int(trimmed.parse().ok().or_else(|| whole_number(trimmed))?),
            Kind::Double => Self::Double(trimmed.parse().ok()?),
            Kind::Boolean => Self::Boolean(match trimmed {
                "1" => true,
                "0" => false,
                word => word.to_ascii_lowercase().parse().ok()?,
            }),
            Kind::Timestamp => Self::Int(time::microseconds(trimmed)?),
            Kind::Date => Self::Day(time::microseconds(trimmed)?.div_euclid(DAY_US) as i32),
        })
    }
}

impl<'a> Cell<&'a str> {
    /// Text that [`Self::from_exact_text`] reads back, whatever the table's zone and units are.
    pub(crate) fn exact_text(self, kind: Kind) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Int(time_us) if kind == Kind::Timestamp => {
                Some(format!("{}Z", EPOCH.saturating_add(SignedDuration::from_micros(time_us))))
            }
            other => Some(other.to_string()),
        }
    }

    pub(crate) fn from_exact_text(text: &'a str, kind: Kind) -> Option<Self> {
        Some(match kind {
            Kind::String => Self::Text(text),
            Kind::Int => Self::Int(text.parse().ok()?),
            Kind::Double => Self::Double(text.parse().ok()?),
            Kind::Boolean => Self::Boolean(text.parse().ok()?),
            Kind::Timestamp => {
                let time: DateTime = text.strip_suffix('Z')?.parse().ok()?;
                Self::Int(time.duration_since(EPOCH).as_micros() as i64)
            }
            Kind::Date => {
                let date: Date = text.parse().ok()?;
                Self::Day((date.duration_since(EPOCH.date()).as_hours() / 24) as i32)
            }
        })
    }
}

/// Reads an integer written like `200.0` or `2e3`, if a double holds it exactly.
fn whole_number(text: &str) -> Option<i64> {
    let number: f64 = text.parse().ok()?;
    (number.fract() == 0.0 && number.abs() < (1u64 << f64::MANTISSA_DIGITS) as f64)
        .then_some(number as i64)
}

impl<T> Cell<T> {
    #[inline]
    pub(crate) fn map<U>(self, convert: impl FnOnce(T) -> U) -> Cell<U> {
        match self {
            Self::Null => Cell::Null,
            Self::Text(text) => Cell::Text(convert(text)),
            Self::Int(number) => Cell::Int(number),
            Self::Double(number) => Cell::Double(number),
            Self::Boolean(truth) => Cell::Boolean(truth),
            Self::Day(day) => Cell::Day(day),
        }
    }
}

impl<T: fmt::Display> fmt::Display for Cell<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Text(text) => text.fmt(formatter),
            Self::Int(number) => number.fmt(formatter),
            Self::Double(number) => number.fmt(formatter),
            Self::Boolean(truth) => truth.fmt(formatter),
            Self::Day(day) => time::date(*day).fmt(formatter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exact_text_gives_the_same_cell_back() {
        for (cell, kind, text) in [
            (Cell::Int(-1), Kind::Timestamp, "1969-12-31T23:59:59.999999Z"),
            (Cell::Int(253_402_300_799_000_000), Kind::Timestamp, "9999-12-31T23:59:59Z"),
            (Cell::Day(-719_162), Kind::Date, "0001-01-01"),
            (Cell::Double(f64::NEG_INFINITY), Kind::Double, "-inf"),
            (Cell::Int(i64::MAX), Kind::Int, "9223372036854775807"),
            (Cell::Boolean(true), Kind::Boolean, "true"),
            (Cell::Text(" "), Kind::String, " "),
        ] {
            assert_eq!(cell.exact_text(kind).unwrap(), text);
            assert_eq!(Cell::from_exact_text(text, kind), Some(cell));
        }
    }
}
