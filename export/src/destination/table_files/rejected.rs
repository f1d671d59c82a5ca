//! A rejected record as a line of JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use crate::definition::{Definition, KEY_COLUMN, Source, TIMESTAMP_COLUMN};
use crate::destination::interface::RejectedRecord;
use crate::format::as_text;
use crate::limits::RECORD_BYTES_MAX;
use crate::rejection::Rejection;

/// How much of an oversized record is kept. Its origin says where to find the rest.
const EXCERPT_BYTES: usize = 64 << 10;

/// It has no line end. A record that is not text is written in base 64, and one above `bytes_max`
/// as an excerpt.
pub(crate) fn rejected_line(
    RejectedRecord { rejection, origin, file_name, record, envelope }: RejectedRecord<'_>,
    Definition { source, format, .. }: &Definition,
    bytes_max: Option<usize>,
) -> String {
    // Only the start of an oversized line of a file was read.
    let bytes_max = bytes_max.or((*source == Source::Files).then_some(RECORD_BYTES_MAX));
    let Rejection { reason, detail } = rejection;
    let origin: [Value; 2] =
        [file_name.map_or(origin.part.into(), Into::into), origin.position.into()];
    let mut line =
        Vec::from([("reason", reason.name().into()), ("detail", detail.as_str().into())]);
    line.extend(source.columns().into_iter().zip(origin));
    line.extend(envelope.key.map(|key| (KEY_COLUMN, as_text(key).into())));
    let time =
        envelope.timestamp.and_then(|time_ms| jiff::Timestamp::from_millisecond(time_ms).ok());
    line.extend(time.map(|time| (TIMESTAMP_COLUMN, format!("{time:.3}").into())));
    line.extend(record.map(|record| match str::from_utf8(record) {
        _ if bytes_max.is_some_and(|bytes_max| record.len() > bytes_max) => {
            ("excerpt", String::from_utf8_lossy(&record[..EXCERPT_BYTES]).into())
        }
        Ok(text) if format.is_text() => ("record", text.into()),
        _ => ("record_base64", BASE64_STANDARD.encode(record).into()),
    }));
    Value::Object(Map::from_iter(line.into_iter().map(|(key, value)| (key.to_owned(), value))))
        .to_string()
}
