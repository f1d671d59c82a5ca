//! Records that are one JSON object each. If a key repeats, the first one counts.

mod reader;
mod scan;
mod single_document;

pub(super) use reader::Reader;
pub(crate) use single_document::detect_single_document;

#[cfg(test)]
mod tests;
