//! The ways to cut a file into records.

use regex::bytes::Regex;

use crate::container::ContainerLine;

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
    Shipped(Style, Option<Joining>),
}

/// How a shipped log is written. Its start tells.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Style {
    /// Lines that end with LF or CRLF.
    Plain,
    /// Lines that may also end with CR or a zero byte.
    AnyEnd,
    /// A record has whole [container's lines](ContainerLine), up to one that leaves no message open.
    Container,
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

impl Style {
    pub(crate) fn of_start(start: &[u8]) -> Self {
        let pieces = start.split(|byte| matches!(byte, b'\r' | 0));
        if ContainerLine::parse(start).is_some() {
            Self::Container
        } else if !start.contains(&b'\n')
            && pieces.filter(|piece| !piece.is_empty()).nth(1).is_some()
        {
            Self::AnyEnd
        } else {
            Self::Plain
        }
    }

    fn tag_prefix(self) -> &'static str {
        match self {
            Self::Plain => "",
            Self::AnyEnd => "any-end:",
            Self::Container => "container:",
        }
    }

    /// The style in a framing's tag, and the rest of that.
    pub(crate) fn split_tag(tag: Option<&str>) -> (Self, &str) {
        let tag = tag.unwrap_or_default();
        let rest_after = |style: Self| Some((style, tag.strip_prefix(style.tag_prefix())?));
        rest_after(Self::AnyEnd).or(rest_after(Self::Container)).unwrap_or((Self::Plain, tag))
    }
}

impl Framing {
    pub(crate) fn style(&self) -> Style {
        if let Self::Shipped(style, _) = self { *style } else { Style::Plain }
    }

    /// What a mark keeps, so that its log is read the same way to its end. An early build kept none.
    pub(crate) fn tag(&self) -> Option<String> {
        match self {
            Self::Json => Some("json".to_owned()),
            Self::Shipped(Style::Plain, None) | Self::Lines | Self::W3c | Self::Messages => None,
            Self::Shipped(style, None) => Some(style.tag_prefix().to_owned()),
            Self::Shipped(style, Some(Joining { start, bytes_max })) => {
                Some(format!("{}{bytes_max} {start}", style.tag_prefix()))
            }
        }
    }

    /// The framing of the same reader that had `tag`.
    pub(crate) fn of_tag(&self, tag: Option<&str>) -> Self {
        match (self, tag) {
            (Self::Json, None) => Self::Lines,
            (Self::Shipped(_, joining), tag) => {
                let (style, rest) = Style::split_tag(tag);
                // Compiling a pattern is slow, and a log usually has the reader's own.
                let is_own = Style::split_tag(self.tag().as_deref()).1 == rest;
                Self::Shipped(style, if is_own { joining.clone() } else { Joining::of_tag(rest) })
            }
            (same, _) => same.clone(),
        }
    }
}
