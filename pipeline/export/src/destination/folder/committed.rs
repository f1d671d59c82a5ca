//! Reads commit numbers from file names, to detect a checkpoint that is valid but out of date.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::destination::table_files::{Layout, MANIFEST_FOLDER, REJECTED_FOLDER, is_row_file};

/// A file of a commit after `commit`, if there is any. It looks at all of the table, since a
/// downstream job may have taken the manifests away.
pub(super) fn file_after(
    commit: u64,
    folder: &Path,
    layout: &Layout,
) -> io::Result<Option<PathBuf>> {
    let is_bookkeeping =
        [MANIFEST_FOLDER, REJECTED_FOLDER].iter().any(|name| folder.ends_with(name));
    let entries = match fs::read_dir(folder) {
        // A downstream job may be deleting old partitions at this moment.
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_ours = name.contains('=') || [MANIFEST_FOLDER, REJECTED_FOLDER].contains(&&*name);
        let found = if is_ours && entry.file_type()?.is_dir() {
            file_after(commit, &entry.path(), layout)?
        } else {
            layout.commit_of(&name, is_bookkeeping).filter(|of| *of > commit).map(|_| entry.path())
        };
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

/// Whether earlier commits have their manifests and `commit` has none. A downstream job takes the
/// oldest first, so the table has more likely been put together from different backups.
pub(super) fn lacks_manifest_of(commit: u64, root: &Path, layout: &Layout) -> bool {
    // Each commit asks, and the listing can be long.
    !root.join(layout.manifest(commit)).exists()
        && commits_in(&root.join(MANIFEST_FOLDER), layout)
            .max()
            .is_some_and(|newest| newest < commit)
}

/// The commits that have a file in a folder of manifests or of rejected records.
fn commits_in(folder: &Path, layout: &Layout) -> impl Iterator<Item = u64> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| layout.commit_of(&entry.file_name().to_string_lossy(), true))
}

/// In their order.
pub(super) fn commits_with_rejections(root: &Path, layout: &Layout) -> Vec<u64> {
    let mut commits = Vec::from_iter(commits_in(&root.join(REJECTED_FOLDER), layout));
    commits.sort_unstable();
    commits
}

pub(super) fn has_rows(folder: &Path) -> bool {
    fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        is_row_file(&name) || (name.contains('=') && has_rows(&entry.path()))
    })
}

pub(super) fn commit_of_staged(name: &str, layout: &Layout) -> Option<u64> {
    let name = name.strip_suffix(".staged")?;
    layout.commit_of(name, true).or_else(|| layout.commit_of(name, false))
}
