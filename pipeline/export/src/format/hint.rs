//! Guesses which flag would read a record that was rejected.

use linerate_logfiles::ContainerLine;
use serde::de::IgnoredAny;

use super::reader::Reader;
use super::{apache, syslog};
use crate::definition::Format;
use crate::rejection::Reason;

const SHOWN_BYTES: usize = 200;

#[derive(Debug, Clone)]
pub struct Hint {
    /// The record's start.
    pub line: String,
    /// A sentence, if any flag would help.
    pub advice: Option<&'static str>,
}

impl Hint {
    #[cold]
    pub(crate) fn about(record: &[u8], reason: Reason, reader: &Reader) -> Self {
        let advice = match reason {
            Reason::Malformed | Reason::NotUtf8 => Some(advice(record, reason, reader)),
            Reason::BadDate => Some(
                "For a count since 1970, give its --time-unit and add --retry-rejected. Or make that --column a string.",
            ),
            Reason::LongPartitionValue => Some("Make that --partition-by a --column."),
            _ => None,
        };
        let (start, more) = record.split_at(record.len().min(SHOWN_BYTES));
        Self {
            line: String::from_utf8_lossy(start).into_owned()
                + if more.is_empty() { "" } else { "…" },
            advice,
        }
    }
}

fn advice(record: &[u8], reason: Reason, Reader { definition, .. }: &Reader) -> &'static str {
    let text = String::from_utf8_lossy(record);
    let format = definition.format;
    let line = text.trim();
    let is_plain_apache = format == Format::Apache && definition.log_format.is_none();
    let is_binary = record
        .iter()
        .any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace() && *byte != 0x1b);
    let is_w3c = ["#Software:", "#Version:", "#Fields:", "#Date:"]
        .iter()
        .any(|start| line.starts_with(start));
    match format {
        _ if format != Format::Json
            && line.starts_with('{')
            && serde_json::from_str::<IgnoredAny>(line).is_ok() =>
        {
            "It looks like JSON, so try --format json."
        }
        _ if format == Format::Protobuf && is_binary => "Check --message and --descriptor-set.",
        _ if is_binary => "It looks binary, so try --format protobuf with a --descriptor-set.",
        _ if reason == Reason::NotUtf8 => "Convert the log to UTF-8, as with iconv.",
        _ if ContainerLine::parse(record).is_some() => {
            "It looks like a container's log, so send it to a topic with `ship`, and export that."
        }
        _ if is_w3c => "It looks like a W3C log, so try --format w3c.",
        _ if !is_plain_apache && apache::parse(line).is_ok() => {
            "It looks like an access log, so try --format apache."
        }
        Format::Apache if !is_plain_apache => {
            "Compare --log-format with the server's own configuration."
        }
        _ if format != Format::Syslog
            && syslog::parse(line).is_some_and(|parts| parts[3].is_some()) =>
        {
            "It looks like syslog, so try --format syslog."
        }
        _ if format == Format::Json && line.starts_with('{') => {
            "It looks like JSON that is broken or cut off, so check its writer. --format text keeps every line."
        }
        _ if !matches!(format, Format::Syslog | Format::Text) && line.contains(" HTTP/") => {
            "Give --log-format the server's own LogFormat or log_format."
        }
        _ if text.starts_with([' ', '\t']) => {
            "It may belong to the line before, which `ship --multiline-start` joins it to."
        }
        Format::Text => "Change --pattern so that it matches this line.",
        _ => "Try --format text, with a --pattern for its fields.",
    }
}
