//! The state of a table after a commit.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::marks::Marks;
use crate::counters::{Counters, Oddities};
use crate::definition::{Definition, LineLayout};
use crate::error::{ExportError, Result};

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
    /// The totals of what [`Counters`] does not have.
    #[serde(default)]
    pub(crate) oddities: Oddities,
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
            oddities,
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
            marks,
            ..*self
        }
    }

    /// Whether an export of `wanted` must go on from this checkpoint. A table that has read nothing
    /// may still be redefined.
    pub(crate) fn applies_to(&self, wanted: &Definition) -> bool {
        self.commit > 0 || self.definition == *wanted
    }

    /// Fails if the table at `location` has another definition.
    pub(crate) fn check_is_of(&self, wanted: &Definition, location: &Path) -> Result<()> {
        self.definition.difference(wanted).map_or(Ok(()), |(made, given)| {
            Err(ExportError::Unlike { path: location.to_owned(), made, given })
        })
    }
}
