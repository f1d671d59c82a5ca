//! The data directory of a run's own server.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Result, anyhow, ensure};
use linerate_results::is_memory_backed;
use linerate_results::units::memory;

use super::machine::file_system_of;
use crate::quantity::Size;
use crate::tell;

/// A folder that this process made, and so may delete. It does when this is dropped.
pub struct Scratch {
    path: PathBuf,
    /// The folders above it that were made for it, innermost first.
    parents: Vec<PathBuf>,
}

impl Scratch {
    /// `place` is used itself if it does not exist. Otherwise the folder goes inside it, since
    /// the run's retention must never touch data that was there before.
    pub fn make(place: Option<&Path>, room: Size) -> Result<Self> {
        let scratch = match place {
            Some(place) => Self::at(place),
            None => Self::on_a_disk(),
        }?;
        let space = rustix::fs::statvfs(scratch.path())?;
        let free_bytes = space.f_bavail.saturating_mul(space.f_frsize);
        // Some file systems report no size at all.
        ensure!(
            free_bytes >= room.0 || space.f_blocks == 0,
            "it needs {} of disk, and {} has {} free; choose another --data-dir, or in a run lower --retention",
            memory(room.0),
            place.or(scratch.path().parent()).unwrap_or(scratch.path()).display(),
            memory(free_bytes),
        );
        Ok(scratch)
    }

    fn at(place: &Path) -> Result<Self> {
        let parents = place
            .ancestors()
            .skip(1)
            .take_while(|parent| !parent.exists())
            .map(Path::to_owned)
            .collect();
        let made = if place.exists() {
            tempfile::Builder::new()
                .prefix("linerate-data-")
                .tempdir_in(place)
                .map(tempfile::TempDir::keep)
        } else {
            place
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::create_dir(place))
                .map(|()| place.to_owned())
        };
        made.map(|path| Self { path, parents }).map_err(|error| {
            anyhow!(
                "cannot make a folder in {}: {error}; choose a --data-dir that this user may write",
                place.display()
            )
        })
    }

    /// `/tmp` is often memory, which would flatter every figure.
    fn on_a_disk() -> Result<Self> {
        let places = [
            env::current_dir().ok(),
            Some(env::temp_dir()),
            Some("/var/tmp".into()),
            env::home_dir(),
        ];
        let mut disks = places
            .iter()
            .flatten()
            .filter(|place| place.is_dir() && !is_memory_backed(&file_system_of(place)));
        disks
            .find_map(|place| Self::at(place).ok())
            .ok_or_else(|| anyhow!("found no writable folder on a disk; name one with --data-dir"))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_dir_all(&self.path)
            && self.path.exists()
        {
            tell("warning", &format_args!("cannot delete {}: {error}", self.path.display()));
        }
        // One that has been put to other use meanwhile is not empty, and stays.
        let _ = self.parents.iter().try_for_each(fs::remove_dir);
    }
}
