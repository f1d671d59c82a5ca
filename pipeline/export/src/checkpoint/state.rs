//! The state of a table after a commit.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::marks::Marks;
use super::stored_definition;
use crate::counters::{Counters, Oddities, Standing};
use crate::definition::Definition;
use crate::error::{ExportError, Result};
use crate::format::TimesMark;

/// The version of the table format that every release reads.
pub(crate) const FORMAT: u32 = 1;
/// That of a checkpoint with recent rows. A release that ignored them would export them again.
const RECENT_ROWS_FORMAT: u32 = 2;
/// A table with a higher one is refused.
pub(crate) const FORMAT_MAX: u32 = RECENT_ROWS_FORMAT;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub(crate) format: u32,
    /// The number of the last commit that had records. Commits count from 1.
    pub(crate) commit: u64,
    /// The totals over all commits.
    pub(crate) counters: Counters,
    /// The counters of the last run that read anything.
    #[serde(default)]
    pub(crate) last_run: Counters,
    #[serde(flatten, with = "stored_definition")]
    pub(crate) definition: Definition,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) latest_by: Option<String>,
    /// How many exports share the table, each with a checkpoint of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) workers: Option<usize>,
    /// If the source is a database: its table, and the column that orders its changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) input_table: Option<(String, String)>,
    /// The totals over all commits.
    #[serde(default)]
    pub(crate) oddities: Oddities,
    /// Earlier releases did not write it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) standing: Option<Standing>,
    pub(crate) marks: Marks,
}

impl Checkpoint {
    pub(crate) fn new(definition: Definition) -> Self {
        Self {
            format: FORMAT,
            commit: 0,
            counters: Counters::default(),
            last_run: Counters::default(),
            definition,
            latest_by: None,
            workers: None,
            input_table: None,
            oddities: Oddities::default(),
            standing: None,
            marks: Marks::default(),
        }
    }

    /// A copy with other marks. It avoids cloning the old ones, since there is one for
    /// every file that was ever read.
    pub(crate) fn with_marks(&self, marks: Marks) -> Self {
        Self {
            format: if marks.recent.is_some() { RECENT_ROWS_FORMAT } else { self.format },
            counters: self.counters.clone(),
            last_run: self.last_run.clone(),
            definition: self.definition.clone(),
            latest_by: self.latest_by.clone(),
            input_table: self.input_table.clone(),
            marks,
            ..*self
        }
    }

    pub(crate) fn standing(&self) -> Standing {
        let deletes_rows = self.latest_by.is_some();
        self.standing
            .unwrap_or_else(|| Standing::implied_by(&self.last_run, &self.counters, deletes_rows))
    }

    /// Whether an export of `wanted` must go on from this checkpoint. A table that has read nothing
    /// may still be redefined.
    pub(crate) fn applies_to(&self, wanted: &Definition) -> bool {
        self.commit > 0 || self.definition == *wanted
    }

    /// The checkpoint from which an export of `self`, which is empty, goes on.
    pub(crate) fn resumed(&self, stored: Option<Self>, location: &Path) -> Result<Self> {
        match stored.filter(|stored| stored.applies_to(&self.definition)) {
            None => Ok(self.clone()),
            Some(Self { commit: 0, counters, marks, .. }) => {
                Ok(Self { counters, ..self.with_marks(marks) })
            }
            Some(mut stored) => {
                if let Some(zone) = &stored.definition.syslog_zone {
                    stored.marks.times.get_or_insert_with(|| TimesMark::of_given_zone(zone));
                }
                stored.check_is_like(self, location).map(|()| stored)
            }
        }
    }

    /// Fails if the table at `location` was made with other options than `wanted`.
    pub(crate) fn check_is_like(&self, wanted: &Self, location: &Path) -> Result<()> {
        let mut options = self.options().into_iter().zip(wanted.options());
        let difference = options.find(|(made, given)| made != given);
        self.definition
            .difference(&wanted.definition)
            .or(difference)
            .map_or(Ok(()), |(made, given)| {
                Err(ExportError::Unlike { path: location.to_owned(), made, given })
            })
    }

    /// Those beyond the definition, as they would be typed.
    fn options(&self) -> [String; 3] {
        let input = self
            .input_table
            .as_ref()
            .map(|(table, column)| format!("--table {table} --since-column {column}"));
        [
            input.unwrap_or("--input FILE".to_owned()),
            self.latest_by
                .as_ref()
                .map_or("no --latest-by".to_owned(), |name| format!("--latest-by {name}")),
            worker_flag(self.workers),
        ]
    }

    /// The error for an export of `self`, if the table at `location` was made with other workers.
    pub(crate) fn unlike_workers(&self, made: Option<usize>, location: &Path) -> ExportError {
        ExportError::Unlike {
            path: location.to_owned(),
            made: worker_flag(made),
            given: worker_flag(self.workers),
        }
    }
}

fn worker_flag(count: Option<usize>) -> String {
    count.map_or("no --worker".to_owned(), |count| format!("--worker I/{count}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fixture(text: &str) -> Checkpoint {
        serde_json::from_str(text).unwrap()
    }

    const FIRST: &str = include_str!("../../../../tests/formats/1/sql-since-checkpoint.json");
    const SECOND: &str = include_str!("../../../../tests/formats/2/sql-since-checkpoint.json");

    #[test]
    fn only_recent_rows_raise_the_format() {
        let first = fixture(FIRST);
        let second = fixture(SECOND);
        assert_eq!(first.with_marks(first.marks.clone()).format, 1);
        assert_eq!(first.with_marks(second.marks.clone()).format, 2);
        assert_eq!(second.format, 2);

        let new = Checkpoint::new(second.definition.clone());
        let without_rows = new.with_marks(second.marks);
        assert_eq!(new.resumed(Some(without_rows), Path::new("t")).unwrap().format, 2);
    }

    #[test]
    fn tombstones_can_empty_only_a_table_of_the_latest_rows() {
        let mut checkpoint = fixture(FIRST);
        checkpoint.counters.rejected.insert("tombstone".to_owned(), 1);
        checkpoint.latest_by = None;
        assert!(!checkpoint.standing().may_be_empty);
        checkpoint.latest_by = Some("id".to_owned());
        assert!(checkpoint.standing().may_be_empty);
    }
}
