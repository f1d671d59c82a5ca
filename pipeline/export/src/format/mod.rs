//! Validates a record, and finds the text of the wanted fields in it.

mod apache;
mod escapes;
mod hint;
mod json;
mod log_format;
mod odd_bytes;
mod protobuf;
mod reader;
mod registry;
mod syslog;
mod text;
mod times;
mod values;
mod w3c;

pub use hint::Hint;
pub(crate) use odd_bytes::as_text;
pub use reader::Reader;
pub(crate) use reader::take_directive;
pub use times::TimeOptions;
pub(crate) use times::{Times, TimesMark};
pub(crate) use values::Values;
pub(crate) use w3c::W3cHeader;

#[cfg(test)]
mod line_tests;
#[cfg(test)]
mod tests;
