//! The names of the record formats. The `format` module reads them.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Objects, in any layout
    Json,
    /// An access log of Apache or nginx: common, combined, vhost_combined, or as --log-format says
    #[value(alias = "nginx")]
    Apache,
    /// As IIS and CloudFront write it
    W3c,
    /// With a --descriptor-set
    Protobuf,
    /// RFC 3164 or 5424
    Syslog,
    /// Any line, with fields from --pattern
    Text,
}

impl Format {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Apache => "apache",
            Self::W3c => "w3c",
            Self::Protobuf => "protobuf",
            Self::Syslog => "syslog",
            Self::Text => "text",
        }
    }

    pub(crate) fn is_text(self) -> bool {
        self != Self::Protobuf
    }

    /// Whether each record is a line that needs no header to be read.
    pub(crate) fn is_plain_lines(self) -> bool {
        matches!(self, Self::Apache | Self::Syslog | Self::Text)
    }
}
