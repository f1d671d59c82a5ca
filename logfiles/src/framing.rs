//! The ways to cut a file into records.

use regex::bytes::Regex;

/// A longer protobuf message is taken for a wrong length, if the file ends inside it.
pub const MESSAGE_BYTES_MAX: usize = 1 << 20;

#[derive(Debug, Clone)]
pub enum Framing {
    /// Lines that end with LF, CRLF or CR.
    Lines,
    /// The same, where a line that starts with `#` is a directive and no record.
    W3c,
    /// The same, or objects in any layout.
    Json,
    /// Protobuf messages that each have their length in front.
    Messages,
    /// Lines that end with LF or CRLF. With a pattern, a line that does not match it joins the one before.
    Shipped(Option<Regex>),
}

impl Framing {
    /// What a mark keeps, so that its log is read the same way to its end. The first release kept none.
    pub(crate) fn tag(&self) -> Option<String> {
        match self {
            Self::Json => Some("json".to_owned()),
            Self::Shipped(start) => start.as_ref().map(|start| start.as_str().to_owned()),
            Self::Lines | Self::W3c | Self::Messages => None,
        }
    }

    /// The framing of the same reader that had `tag`.
    pub(crate) fn of_tag(&self, tag: Option<&str>) -> Self {
        match (self, tag) {
            (Self::Json, None) => Self::Lines,
            (Self::Shipped(_), start) => {
                Self::Shipped(start.and_then(|start| Regex::new(start).ok()))
            }
            (same, _) => same.clone(),
        }
    }
}
