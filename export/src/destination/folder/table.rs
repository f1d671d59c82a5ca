//! The commit protocol of a table's folder.
//!
//! 1. The commit's files and its manifest are written into `_staging/`, and synced.
//! 2. The checkpoint is replaced by one with the commit's number. The commit is now final.
//! 3. The files are renamed into place, and last the manifest.
//!
//! Whoever opens the table next repeats step 3 for the checkpoint's commit, and deletes whatever
//! else is staged.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::checkpoint_file::load_checkpoint;
use super::layout::{CHECKPOINT_FILE, LOCK_FILE, STAGING_FOLDER, manifest_path, staged_path};
use super::manifest::Manifest;
use super::stage::Stage;
use super::{committed, json_file};
use crate::checkpoint::Checkpoint;
use crate::definition::Definition;
use crate::error::{ExportError, IoContext, Result};

/// Beyond this many, one sync of the whole file system is quicker than one for each.
const SINGLE_SYNCS_MAX: usize = 128;

pub(super) struct Table {
    root: PathBuf,
    /// The checkpoint that is on the disk.
    pub(super) checkpoint: Checkpoint,
    /// The checkpoint's commit, if on opening only earlier commits had their manifests.
    pub(super) missing_commit: Option<u64>,
    /// The kernel releases this lock however the process ends.
    lock: File,
}

impl Table {
    /// Creates the folder if need be, locks it, and completes an interrupted commit.
    pub(super) fn open(root: &Path, definition: &Definition) -> Result<Self> {
        let absolute = std::path::absolute(root).writing(root)?;
        let missing = Vec::from_iter(absolute.ancestors().take_while(|folder| !folder.exists()));
        fs::create_dir_all(root).writing(root)?;
        // A folder that is not ours is left as it was found.
        check_is_ours(root)?;
        let path = root.join(LOCK_FILE);
        let lock = File::options().create(true).append(true).open(&path).writing(&path)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(ExportError::Locked(root.to_owned())),
            outcome => outcome.writing(&path)?,
        }
        let stored = load_checkpoint(root)?.filter(|stored| stored.applies_to(definition));
        let checkpoint = stored.unwrap_or_else(|| Checkpoint::new(definition.clone()));
        let unreadable = |cause| ExportError::Unreadable { path: root.to_owned(), cause };
        if let Some(file) = committed::file_after(checkpoint.commit, root).map_err(unreadable)? {
            let reason = format!(
                "it ends with commit {}, and {} is of a later one",
                checkpoint.commit,
                file.display()
            );
            return Err(ExportError::Damaged { path: root.join(CHECKPOINT_FILE), reason });
        }
        checkpoint.check_is_of(definition, root)?;
        let commit = checkpoint.commit;
        let mut table = Self { root: root.to_owned(), checkpoint, missing_commit: None, lock };
        table.publish()?;
        table.missing_commit = committed::lacks_manifest_of(commit, root).then_some(commit);
        let staging = root.join(STAGING_FOLDER);
        if staging.exists() {
            fs::remove_dir_all(&staging).writing(&staging)?;
        }
        fs::create_dir(&staging).writing(&staging)?;
        let above = missing.iter().map(|folder| folder.join(".."));
        table.sync(above.chain([root.to_owned()]).collect())?;
        Ok(table)
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// Where the next commit's files are written.
    pub(super) fn stage(&self) -> Stage {
        Stage::new(self.root.join(STAGING_FOLDER), self.checkpoint.commit + 1)
    }

    /// Without a manifest, only the source's position moves.
    pub(super) fn commit(&mut self, manifest: Option<&Manifest>, next: Checkpoint) -> Result<()> {
        self.write_checkpoint(manifest, next)?;
        self.publish()
    }

    /// Steps 1 and 2.
    fn write_checkpoint(&mut self, manifest: Option<&Manifest>, next: Checkpoint) -> Result<()> {
        let staging = self.root.join(STAGING_FOLDER);
        let staged = staging.join(CHECKPOINT_FILE);
        json_file::write(&staged, &next)?;
        let mut written = BTreeSet::from([staged.clone()]);
        if let Some(manifest) = manifest {
            let path = self.staged(&manifest_path(manifest.commit));
            json_file::write(&path, manifest)?;
            written.extend(manifest.paths().map(|path| self.staged(path)).chain([path, staging]));
        }
        self.sync(written)?;
        let path = self.root.join(CHECKPOINT_FILE);
        // This is the commit. It is no plain atomic write, since one sync must cover all its files.
        fs::rename(&staged, &path).writing(&path)?;
        self.checkpoint = next;
        Ok(())
    }

    /// Step 3, which is safe to repeat. It acts only while the manifest is still staged, so a
    /// manifest that a downstream job has deleted does not come back.
    fn publish(&self) -> Result<()> {
        // No row may be visible before the checkpoint that counts it is durable.
        self.sync([self.root.clone()].into())?;
        let name = manifest_path(self.checkpoint.commit);
        let Some(manifest) = json_file::read::<Manifest>(&self.staged(&name))? else {
            return self.check_nothing_is_left();
        };
        self.move_into_place(manifest.paths())?;
        self.move_into_place([name.as_str()].into_iter())
    }

    /// Fails if the last commit has staged files but no manifest. They would otherwise be deleted
    /// as uncommitted.
    fn check_nothing_is_left(&self) -> Result<()> {
        let (commit, staging) = (self.checkpoint.commit, self.root.join(STAGING_FOLDER));
        let mut entries = fs::read_dir(&staging).into_iter().flatten().flatten();
        if entries.any(|entry| {
            committed::commit_of_staged(&entry.file_name().to_string_lossy()) == Some(commit)
        }) {
            let reason = format!("it holds files of commit {commit}, and not their manifest");
            return Err(ExportError::Damaged { path: staging, reason });
        }
        Ok(())
    }

    fn move_into_place<'a>(&self, paths: impl Iterator<Item = &'a str>) -> Result<()> {
        let mut changed = BTreeSet::new();
        for path in paths {
            let (from, to) = (self.staged(path), self.root.join(path));
            let folder = to.parent().expect("it is inside the table");
            fs::create_dir_all(folder).writing(folder)?;
            if to.exists() && from.exists() {
                let reason =
                    format!("{path} is there already, and a committed file is never replaced");
                return Err(ExportError::Damaged { path: self.root.clone(), reason });
            }
            match fs::rename(&from, &to) {
                Err(error) if error.kind() == ErrorKind::NotFound && to.exists() => {}
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    let reason = format!("its last commit's file {path} is gone");
                    return Err(ExportError::Damaged { path: self.root.clone(), reason });
                }
                outcome => outcome.writing(&to)?,
            }
            if changed.len() <= SINGLE_SYNCS_MAX {
                changed
                    .extend(Path::new(path).ancestors().skip(1).map(|above| self.root.join(above)));
            }
        }
        self.sync(changed)
    }

    fn staged(&self, path: &str) -> PathBuf {
        staged_path(&self.root.join(STAGING_FOLDER), path)
    }

    fn sync(&self, paths: BTreeSet<PathBuf>) -> Result<()> {
        if paths.len() > SINGLE_SYNCS_MAX {
            return rustix::fs::syncfs(&self.lock).writing(&self.root);
        }
        paths
            .iter()
            .try_for_each(|path| File::open(path).and_then(|file| file.sync_all()).writing(path))
    }
}

/// A folder without a checkpoint may hold only what an export leaves before its first commit.
fn check_is_ours(root: &Path) -> Result<()> {
    let names = fs::read_dir(root).writing(root)?.map(|entry| Ok(entry?.file_name()));
    let names: Vec<_> = names.collect::<std::io::Result<_>>().writing(root)?;
    let mut names = names.iter().map(|name| name.to_string_lossy());
    if names.clone().any(|name| name == CHECKPOINT_FILE) {
        return Ok(());
    }
    let was_locked = names.clone().any(|name| name == LOCK_FILE);
    let is_harmless = |name: &str| match name {
        STAGING_FOLDER => was_locked,
        _ => name.starts_with('.') || [LOCK_FILE, "lost+found"].contains(&name),
    };
    match names.find(|name| !is_harmless(name)) {
        Some(found) => {
            Err(ExportError::Foreign { path: root.to_owned(), found: found.into_owned() })
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests;
