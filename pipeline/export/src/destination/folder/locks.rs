//! Decides who may write to a folder: one export, or each of the workers that it was made for.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::Path;

use super::json_file;
use crate::checkpoint::Checkpoint;
use crate::destination::table_files::{
    CHECKPOINT_FILE, LOCK_FILE, Layout, STAGING_FOLDER, WORKERS_FILE, json,
};
use crate::error::{ExportError, IoContext, Result};

/// The kernel releases them however the process ends.
pub(super) struct Locks {
    pub(super) own: File,
    /// A worker shares the lock that a lone export would take.
    shared: Option<File>,
}

impl Locks {
    pub(super) fn take(root: &Path, layout: &Layout, wanted: &Checkpoint) -> Result<Self> {
        // A folder that is not ours is left as it was found.
        check_is_ours(root)?;
        let shared =
            wanted.workers.map(|_| lock(root, LOCK_FILE, File::try_lock_shared)).transpose()?;
        if wanted.workers.is_some() {
            if root.join(CHECKPOINT_FILE).exists() {
                return Err(wanted.unlike_workers(None, root));
            }
            create_workers_file(root, wanted)?;
        }
        let check_workers = || match json_file::read::<Checkpoint>(&root.join(WORKERS_FILE))? {
            Some(agreed) => agreed.check_is_like(wanted, root),
            None => Ok(()),
        };
        // First for the clearer message, and again since a lone export races the first worker.
        check_workers()?;
        let own = lock(root, &layout.lock(), File::try_lock)?;
        check_workers().map(|()| Self { own, shared })
    }

    /// If that fails, taking them again does too.
    pub(super) fn release(&self) {
        self.shared.iter().chain([&self.own]).for_each(|file| _ = file.unlock());
    }
}

fn lock(
    root: &Path,
    name: &str,
    try_lock: fn(&File) -> std::result::Result<(), TryLockError>,
) -> Result<File> {
    let path = root.join(name);
    // NFS gives a shared lock only on a file that is open for reading.
    let file = File::options().create(true).read(true).append(true).open(&path).writing(&path)?;
    match try_lock(&file) {
        Err(TryLockError::WouldBlock) => Err(ExportError::Locked(root.to_owned())),
        outcome => outcome.writing(&path).map(|()| file),
    }
}

/// Unless another worker was first.
fn create_workers_file(root: &Path, wanted: &Checkpoint) -> Result<()> {
    let path = root.join(WORKERS_FILE);
    if path.exists() {
        return Ok(());
    }
    let create = |path: &Path| File::options().write(true).create_new(true).open(path);
    let mut file = tempfile::Builder::new().make_in(root, create).writing(&path)?;
    file.write_all(json::encode(wanted).as_bytes())
        .and_then(|()| file.as_file().sync_all())
        .writing(&path)?;
    match file.persist_noclobber(&path) {
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(()),
        outcome => outcome.map(drop).writing(&path),
    }
}

/// A folder without a checkpoint may hold only what an export leaves before its first commit.
fn check_is_ours(root: &Path) -> Result<()> {
    let names = fs::read_dir(root).writing(root)?.map(|entry| Ok(entry?.file_name()));
    let names: Vec<_> = names.collect::<std::io::Result<_>>().writing(root)?;
    let mut names = names.iter().map(|name| name.to_string_lossy());
    if [CHECKPOINT_FILE, WORKERS_FILE].iter().any(|name| root.join(name).exists()) {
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
