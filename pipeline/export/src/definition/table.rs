//! A table's definition, which its first commit fixes for good.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::attribute::Attribute;
use super::field::{Field, Fields, Kind};
use super::format::Format;
use crate::error::{ExportError, Result};
use crate::limits::COLUMNS_MAX;

/// With names of up to 255 bytes, a file's path then stays well below the kernel's limit.
const PARTITION_KEYS_MAX: usize = 8;
pub(crate) const RECORD_COLUMN: &str = "record";
pub(crate) const KEY_COLUMN: &str = "source_key";
pub(crate) const TIMESTAMP_COLUMN: &str = "source_timestamp";
/// The last columns of a new table from a topic.
static DEFAULT_COLUMNS: LazyLock<Fields> = LazyLock::new(|| {
    format!("{KEY_COLUMN}=@key,{TIMESTAMP_COLUMN}=@kafka-timestamp:timestamp")
        .parse()
        .expect("they are valid")
});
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

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Definition {
    pub source: Source,
    pub format: Format,
    /// For [`Format::Apache`]: Apache's `LogFormat` or nginx's `log_format`.
    pub log_format: Option<String>,
    /// For [`Format::Text`]: a regular expression, whose named groups are the fields.
    pub pattern: Option<String>,
    /// For [`Format::Syslog`], as 0.1.0 stored it. Later tables have their zone among their marks.
    pub syslog_zone: Option<String>,
    /// The protobuf message type. `Reader::new` replaces it with the full name.
    pub message: Option<String>,
    pub partition_by: Fields,
    pub columns: Fields,
}

impl Definition {
    /// With no fields.
    pub fn new(source: Source, format: Format) -> Self {
        Self {
            source,
            format,
            log_format: None,
            pattern: None,
            syslog_zone: None,
            message: None,
            partition_by: Fields::default(),
            columns: Fields::default(),
        }
    }

    /// Whether its own parser may have to give a time a zone.
    pub(crate) fn has_local_times(&self) -> bool {
        self.log_format.is_some() || self.format == Format::Syslog
    }

    /// The partition keys, and then the columns. A field's number is its index in this order.
    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.partition_by.0.iter().chain(&self.columns.0)
    }

    pub(crate) fn reads_headers(&self) -> bool {
        self.fields().any(|field| matches!(field.attribute, Some(Attribute::Header(_))))
    }

    /// The fields without the default columns.
    pub(crate) fn chosen_fields(&self) -> impl Iterator<Item = &Field> {
        self.partition_by.0.iter().chain(self.chosen_columns())
    }

    fn chosen_columns(&self) -> &[Field] {
        let is_chosen = |column: &Field| !DEFAULT_COLUMNS.0.contains(column);
        &self.columns.0[..self.columns.0.iter().rposition(is_chosen).map_or(0, |last| last + 1)]
    }

    /// As a new table has it. A default column gives way to a field of its name.
    pub(crate) fn with_default_columns(mut self) -> Self {
        for column in &DEFAULT_COLUMNS.0 {
            if self.source != Source::Files
                && !self.fields().any(|own| own.name.eq_ignore_ascii_case(&column.name))
            {
                self.columns.0.push(column.clone());
            }
        }
        self
    }

    /// A path like `@key` is then a key in the record, as it is for files and for the oldest tables.
    pub(crate) fn without_attributes(mut self) -> Self {
        self.partition_by
            .0
            .iter_mut()
            .chain(&mut self.columns.0)
            .for_each(|field| field.attribute = None);
        self
    }

    /// Files have no attributes. A table that was made without them, or without the default columns, stays so.
    pub(crate) fn fitted_to(self, stored: Option<&Self>) -> Self {
        match stored {
            _ if self.source == Source::Files => self.without_attributes(),
            Some(stored) if stored.fields().all(|field| field.attribute.is_none()) => {
                self.without_attributes()
            }
            Some(stored) if stored.chosen_columns() == stored.columns.0 => self,
            _ => self.with_default_columns(),
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let refuse = |message| Err(ExportError::Definition(message));
        if self.partition_by.0.len() > PARTITION_KEYS_MAX
            || self.chosen_columns().len() > COLUMNS_MAX
        {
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

    fn options(&self) -> [String; 6] {
        let listed = |flag: &str, fields: &Fields| match fields.0.len() {
            0 => format!("no {flag}"),
            _ => format!("{flag} '{fields}'"),
        };
        [
            match &self.source {
                Source::Files => "--input".to_owned(),
                Source::Topic(name) => format!("--topic {name}"),
            },
            match (&self.log_format, &self.pattern) {
                (Some(format), _) => format!("--log-format '{format}'"),
                (_, Some(pattern)) => format!("--format text --pattern '{pattern}'"),
                _ => format!("--format {}", self.format.name()),
            },
            format!("--message {}", self.message.as_deref().unwrap_or_default()),
            listed("--partition-by", &self.partition_by),
            listed("--column", &Fields(self.chosen_columns().to_vec())),
            listed("--column", &self.columns),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_table_keeps_its_columns_and_their_meaning() {
        let with = |columns: &str| Definition {
            columns: columns.parse().unwrap(),
            ..Definition::new(Source::Topic("logs".to_owned()), Format::Json)
        };
        let older = with("id=$.@key");
        let newer = with("id=@key").fitted_to(None);
        assert_eq!(
            newer.columns.to_string(),
            "id=@key,source_key=@key,source_timestamp=@kafka-timestamp:timestamp"
        );
        for stored in [older, newer] {
            assert_eq!(with("id=@key").fitted_to(Some(&stored)), stored);
        }
    }
}
