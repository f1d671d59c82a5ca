//! A table's state in a store: numbered entries, of which the highest holds.
//!
//! An entry is written only if its number is free, so of two exports that go on from the same entry
//! only one succeeds. Older entries are deleted, which frees their numbers. A writer therefore also
//! checks that there is no higher entry. The highest is never deleted.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::interface::Store;
use crate::checkpoint::Checkpoint;
use crate::destination::table_files::json;
use crate::error::{ExportError, IoContext, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    #[serde(flatten)]
    pub(super) checkpoint: Checkpoint,
    /// Where the files of the checkpoint's commit were staged.
    pub(super) staging: Option<String>,
    /// It makes the entries of two exports differ.
    pub(super) writer: u64,
}

pub(super) struct CommitLog {
    pub(super) store: Arc<dyn Store>,
    pub(super) folder: String,
    /// The table, for messages.
    pub(super) location: PathBuf,
}

impl CommitLog {
    fn path(&self, number: u64) -> String {
        format!("{}/{}", self.folder, name_of(number))
    }

    fn numbers(&self) -> Result<Vec<u64>> {
        Ok(numbers_in(self.store.list(&self.folder).writing(&self.location)?))
    }

    /// Whether another export has gone on from the entry `number`.
    pub(super) fn has_entry_after(&self, number: u64) -> Result<bool> {
        let names =
            self.store.list_after(&self.folder, &name_of(number)).writing(&self.location)?;
        Ok(numbers_in(names).into_iter().any(|other| other > number))
    }

    /// Each append deletes the entry before it. This deletes those that crashes have left.
    pub(super) fn delete_before(&self, number: u64) -> Result<()> {
        let mut older = self.numbers()?.into_iter().filter(|older| *older < number);
        older.try_for_each(|older| self.store.delete(&self.path(older))).writing(&self.location)
    }

    /// Entries count from 1, and this is 0 if there is none.
    pub(super) fn newest_number(&self) -> Result<u64> {
        Ok(self.numbers()?.into_iter().max().unwrap_or(0))
    }

    pub(super) fn newest(&self) -> Result<(u64, Option<Entry>)> {
        let mut number = self.newest_number()?;
        while number > 0 {
            let path = self.path(number);
            if let Some(text) = self.store.read(&path).writing(&self.location)? {
                return Ok((number, Some(json::decode(&text, &self.location.join(path))?)));
            }
            // Its writer has replaced it since the listing.
            let listed = std::mem::replace(&mut number, self.newest_number()?);
            if number <= listed {
                let reason = "it is listed, and cannot be read".to_owned();
                return Err(ExportError::Damaged { path: self.location.join(path), reason });
            }
        }
        Ok((0, None))
    }

    /// Returns whether `entry` has become the newest. If not, another export has gone on.
    pub(super) fn append(&self, number: u64, entry: &Entry, scratch: &str) -> Result<bool> {
        let path = self.path(number);
        let text = Bytes::from(json::encode(entry));
        // A request whose reply was lost is sent again, and then finds its own entry.
        let is_written = self.store.create(&path, text.clone(), scratch).writing(&self.location)?
            || self.store.read(&path).writing(&self.location)? == Some(text);
        if !is_written || self.has_entry_after(number)? {
            return Ok(false);
        }
        if number > 1 {
            self.store.delete(&self.path(number - 1)).writing(&self.location)?;
        }
        Ok(true)
    }
}

fn name_of(number: u64) -> String {
    format!("{number:020}.json")
}

fn numbers_in(names: Vec<String>) -> Vec<u64> {
    names.iter().filter_map(|name| name.strip_suffix(".json")?.parse().ok()).collect()
}
