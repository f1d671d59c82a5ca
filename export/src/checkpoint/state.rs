//! The state of a table after a commit.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::marks::Marks;
use crate::counters::{Counters, Oddities, Standing};
use crate::definition::{Definition, LineLayout};
use crate::error::{ExportError, Result};
use crate::format::TimesMark;

/// The version of the table format. A table with a higher one is refused.
pub(crate) const FORMAT: u32 = 1;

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
    pub(crate) definition: Definition,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) layout: Option<LineLayout>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) latest_by: Option<String>,
    /// How many exports share the table, each with a checkpoint of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) workers: Option<usize>,
    /// If the source is a database: its table, and the column that orders its changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) input_table: Option<(String, String)>,
    /// The totals of what [`Counters`] does not have.
    #[serde(default)]
    pub(crate) oddities: Oddities,
    /// Earlier releases did not write it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) standing: Option<Standing>,
    pub(crate) marks: Marks,
}

impl Checkpoint {
    pub(crate) fn new(definition: Definition) -> Self {
        let (counters, last_run, oddities, marks) = Default::default();
        Self {
            format: FORMAT,
            commit: 0,
            counters,
            last_run,
            definition,
            layout: None,
            latest_by: None,
            workers: None,
            input_table: None,
            oddities,
            standing: None,
            marks,
        }
    }

    /// A copy with other marks. It avoids cloning the old ones, since there is one for
    /// every file that was ever read.
    pub(crate) fn with_marks(&self, marks: Marks) -> Self {
        Self {
            counters: self.counters.clone(),
            last_run: self.last_run.clone(),
            definition: self.definition.clone(),
            layout: self.layout.clone(),
            latest_by: self.latest_by.clone(),
            input_table: self.input_table.clone(),
            marks,
            ..*self
        }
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
                Ok(Self { counters, marks, ..self.clone() })
            }
            Some(mut stored) => {
                if let Some(LineLayout::Syslog(Some(zone))) = &stored.layout {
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
    fn options(&self) -> [String; 4] {
        let input = self
            .input_table
            .as_ref()
            .map(|(table, column)| format!("--table {table} --since-column {column}"));
        [
            input.unwrap_or("--input FILE".to_owned()),
            LineLayout::flags(self.layout.as_ref()),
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
