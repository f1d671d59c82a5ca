//! A table's definition, which its first commit fixes for good.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::field::{Field, Fields, Kind};
use super::format::Format;
use crate::error::{ExportError, Result};

/// With names of up to 255 bytes, a file's path then stays well below the kernel's limit.
const PARTITION_KEYS_MAX: usize = 8;
const COLUMNS_MAX: usize = 64;
pub(crate) const RECORD_COLUMN: &str = "record";
/// Hive's name for a missing partition value. A record with this very value counts as missing it.
pub(crate) const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Files,
    Topic(String),
}

impl Source {
    /// The columns that say where a record came from.
    pub(crate) fn columns(&self) -> [&'static str; 2] {
        match self {
            Self::Files => ["source_file", "source_line"],
            Self::Topic(_) => ["source_partition", "source_offset"],
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    pub source: Source,
    pub format: Format,
    /// The protobuf message type. `Reader::new` replaces it with the full name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    pub partition_by: Fields,
    pub columns: Fields,
}

impl Definition {
    /// The partition keys, and then the columns. A field's number is its index in this order.
    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.partition_by.0.iter().chain(&self.columns.0)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let refuse = |message| Err(ExportError::Definition(message));
        if self.partition_by.0.len() > PARTITION_KEYS_MAX || self.columns.0.len() > COLUMNS_MAX {
            return refuse(format!(
                "a table has up to {PARTITION_KEYS_MAX} partition keys and {COLUMNS_MAX} columns; \
                 give fewer, since a query can take the rest from `{RECORD_COLUMN}`"
            ));
        }
        let is_continuous = |key: &&Field| matches!(key.kind, Kind::Double | Kind::Timestamp);
        if let Some(key) = self.partition_by.0.iter().find(is_continuous) {
            return refuse(format!(
                "`{key}` would make a partition for nearly every record; use date(), or make it a --column"
            ));
        }
        // SQL engines ignore letter case.
        let mut names = BTreeSet::from(self.source.columns().map(str::to_owned));
        names.insert(RECORD_COLUMN.to_owned());
        match self.fields().find(|field| !names.insert(field.name.to_lowercase())) {
            Some(Field { name, .. }) => {
                refuse(format!("the table already has a column `{name}`; choose another name"))
            }
            None => Ok(()),
        }
    }

    /// The first option in which two definitions differ, as each would be typed.
    pub(crate) fn difference(&self, other: &Self) -> Option<(String, String)> {
        self.options().into_iter().zip(other.options()).find(|(ours, theirs)| ours != theirs)
    }

    fn options(&self) -> [String; 5] {
        let listed = |flag: &str, fields: &Fields| match fields.0.len() {
            0 => format!("no {flag}"),
            _ => format!("{flag} '{fields}'"),
        };
        [
            match &self.source {
                Source::Files => "--input".to_owned(),
                Source::Topic(name) => format!("--topic {name}"),
            },
            format!("--format {}", self.format.name()),
            format!("--message {}", self.message.as_deref().unwrap_or_default()),
            listed("--partition-by", &self.partition_by),
            listed("--column", &self.columns),
        ]
    }
}
