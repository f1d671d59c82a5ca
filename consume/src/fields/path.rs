//! A path as `--fields` takes it.

use std::str::FromStr;

use linerate_json::{JsonPath, parse_lenient, parse_lenient_list};

const NOT_A_PATH: &str =
    "a field is a path of up to 64 steps; write it like $.Properties.StackId or $.peers[0]";

/// Like `$.Properties.StackId`, `$.peers[0]` or `$["a.b"]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FieldPath(pub(crate) JsonPath);

impl FieldPath {
    /// Parses paths with commas between them. A comma inside a quoted key does not end its path.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, &'static str> {
        Ok(parse_lenient_list(text).ok_or(NOT_A_PATH)?.into_iter().map(Self).collect())
    }
}

impl FromStr for FieldPath {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse_lenient(text).map(Self).ok_or(NOT_A_PATH)
    }
}
