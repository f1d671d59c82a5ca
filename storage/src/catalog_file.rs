//! `catalog.json`: the directory's format version, and the catalog under a checksum.

use std::io;

use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;
use crate::error::StorageError;
use crate::folder::{Folder, replace};

pub const CATALOG_FILE: &str = "catalog.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    #[serde(flatten)]
    contents: T,
    crc: Option<u32>,
}

impl Catalog {
    /// Refuses one that is missing, damaged or of a newer format.
    pub fn load(folder: &impl Folder) -> Result<Self, StorageError> {
        let (mut catalog, crc) = parse(folder)?;
        catalog.is_unchecked = crc.is_none();
        if crc.is_some_and(|crc| crc != catalog.checksum()) {
            return Err(unreadable(folder, "it fails its checksum"));
        }
        if let Some(name) = catalog.impossible_topics().into_iter().min() {
            return Err(unreadable(folder, format!("its entry for `{name}` is damaged")));
        }
        Ok(catalog)
    }

    /// For a repair: the file's contents, and whether they match its checksum. If they do not, no
    /// topic counts as deleted.
    pub(crate) fn salvage(folder: &impl Folder) -> (Self, bool) {
        let (mut catalog, crc) = parse(folder).unwrap_or_default();
        let is_verified = crc == Some(catalog.checksum());
        if !is_verified {
            catalog.forget_deletions();
        }
        (catalog, is_verified)
    }

    /// Replaces the file atomically and durably.
    pub fn save(&self, folder: &impl Folder) -> Result<(), StorageError> {
        let stored = Stored { format: FORMAT, contents: self, crc: Some(self.checksum()) };
        let json = serde_json::to_vec(&stored).expect("it has only string keys");
        replace(folder, CATALOG_FILE, &json)
            .map_err(|cause| StorageError::Directory { path: folder.path().to_owned(), cause })
    }
}

fn parse(folder: &impl Folder) -> Result<(Catalog, Option<u32>), StorageError> {
    let path = folder.path().to_owned();
    let json = match folder.read(CATALOG_FILE) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(unreadable(folder, "it is missing, though a log is there"));
        }
        read => read.map_err(|cause| StorageError::Directory { path: path.clone(), cause })?,
    };
    let Stored::<serde_json::Value> { format, contents, crc } =
        serde_json::from_slice(&json).map_err(|error| unreadable(folder, error))?;
    if format > FORMAT {
        return Err(StorageError::NewerFormat { path, found: format, known: FORMAT });
    }
    Ok((serde_json::from_value(contents).map_err(|error| unreadable(folder, error))?, crc))
}

fn unreadable(folder: &impl Folder, reason: impl ToString) -> StorageError {
    StorageError::Unreadable { path: folder.path().join(CATALOG_FILE), reason: reason.to_string() }
}
