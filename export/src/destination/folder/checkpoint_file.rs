//! Reads a folder's checkpoint.

use std::path::Path;

use super::json_file;
use super::layout::CHECKPOINT_FILE;
use crate::checkpoint::Checkpoint;
use crate::definition::Definition;
use crate::error::Result;

/// `None` if the folder has no checkpoint.
pub(super) fn load_checkpoint(root: &Path) -> Result<Option<Checkpoint>> {
    json_file::read(&root.join(CHECKPOINT_FILE))
}

/// The definition of the table in `root`, or `wanted` if there is no table yet. Fails if the two
/// differ.
pub fn definition_of(root: &Path, wanted: Option<Definition>) -> Result<Option<Definition>> {
    match (load_checkpoint(root)?, wanted) {
        (Some(stored), Some(wanted)) if stored.applies_to(&wanted) => {
            // Only a descriptor set could complete the message's name.
            let wanted = Definition { message: stored.definition.message.clone(), ..wanted };
            stored.check_is_of(&wanted, root).map(|()| Some(wanted))
        }
        (stored, wanted) => Ok(wanted.or(stored.map(|stored| stored.definition))),
    }
}

/// `chosen` with the columns that it gets by default, or that the table in `root` was made with.
pub fn completed_definition(root: Option<&Path>, chosen: Definition) -> Definition {
    // Whoever opens the table reports a checkpoint that cannot be read.
    let stored = root.and_then(|root| load_checkpoint(root).ok()?);
    let stored = stored.filter(|stored| stored.applies_to(&chosen.clone().without_attributes()));
    chosen.fitted_to(stored.as_ref().map(|stored| &stored.definition))
}
