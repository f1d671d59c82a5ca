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
    /// Lines that end with LF or CRLF.
    Shipped(Option<Joining>),
}

/// A line that does not match `start` joins the one before, up to a record of `bytes_max`.
#[derive(Debug, Clone)]
pub struct Joining {
    pub start: Regex,
    pub bytes_max: usize,
}

impl Joining {
    fn of_tag(tag: &str) -> Option<Self> {
        let (bytes_max, start) = tag.split_once(' ')?;
        Some(Self { start: Regex::new(start).ok()?, bytes_max: bytes_max.parse().ok()? })
    }
}

impl Framing {
    /// What a mark keeps, so that its log is read the same way to its end. The first release kept none.
    pub(crate) fn tag(&self) -> Option<String> {
        match self {
            Self::Json => Some("json".to_owned()),
            Self::Shipped(joining) => {
                joining.as_ref().map(|Joining { start, bytes_max }| format!("{bytes_max} {start}"))
            }
            Self::Lines | Self::W3c | Self::Messages => None,
        }
    }

    /// The framing of the same reader that had `tag`.
    pub(crate) fn of_tag(&self, tag: Option<&str>) -> Self {
        match (self, tag) {
            (Self::Json, None) => Self::Lines,
            (Self::Shipped(_), tag) => Self::Shipped(tag.and_then(Joining::of_tag)),
            (same, _) => same.clone(),
        }
    }
}
