//! Chooses the parser for a table's format, and applies the checks that all formats share.

use std::path::Path;

use super::values::Values;
use super::w3c::W3cHeader;
use super::{apache, json, protobuf, w3c};
use crate::definition::{Definition, Format};
use crate::error::ExportError;
use crate::limits::RECORD_BYTES_MAX;
use crate::rejection::{Reason, Rejection};

/// An enum and not a trait object, because it is called for every record.
enum Parser {
    Json(json::Reader),
    Apache(apache::Reader),
    W3c(w3c::Reader),
    Protobuf(protobuf::Reader),
}

/// Finds a definition's fields in records of its format.
pub struct Reader {
    pub(crate) definition: Definition,
    parser: Parser,
    pub(crate) values: Values,
}

impl Reader {
    /// Protobuf needs a `descriptor_set`, and the name of a message unless that has only one.
    pub fn new(
        mut definition: Definition,
        descriptor_set: Option<&Path>,
    ) -> Result<Self, ExportError> {
        definition.check()?;
        let message = definition.message.as_deref();
        let paths = Vec::from_iter(definition.fields().map(|field| &field.path));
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
            (Format::Apache, _) => apache::Reader::new(&paths).map(Parser::Apache),
            (Format::W3c, _) => w3c::Reader::new(&paths).map(Parser::W3c),
        };
        let values = Values::new(paths.len());
        let parser = parser.map_err(ExportError::Definition)?;
        if let Parser::Protobuf(reader) = &parser {
            definition.message = Some(reader.message.full_name().to_owned());
        }
        Ok(Self { parser, values, definition })
    }

    /// Validates the record, and leaves its fields in `values`.
    #[inline]
    pub(crate) fn read(&mut self, record: &[u8], heading: &W3cHeader) -> Result<(), Rejection> {
        let too_large = |what| {
            Reason::TooLarge.because(format!("{what} longer than {} MiB", RECORD_BYTES_MAX >> 20))
        };
        if record.len() > RECORD_BYTES_MAX {
            return Err(too_large("it is"));
        }
        let values = &mut self.values;
        values.clear();
        match &self.parser {
            Parser::Json(reader) => reader.read(text(record)?.trim_ascii(), values),
            Parser::Apache(reader) => reader.read(text(record)?.trim_ascii(), values),
            Parser::W3c(reader) => reader.read(text(record)?, heading, values),
            Parser::Protobuf(reader) => reader.read(record, values),
        }?;
        if values.is_too_large() {
            return Err(too_large("its columns together are"));
        }
        Ok(())
    }
}

/// The record as UTF-8 without a byte order mark. A file that was sent to a topic line by line may
/// have one in its first record.
#[inline]
fn text(record: &[u8]) -> Result<&str, Rejection> {
    let text = simdutf8::compat::from_utf8(record).map_err(|error| {
        Reason::NotUtf8.because(format!("byte {} is not UTF-8", error.valid_up_to() + 1))
    })?;
    match text.strip_prefix('\u{feff}').unwrap_or(text) {
        text if text.trim_ascii_start().is_empty() => Err(Reason::Empty.because("it has no value")),
        text => Ok(text),
    }
}

/// Returns whether `line` is a directive, which describes the records after it and is not one.
#[inline]
pub(crate) fn take_directive(format: Format, line: &[u8], heading: &mut W3cHeader) -> bool {
    format == Format::W3c && heading.take_directive(line)
}
