//! Reads and writes a folder's checkpoints and manifests.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::destination::table_files::json;
use crate::error::{ExportError, IoContext, Result};

pub(super) fn write(path: &Path, contents: &impl Serialize) -> Result<()> {
    fs::write(path, json::encode(contents)).writing(path)
}

/// `None` if there is no such file.
pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match fs::read(path) {
        Ok(text) => json::decode(&text, path).map(Some),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(ExportError::Unreadable { path: path.to_owned(), cause }),
    }
}
