//! Chooses the parser for a table's format, and applies the checks that all formats share.

use std::path::Path;
use std::sync::Arc;

use linerate_json::JsonPath;

use super::times::{TimeOptions, Times};
use super::values::Values;
use super::w3c::W3cHeader;
use super::{apache, json, log_format, odd_bytes, protobuf, registry, syslog, text, w3c};
use crate::definition::{ATTRIBUTE_RULE, Definition, Format, Source};
use crate::error::ExportError;
use crate::limits::RECORD_BYTES_MAX;
use crate::rejection::{Reason, Rejection};

/// An enum and not a trait object, because it is called for every record.
#[derive(Clone)]
enum Parser {
    Json(json::Reader),
    Apache(apache::Reader),
    W3c(w3c::Reader),
    Protobuf(protobuf::Reader),
    LogFormat(log_format::Reader),
    Syslog(syslog::Reader),
    Text(text::Reader),
}

/// Finds a definition's fields in records of its format.
#[derive(Clone)]
pub struct Reader {
    pub(crate) definition: Definition,
    parser: Parser,
    pub(crate) values: Values,
    /// When the records were written at the latest, in seconds since 1970. `None` is now.
    pub(crate) written_by: Option<i64>,
    /// Otherwise such a time is null, as for a database's `infinity` or `0000-00-00`.
    pub(crate) rejects_bad_times: bool,
    /// The last record's Schema Registry prefix.
    prefix_bytes: usize,
    /// The last record as text, if it was not.
    escaped: Vec<u8>,
}

impl Reader {
    /// Protobuf needs a `descriptor_set`, and the name of a message unless that has only one.
    pub fn new(
        mut definition: Definition,
        descriptor_set: Option<&Path>,
    ) -> Result<Self, ExportError> {
        definition.check()?;
        if definition.source == Source::Files {
            definition = definition.without_attributes();
        }
        let message = definition.message.as_deref();
        let (numbers, paths) = parsed_fields(&definition, definition.format == Format::Json);
        let parser = match (definition.format, descriptor_set) {
            (Format::Protobuf, Some(set)) => {
                protobuf::Reader::new(set, message, &paths).map(Parser::Protobuf)
            }
            (Format::Protobuf, None) => {
                Err("protobuf does not describe itself; add a --descriptor-set \
                 from `protoc --include_imports --descriptor_set_out=FILE`"
                    .to_owned())
            }
            _ if descriptor_set.is_some() || message.is_some() => {
                Err("--descriptor-set and --message describe protobuf; add --format protobuf"
                    .to_owned())
            }
            (Format::Json, _) => Ok(Parser::Json(json::Reader::new(&paths))),
            (Format::Apache, _) => match &definition.log_format {
                Some(format) => log_format::Reader::new(format, &paths).map(Parser::LogFormat),
                None => apache::Reader::new(&paths).map(Parser::Apache),
            },
            (Format::Syslog, _) => syslog::Reader::new(&paths).map(Parser::Syslog),
            (Format::Text, _) => {
                text::Reader::new(definition.pattern.as_deref(), &paths).map(Parser::Text)
            }
            (Format::W3c, _) => w3c::Reader::new(&paths).map(Parser::W3c),
        };
        let times = Times::new(&definition, &TimeOptions::default())?;
        let values = Values::new(definition.fields().count(), numbers, times);
        let parser = parser.map_err(|cause| refusal(cause, &paths))?;
        if let Parser::Protobuf(reader) = &parser {
            definition.message = Some(reader.message.full_name().to_owned());
        }
        Ok(Self {
            definition,
            parser,
            values,
            written_by: None,
            rejects_bad_times: true,
            prefix_bytes: 0,
            escaped: Vec::new(),
        })
    }

    pub fn with_times(mut self, options: &TimeOptions) -> Result<Self, ExportError> {
        self.values.times = Arc::new(Times::new(&self.definition, options)?);
        Ok(self)
    }

    /// Its clones share them.
    pub(crate) fn times(&self) -> &Arc<Times> {
        &self.values.times
    }

    /// Whether the record is one of its format, with its fields in bounds.
    pub fn accepts(&mut self, record: &[u8]) -> bool {
        self.read(record, &W3cHeader::default()).is_ok()
    }

    /// Validates the record, and leaves its fields in `values`. Returns whether it had an odd value.
    #[inline]
    pub(crate) fn read(&mut self, record: &[u8], heading: &W3cHeader) -> Result<bool, Rejection> {
        let too_large = |what| {
            Reason::TooLarge.because(format!("{what} longer than {} MiB", RECORD_BYTES_MAX >> 20))
        };
        if record.len() > RECORD_BYTES_MAX {
            return Err(too_large("it is"));
        }
        self.values.clear();
        self.escaped.clear();
        let is_odd = if let Parser::Protobuf(reader) = &self.parser {
            self.prefix_bytes = reader.read(record, &mut self.values)?;
            false
        } else {
            let bare = registry::after_id(record)
                .filter(|_| self.definition.format == Format::Json)
                .unwrap_or(record);
            self.prefix_bytes = record.len() - bare.len();
            match simdutf8::basic::from_utf8(bare) {
                Ok(text) => self.read_text(text, heading)?,
                Err(_) => self.read_odd_bytes(bare, heading).map(|()| true)?,
            }
        };
        if self.values.is_too_large() {
            return Err(too_large("its columns together are"));
        }
        self.values.settle_times()?;
        Ok(is_odd)
    }

    /// For a tombstone, which has no fields.
    pub(crate) fn read_nothing(&mut self) {
        self.values.clear();
        self.escaped.clear();
        self.prefix_bytes = 0;
    }

    /// What the table keeps of the record that was read last.
    #[inline]
    pub(crate) fn stored<'a>(&'a self, record: &'a [u8]) -> &'a [u8] {
        if self.escaped.is_empty() { &record[self.prefix_bytes..] } else { &self.escaped }
    }

    /// A file that was sent to a topic line by line may have a byte order mark in its first record.
    #[inline]
    fn read_text(&mut self, text: &str, heading: &W3cHeader) -> Result<bool, Rejection> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let values = &mut self.values;
        let trimmed = text.trim_ascii();
        let line = || text.trim_end_matches(['\r', '\n']);
        match &mut self.parser {
            _ if trimmed.is_empty() => Err(Reason::Empty.because("it has no value")),
            Parser::Json(reader) => return reader.read(trimmed, values),
            Parser::Apache(reader) => reader.read(trimmed, values),
            Parser::W3c(reader) => reader.read(text, heading, values),
            Parser::LogFormat(reader) => reader.read(line(), values),
            Parser::Syslog(reader) => {
                reader.read(line().trim_ascii_start(), self.written_by, values)
            }
            Parser::Text(reader) => reader.read(line(), values),
            Parser::Protobuf(_) => unreachable!("protobuf is not text"),
        }
        .map(|()| false)
    }

    /// Such a record is a row if its characters were only cut off, or if it has wanted fields and they are clear.
    #[cold]
    fn read_odd_bytes(&mut self, record: &[u8], heading: &W3cHeader) -> Result<(), Rejection> {
        let is_readable = self.read_text(&String::from_utf8_lossy(record), heading).is_ok();
        let mut wanted =
            (0..self.values.spans.len()).filter_map(|field| self.values.get(field)).peekable();
        let are_clear = wanted.peek().is_some()
            && wanted.all(|value| !value.contains(char::REPLACEMENT_CHARACTER));
        if is_readable && (are_clear || odd_bytes::are_cut_characters(record)) {
            odd_bytes::escape(record, self.definition.format == Format::Json, &mut self.escaped);
        }
        match self.escaped.len() {
            1..=RECORD_BYTES_MAX => Ok(()),
            _ => {
                let valid = record.utf8_chunks().next().map_or(0, |chunk| chunk.valid().len());
                Err(Reason::NotUtf8.because(format!("byte {} is not UTF-8", valid + 1)))
            }
        }
    }
}

/// The numbers and paths of the fields that are looked for in a record's value. In JSON an
/// attribute's path is also a key, which an older table may mean by it.
fn parsed_fields(definition: &Definition, is_json: bool) -> (Vec<usize>, Vec<&JsonPath>) {
    let parsed = definition
        .chosen_fields()
        .enumerate()
        .filter(|(_, field)| is_json || field.attribute.is_none());
    parsed.map(|(number, field)| (number, &field.path)).unzip()
}

fn refusal(cause: String, paths: &[&JsonPath]) -> ExportError {
    let odd = paths.iter().map(ToString::to_string).find(|path| path.starts_with("$.@"));
    ExportError::Definition(odd.map_or(cause, |path| {
        format!("these records have no field {}; {ATTRIBUTE_RULE}", &path[2..])
    }))
}

/// Returns whether `line` is a directive, which describes the records after it and is not one.
#[inline]
pub(crate) fn take_directive(format: Format, line: &[u8], heading: &mut W3cHeader) -> bool {
    format == Format::W3c && heading.take_directive(line)
}
