//! Reads a folder's checkpoint.

use std::path::Path;

use super::json_file;
use crate::checkpoint::Checkpoint;
use crate::definition::Definition;
use crate::destination::table_files::{CHECKPOINT_FILE, WORKERS_FILE};
use crate::error::Result;

/// `None` if the folder has no table.
pub(crate) fn stored_checkpoint(root: &Path) -> Result<Option<Checkpoint>> {
    match json_file::read(&root.join(CHECKPOINT_FILE))? {
        None => json_file::read(&root.join(WORKERS_FILE)),
        found => Ok(found),
    }
}

/// `chosen` with the columns that it gets by default, or that the table in `root` was made with.
pub fn completed_definition(root: Option<&Path>, chosen: Definition) -> Definition {
    // Whoever opens the table reports a checkpoint that cannot be read.
    let stored = root.and_then(|root| stored_checkpoint(root).ok()?);
    let stored = stored.filter(|stored| stored.applies_to(&chosen.clone().without_attributes()));
    chosen.fitted_to(stored.as_ref().map(|stored| &stored.definition))
}
