//! Records that are one JSON object each. If a key repeats, the first one counts.

mod odd_values;
mod reader;

pub(super) use reader::Reader;

#[cfg(test)]
mod tests;
