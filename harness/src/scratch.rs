//! A temporary folder on a disk, for a run's own server, table or probe.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Result, anyhow, ensure};
use linerate_metrics::units::memory;
use linerate_results::is_memory_backed;
use linerate_settings::quantity::Size;

use crate::listener::Listener;
use crate::machine::file_system_of;

/// A folder that this process made, and so may delete. It does when this is dropped.
pub(crate) struct Scratch {
    path: PathBuf,
    /// The folders above it that were made for it, innermost first.
    parents: Vec<PathBuf>,
    listener: &'static dyn Listener,
}

impl Scratch {
    /// `location` is used itself if it does not exist. Otherwise the folder goes inside it, since
    /// the run's retention must never touch data that was there before.
    pub(crate) fn make(
        location: Option<&Path>,
        room: Size,
        listener: &'static dyn Listener,
    ) -> Result<Self> {
        let scratch = match location {
            Some(location) => Self::at(location, listener),
            None => Self::on_a_disk(listener),
        }?;
        let space = rustix::fs::statvfs(scratch.path())?;
        let free_bytes = space.f_bavail.saturating_mul(space.f_frsize);
        // Some file systems report no size at all.
        ensure!(
            free_bytes >= room.0 || space.f_blocks == 0,
            "it needs {} of disk, and {} has {} free; choose another --data-dir, or in a run lower --retention",
            memory(room.0),
            location.or(scratch.path().parent()).unwrap_or(scratch.path()).display(),
            memory(free_bytes),
        );
        Ok(scratch)
    }

    fn at(location: &Path, listener: &'static dyn Listener) -> Result<Self> {
        let parents = location
            .ancestors()
            .skip(1)
            .take_while(|parent| !parent.exists())
            .map(Path::to_owned)
            .collect();
        let made = if location.exists() {
            tempfile::Builder::new()
                .prefix("linerate-data-")
                .tempdir_in(location)
                .map(tempfile::TempDir::keep)
        } else {
            location
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::create_dir(location))
                .map(|()| location.to_owned())
        };
        made.map(|path| Self { path, parents, listener }).map_err(|error| {
            anyhow!(
                "cannot make a folder in {}: {error}; choose a --data-dir that this user may write",
                location.display()
            )
        })
    }

    /// `/tmp` is often memory, which would flatter every figure.
    fn on_a_disk(listener: &'static dyn Listener) -> Result<Self> {
        let locations = [
            env::current_dir().ok(),
            Some(env::temp_dir()),
            Some("/var/tmp".into()),
            env::home_dir(),
        ];
        let mut disks = locations
            .iter()
            .flatten()
            .filter(|location| location.is_dir() && !is_memory_backed(&file_system_of(location)));
        disks
            .find_map(|location| Self::at(location, listener).ok())
            .ok_or_else(|| anyhow!("found no writable folder on a disk; name one with --data-dir"))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_dir_all(&self.path)
            && self.path.exists()
        {
            self.listener
                .tell("warning", &format_args!("cannot delete {}: {error}", self.path.display()));
        }
        // One that has been put to other use meanwhile is not empty, and stays.
        let _ = self.parents.iter().try_for_each(fs::remove_dir);
    }
}
