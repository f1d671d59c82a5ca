//! The line formats that [`Format`](super::Format) has no name for.

use serde::{Deserialize, Serialize};

/// With one of these, a definition's format is `Apache`, and only says that its records are lines.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LineLayout {
    /// Apache's `LogFormat` or nginx's `log_format`.
    LogFormat(String),
    /// With the zone that an earlier release recorded here. It is now among the table's marks.
    Syslog(Option<String>),
    /// With a regular expression, whose named groups are the fields.
    Text(Option<String>),
}

impl LineLayout {
    /// Whether its own parser may have to give a time a zone.
    pub(crate) fn has_local_times(&self) -> bool {
        !matches!(self, Self::Text(_))
    }

    /// As it would be typed.
    pub(crate) fn flags(layout: Option<&Self>) -> String {
        match layout {
            None => "--format apache".to_owned(),
            Some(Self::LogFormat(format)) => format!("--log-format '{format}'"),
            Some(Self::Syslog(_)) => "--format syslog".to_owned(),
            Some(Self::Text(None)) => "--format text".to_owned(),
            Some(Self::Text(Some(pattern))) => format!("--format text --pattern '{pattern}'"),
        }
    }
}
