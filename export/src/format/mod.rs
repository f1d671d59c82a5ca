//! Checks a record, and takes the text of the wanted fields out of it.

mod apache;
pub(crate) mod json;
mod protobuf;
mod w3c;

use std::ops::Range;
use std::path::Path;
use std::str::FromStr;

pub(crate) use protobuf::MESSAGE_BYTES_MAX;
use serde::{Deserialize, Serialize};
pub(crate) use w3c::Heading;

use crate::RECORD_BYTES_MAX;
use crate::counters::{Reason, Rejection};
use crate::definition::Definition;
use crate::error::ExportError;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Apache,
    W3c,
    Protobuf,
}

impl Format {
    pub fn name(self) -> &'static str {
        ["json", "apache", "w3c", "protobuf"][self as usize]
    }

    pub(crate) fn is_text(self) -> bool {
        self != Self::Protobuf
    }

    /// Whether this is no record, and only describes those that follow.
    #[inline]
    pub(crate) fn take_directive(self, line: &[u8], heading: &mut Heading) -> bool {
        self == Self::W3c && heading.take_directive(line)
    }
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut all = [Self::Json, Self::Apache, Self::W3c, Self::Protobuf].into_iter();
        all.find(|format| format.name().eq_ignore_ascii_case(text.trim()))
            .ok_or("give json, apache, w3c or protobuf")
    }
}

/// One record's fields, by number.
#[derive(Default)]
pub(crate) struct Values {
    text: String,
    spans: Vec<Option<Range<usize>>>,
}

impl Values {
    /// Many columns may name one large value. Past the limit it is no longer copied.
    #[inline]
    fn set(&mut self, field: usize, value: &str) {
        let start = self.text.len();
        if start <= RECORD_BYTES_MAX {
            self.text.push_str(value);
            self.spans[field] = Some(start..self.text.len());
        }
    }

    /// `None` if it is missing or null.
    #[inline]
    pub(crate) fn get(&self, field: usize) -> Option<&str> {
        self.spans[field].clone().map(|span| &self.text[span])
    }
}

enum Engine {
    Json(json::Branch),
    Apache(apache::Reader),
    W3c(w3c::Reader),
    Protobuf(protobuf::Reader),
}

pub struct Reader {
    pub(crate) definition: Definition,
    engine: Engine,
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
        let engine = match (definition.format, descriptor_set) {
            (Format::Protobuf, Some(set)) => {
                protobuf::Reader::new(set, message, &paths).map(Engine::Protobuf)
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
            (Format::Json, _) => Ok(Engine::Json(json::Branch::of(&paths))),
            (Format::Apache, _) => apache::Reader::new(&paths).map(Engine::Apache),
            (Format::W3c, _) => w3c::Reader::new(&paths).map(Engine::W3c),
        };
        let values = Values { text: String::new(), spans: vec![None; paths.len()] };
        let engine = engine.map_err(ExportError::Definition)?;
        if let Engine::Protobuf(reader) = &engine {
            definition.message = Some(reader.message.full_name().to_owned());
        }
        Ok(Self { engine, values, definition })
    }

    /// Fills `values`.
    #[inline]
    pub(crate) fn read(&mut self, record: &[u8], heading: &Heading) -> Result<(), Rejection> {
        let too_large = |what| {
            Reason::TooLarge.because(format!("{what} longer than {} MiB", RECORD_BYTES_MAX >> 20))
        };
        if record.len() > RECORD_BYTES_MAX {
            return Err(too_large("it is"));
        }
        let values = &mut self.values;
        values.text.clear();
        values.spans.fill(None);
        match &self.engine {
            Engine::Json(root) => root.read(text(record)?.trim_ascii(), values),
            Engine::Apache(reader) => reader.read(text(record)?.trim_ascii(), values),
            Engine::W3c(reader) => reader.read(text(record)?, heading, values),
            Engine::Protobuf(reader) => reader.read(record, values),
        }?;
        if values.text.len() > RECORD_BYTES_MAX {
            return Err(too_large("its columns together are"));
        }
        Ok(())
    }
}

/// A file that was sent to a topic line by line may have left its mark there.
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

#[cfg(test)]
mod tests;
