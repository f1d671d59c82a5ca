//! Reads the small files of `/sys` and `/proc`, any of which may be missing.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

pub(crate) fn text(path: PathBuf) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

/// The last number in the file.
pub(crate) fn number(path: PathBuf) -> Option<u64> {
    text(path)?.split_whitespace().next_back()?.parse().ok()
}

pub(crate) fn entries(folder: PathBuf) -> BTreeSet<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
