//! A rejected record as a line of JSON, with all that is needed to export it again.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::definition::{Attribute, Definition, KEY_COLUMN, Source, TIMESTAMP_COLUMN};
use crate::destination::interface::{Progress, RejectedRecord};
use crate::format::{W3cHeader, as_text};
use crate::limits::RECORD_BYTES_MAX;
use crate::rejection::Rejection;

/// How much of an oversized record is kept. Its origin says where to find the rest.
const EXCERPT_BYTES: usize = 64 << 10;
/// Earlier releases wrote no `is_partial`, and only these details tell such a record.
const PARTIAL_DETAILS: [&str; 2] = [
    "it grew after its start had become a row",
    "the file ends inside it, or its length is not in front of it",
];

/// It has no line end. A record that is not text is written in base 64. Unless there `is_room` for
/// all of it, only an excerpt is kept.
pub(crate) fn rejected_line(
    rejected: RejectedRecord<'_>,
    definition: &Definition,
    is_room: bool,
) -> String {
    let RejectedRecord { rejection, origin, file_name, record, envelope, .. } = rejected;
    let Rejection { reason, detail } = rejection;
    let origin: [Value; 2] =
        [file_name.map_or(origin.part.into(), Into::into), origin.position.into()];
    let mut line =
        Vec::from([("reason", reason.name().into()), ("detail", detail.as_str().into())]);
    line.extend(definition.source.columns().into_iter().zip(origin));
    line.extend(envelope.key.map(|key| (KEY_COLUMN, as_text(key).into())));
    let time =
        envelope.timestamp.and_then(|time_ms| jiff::Timestamp::from_millisecond(time_ms).ok());
    line.extend(time.map(|time| (TIMESTAMP_COLUMN, format!("{time:.3}").into())));
    if let Some(record) = record {
        // Only the start of an oversized line of a file was read.
        if !is_room || (definition.source == Source::Files && record.len() > RECORD_BYTES_MAX) {
            let start = &record[..EXCERPT_BYTES.min(record.len())];
            line.push(("excerpt", String::from_utf8_lossy(start).into()));
        } else {
            line.push(match str::from_utf8(record) {
                Ok(text) if definition.format.is_text() => ("record", text.into()),
                _ => ("record_base64", BASE64_STANDARD.encode(record).into()),
            });
            line.extend(context(rejected, definition));
        }
    }
    Value::Object(Map::from_iter(line.into_iter().map(|(key, value)| (key.to_owned(), value))))
        .to_string()
}

/// What its row would be made of, beside the record. Headers can hold secrets, and so are kept only
/// for a table that takes a field from them.
fn context(rejected: RejectedRecord<'_>, definition: &Definition) -> Vec<(&'static str, Value)> {
    match rejected.progress {
        Progress::Partial => vec![("is_partial", true.into())],
        Progress::Converted(texts) => {
            let names = definition.fields().map(|field| field.name.clone());
            vec![("values", Value::from_iter(names.zip(texts.iter().cloned())))]
        }
        Progress::Read { heading, written_by } => {
            let mut keys = Vec::new();
            if definition.reads_headers() {
                let headers = BASE64_STANDARD.encode(rejected.envelope.encoded_headers());
                keys.push(("headers_base64", headers.into()));
            }
            if !heading.is_empty() {
                keys.push(("heading", json!(heading)));
            }
            // Only syslog, which is among these formats, has times without a year.
            if let Some(seconds) = written_by.filter(|_| definition.format.is_plain_lines()) {
                keys.push(("written_by", seconds.into()));
            }
            keys
        }
    }
}

/// A line of [`rejected_line`], of this release or an earlier one.
#[derive(Deserialize)]
pub(crate) struct StoredRejection {
    pub(crate) reason: String,
    #[serde(default)]
    detail: String,
    pub(crate) source_file: Option<String>,
    #[serde(default)]
    pub(crate) source_partition: u32,
    #[serde(rename = "source_offset", alias = "source_line")]
    pub(crate) position: i64,
    source_key: Option<String>,
    source_timestamp: Option<String>,
    record: Option<String>,
    record_base64: Option<String>,
    headers_base64: Option<String>,
    #[serde(default)]
    pub(crate) heading: W3cHeader,
    pub(crate) written_by: Option<i64>,
    pub(crate) values: Option<BTreeMap<String, Option<String>>>,
    #[serde(default)]
    is_partial: bool,
}

impl StoredRejection {
    /// `None` unless the line has all that the record's row needs.
    pub(crate) fn whole_record(&self, definition: &Definition) -> Option<Cow<'_, [u8]>> {
        let reads_time = definition.chosen_fields().any(|field| {
            matches!(field.attribute, Some(Attribute::Timestamp | Attribute::KafkaTimestamp))
        });
        // Earlier releases kept no headers, and no time of a record that a database refused.
        let lacks_context = (definition.reads_headers() && self.headers().is_none())
            || (reads_time && self.reason == "refused");
        let is_partial = self.is_partial || PARTIAL_DETAILS.contains(&self.detail.as_str());
        if is_partial || (self.values.is_none() && lacks_context) {
            return None;
        }
        match &self.record {
            Some(text) => Some(text.as_bytes().into()),
            None => BASE64_STANDARD.decode(self.record_base64.as_ref()?).ok().map(Cow::Owned),
        }
    }

    pub(crate) fn key(&self) -> Option<Vec<u8>> {
        self.source_key.as_deref().map(key_bytes)
    }

    pub(crate) fn timestamp_ms(&self) -> Option<i64> {
        Some(self.source_timestamp.as_ref()?.parse::<jiff::Timestamp>().ok()?.as_millisecond())
    }

    /// As Kafka encodes them.
    pub(crate) fn headers(&self) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(self.headers_base64.as_ref()?).ok()
    }
}

/// Undoes [`as_text`].
pub(crate) fn key_bytes(text: &str) -> Vec<u8> {
    let mut pieces = text.split(r"\x");
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let escape = piece.split_at_checked(2);
        match escape.and_then(|(digits, rest)| Some((u8::from_str_radix(digits, 16).ok()?, rest))) {
            Some((byte, rest)) => bytes.extend([byte].iter().chain(rest.as_bytes())),
            None => bytes.extend(br"\x".iter().chain(piece.as_bytes())),
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_comes_back_from_its_text() {
        for key in [&b"plain"[..], b"", b"a\xe9\0", br"a\xE9", br"\\x", "é\\".as_bytes()] {
            assert_eq!(key_bytes(&as_text(key)), key);
        }
    }
}
