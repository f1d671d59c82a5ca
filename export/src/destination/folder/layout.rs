//! The names of the files and folders in a table.

use std::path::{Path, PathBuf};

pub const CHECKPOINT_FILE: &str = "_checkpoint.json";
pub const REJECTED_FOLDER: &str = "_rejected";
pub(super) const MANIFEST_FOLDER: &str = "_manifests";
pub(super) const STAGING_FOLDER: &str = "_staging";
pub(super) const LOCK_FILE: &str = "_lock";

pub(super) fn manifest_path(commit: u64) -> String {
    format!("{MANIFEST_FOLDER}/{commit:010}.json")
}

/// Where the file for `path` is staged. Its suffix keeps globs for Parquet files from matching it.
pub(super) fn staged_path(staging: &Path, path: &str) -> PathBuf {
    staging.join(format!("{}.staged", path.rsplit('/').next().unwrap_or(path)))
}
