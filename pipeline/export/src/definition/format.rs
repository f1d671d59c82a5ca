//! The names of the record formats. The `format` module reads them.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Apache,
    W3c,
    Protobuf,
}

impl Format {
    pub fn name(self) -> &'static str {
        ["json", "apache", "w3c", "protobuf"][self as usize]
    }

    pub(crate) fn is_text(self) -> bool {
        self != Self::Protobuf
    }
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut all = [Self::Json, Self::Apache, Self::W3c, Self::Protobuf].into_iter();
        all.find(|format| format.name().eq_ignore_ascii_case(text.trim()))
            .ok_or("give json, apache, w3c or protobuf")
    }
}
