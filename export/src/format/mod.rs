//! Validates a record, and finds the text of the wanted fields in it.

mod apache;
mod json;
mod protobuf;
mod reader;
mod values;
mod w3c;

pub(crate) use json::detect_single_document;
pub(crate) use protobuf::MESSAGE_BYTES_MAX;
pub use reader::Reader;
pub(crate) use reader::take_directive;
pub(crate) use values::Values;
pub(crate) use w3c::W3cHeader;

#[cfg(test)]
mod tests;
