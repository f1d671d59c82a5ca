//! A field's text as a value of its type.

use std::fmt;

use crate::definition::Kind;
use crate::time::{self, DAY_US};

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
