//! Fills the fields that name a record's key, time, headers or place.

use jiff::Timestamp;
use linerate_wire::Envelope;

use crate::cell::Cell;
use crate::definition::{Attribute, Definition, Field, Kind};
use crate::destination::Origin;
use crate::format::{Values, as_text};
use crate::time::DAY_US;

/// The end of the year 9999. A later time is a mistake, as when a producer gave nanoseconds.
const TIME_MS_MAX: i64 = 253_402_300_799_999;

/// Gives each such field its text, except a time that [`time_cell`] converts.
#[inline]
pub(super) fn read_attributes(
    definition: &Definition,
    origin: Origin,
    envelope: &Envelope<'_>,
    values: &mut Values,
) {
    for (number, Field { attribute, kind, .. }) in definition.fields().enumerate() {
        let text = match attribute {
            None => continue,
            Some(Attribute::Key) => envelope.key.map(as_text),
            Some(Attribute::Header(name)) => envelope.header(name.as_bytes()).map(as_text),
            Some(Attribute::Partition) => Some(origin.part.to_string().into()),
            Some(Attribute::Offset) => Some(origin.position.to_string().into()),
            Some(Attribute::Timestamp) if values.get(number).is_some() => continue,
            Some(Attribute::Timestamp | Attribute::KafkaTimestamp) => match kind {
                Kind::Timestamp | Kind::Date => None,
                Kind::String => time_of(envelope).map(|time| format!("{time:.3}").into()),
                _ => envelope.timestamp.map(|time_ms| time_ms.to_string().into()),
            },
        };
        match text {
            Some(text) => values.set_field(number, &text),
            None => values.unset_field(number),
        }
    }
}

/// Kafka's timestamp, if the field wants it as a time. It is not read from text, where its unit
/// would have to be guessed.
#[inline]
pub(super) fn time_cell(field: &Field, envelope: &Envelope<'_>) -> Option<Cell<()>> {
    let (Attribute::Timestamp | Attribute::KafkaTimestamp) = field.attribute.as_ref()? else {
        return None;
    };
    let time_us = envelope.timestamp.filter(|time_ms| *time_ms <= TIME_MS_MAX)? * 1000;
    match field.kind {
        Kind::Timestamp => Some(Cell::Int(time_us)),
        Kind::Date => Some(Cell::Day((time_us / DAY_US) as i32)),
        _ => None,
    }
}

fn time_of(envelope: &Envelope<'_>) -> Option<Timestamp> {
    Timestamp::from_millisecond(envelope.timestamp?).ok()
}
