//! The commit protocol of a table's folder.
//!
//! 1. The commit's files and its manifest are written into `_staging/`, and synced.
//! 2. The checkpoint is replaced by one with the commit's number. The commit is now final.
//! 3. The files are renamed into place, and last the manifest.
//!
//! Whoever opens the table next repeats step 3 for the checkpoint's commit, and deletes whatever
//! else is staged.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::locks::Locks;
use super::stage::Stage;
use super::{committed, json_file};
use crate::checkpoint::Checkpoint;
use crate::destination::table_files::{CHECKPOINT_FILE, Layout, Manifest, staged_name};
use crate::error::{ExportError, IoContext, Result};

/// Beyond this many, one sync of the whole file system is quicker than one for each.
const SINGLE_SYNCS_MAX: usize = 128;
/// Logs and customers' rows are not for every user of the host. The files inside get the usual
/// mode, so one `chmod` of the folder opens all of the table.
const NEW_TABLE_MODE: u32 = 0o770;

pub(super) struct Table {
    root: PathBuf,
    layout: Layout,
    /// The checkpoint that is on the disk.
    pub(super) checkpoint: Checkpoint,
    pub(super) locks: Locks,
}

impl Table {
    /// Creates the folder if need be, locks it, and completes an interrupted commit.
    pub(super) fn open(root: &Path, layout: Layout, wanted: &Checkpoint) -> Result<Self> {
        let absolute = std::path::absolute(root).writing(root)?;
        let missing = Vec::from_iter(absolute.ancestors().take_while(|folder| !folder.exists()));
        absolute.parent().map_or(Ok(()), fs::create_dir_all).writing(root)?;
        DirBuilder::new().recursive(true).mode(NEW_TABLE_MODE).create(root).writing(root)?;
        let locks = Locks::take(root, &layout, wanted)?;
        let path = root.join(layout.checkpoint());
        let checkpoint = wanted.resumed(json_file::read(&path)?, root)?;
        let unreadable = |cause| ExportError::Unreadable { path: root.to_owned(), cause };
        if let Some(file) =
            committed::file_after(checkpoint.commit, root, &layout).map_err(unreadable)?
        {
            let reason = format!(
                "it ends with commit {}, and {} is of a later one",
                checkpoint.commit,
                file.display()
            );
            return Err(ExportError::Damaged { path, reason });
        }
        let table = Self { root: root.to_owned(), layout, checkpoint, locks };
        table.publish()?;
        let staging = table.staging();
        if staging.exists() {
            fs::remove_dir_all(&staging).writing(&staging)?;
        }
        fs::create_dir(&staging).writing(&staging)?;
        let above = missing.iter().map(|folder| folder.join(".."));
        table.sync(above.chain([root.to_owned()]).collect())?;
        Ok(table)
    }

    pub(super) fn check_has_rows(&self) -> Result<()> {
        let commit = self.checkpoint.commit;
        let sign = if !committed::has_rows(&self.root) {
            "has no Parquet file".to_owned()
        } else if committed::lacks_manifest_of(commit, &self.root, &self.layout) {
            format!("has no manifest of commit {commit}, as if it were older than its checkpoint")
        } else {
            return Ok(());
        };
        let cure = "restore them, export to a new table";
        Err(ExportError::MissingRows { path: self.root.clone(), sign, cure })
    }

    /// The commits whose rejected records are there. It deletes any that a retry has left behind.
    pub(super) fn commits_with_rejections(&self) -> Result<Vec<u64>> {
        let retried = self.checkpoint.standing.map_or(0, |standing| standing.retried);
        let mut commits = committed::commits_with_rejections(&self.root, &self.layout);
        for commit in commits.extract_if(.., |commit| *commit <= retried) {
            self.delete_rejected(commit)?;
        }
        Ok(commits)
    }

    pub(super) fn rejected(&self, commit: u64) -> PathBuf {
        self.root.join(self.layout.rejected(commit))
    }

    pub(super) fn delete_rejected(&self, commit: u64) -> Result<()> {
        let path = self.rejected(commit);
        fs::remove_file(&path).writing(&path)
    }

    fn staging(&self) -> PathBuf {
        self.root.join(self.layout.staging())
    }

    /// Where the next commit's files are written.
    pub(super) fn stage(&self) -> Stage {
        Stage::new(self.staging(), self.layout.clone(), self.checkpoint.commit + 1)
    }

    /// Without a manifest, only the source's position moves.
    pub(super) fn commit(&mut self, manifest: Option<&Manifest>, next: Checkpoint) -> Result<()> {
        self.write_checkpoint(manifest, next)?;
        self.publish()
    }

    /// Steps 1 and 2.
    fn write_checkpoint(&mut self, manifest: Option<&Manifest>, next: Checkpoint) -> Result<()> {
        let staging = self.staging();
        let staged = staging.join(CHECKPOINT_FILE);
        json_file::write(&staged, &next)?;
        let mut written = BTreeSet::from([staged.clone()]);
        if let Some(manifest) = manifest {
            let path = self.staged(&self.layout.manifest(manifest.commit));
            json_file::write(&path, manifest)?;
            written.extend(manifest.paths().map(|path| self.staged(path)).chain([path, staging]));
        }
        self.sync(written)?;
        let path = self.root.join(self.layout.checkpoint());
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
        let name = self.layout.manifest(self.checkpoint.commit);
        let Some(manifest) = json_file::read::<Manifest>(&self.staged(&name))? else {
            return self.check_nothing_is_left();
        };
        self.move_into_place(manifest.paths())?;
        self.move_into_place([name.as_str()].into_iter())
    }

    /// Fails if the last commit has staged files but no manifest. They would otherwise be deleted
    /// as uncommitted.
    fn check_nothing_is_left(&self) -> Result<()> {
        let commit = self.checkpoint.commit;
        let staging = self.staging();
        let mut entries = fs::read_dir(&staging).into_iter().flatten().flatten();
        if entries.any(|entry| {
            committed::commit_of_staged(&entry.file_name().to_string_lossy(), &self.layout)
                == Some(commit)
        }) {
            let reason = format!("it holds files of commit {commit}, and not their manifest");
            return Err(ExportError::Damaged { path: staging, reason });
        }
        Ok(())
    }

    fn move_into_place<'a>(&self, paths: impl Iterator<Item = &'a str>) -> Result<()> {
        let mut changed = BTreeSet::new();
        for path in paths {
            let from = self.staged(path);
            let to = self.root.join(path);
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
        self.staging().join(staged_name(path))
    }

    fn sync(&self, paths: BTreeSet<PathBuf>) -> Result<()> {
        if paths.len() > SINGLE_SYNCS_MAX {
            return rustix::fs::syncfs(&self.locks.own).writing(&self.root);
        }
        paths
            .iter()
            .try_for_each(|path| File::open(path).and_then(|file| file.sync_all()).writing(path))
    }
}

#[cfg(test)]
mod tests;
