//! The data directory: its lock, and the files beside the log.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use linerate_ring::Ring;
use rustix::fs::OFlags;
use rustix::io::Errno;

use crate::catalog::Catalog;
use crate::catalog_file::CATALOG_FILE;
use crate::error::StorageError;
use crate::file_name::{FileName, LOG_FOLDER};
use crate::files::Files;
use crate::folder::Folder;

const DAMAGED_FOLDER: &str = "damaged";
/// A server that has just been killed keeps the lock until its last writes have landed.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// Holds the lock until it is dropped or the process ends.
pub struct Directory {
    path: PathBuf,
    direct_io: bool,
    lock: File,
}

impl Directory {
    /// Opens `path`, making it a data directory if it is not one yet.
    pub fn open(path: &Path) -> Result<(Self, Catalog), StorageError> {
        let unusable = |cause| StorageError::Directory { path: path.to_owned(), cause };
        fs::create_dir_all(path).map_err(unusable)?;
        let directory = Self::lock(path)?;
        if !is_in_use(path) {
            directory.initialise()?;
        }
        let catalog = Catalog::load(&directory)?;
        Ok((directory, catalog))
    }

    /// Locks an existing directory without loading its catalog, which may be damaged.
    pub(crate) fn lock_existing(path: &Path) -> Result<Self, StorageError> {
        if is_in_use(path) {
            Self::lock(path)
        } else {
            Err(StorageError::NoDirectory(path.to_owned()))
        }
    }

    fn lock(path: &Path) -> Result<Self, StorageError> {
        let unusable = |cause| StorageError::Directory { path: path.to_owned(), cause };
        let lock =
            File::options().create(true).append(true).open(path.join("lock")).map_err(unusable)?;
        let deadline = Instant::now() + LOCK_TIMEOUT;
        let mut locked = lock.try_lock();
        while matches!(locked, Err(TryLockError::WouldBlock)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
            locked = lock.try_lock();
        }
        locked.map_err(|error| match error {
            TryLockError::WouldBlock => StorageError::Locked(path.to_owned()),
            TryLockError::Error(cause) => unusable(cause),
        })?;
        let direct_io = match rustix::fs::fcntl_setfl(&lock, OFlags::DIRECT) {
            Ok(()) => true,
            Err(Errno::INVAL) => false,
            Err(errno) => return Err(unusable(errno.into())),
        };
        let directory = Self { path: path.to_owned(), direct_io, lock };
        // A killed server may have renamed a catalog into place that a loss of power would undo.
        directory.sync(".").map_err(unusable)?;
        Ok(directory)
    }

    /// False where the file system refuses direct I/O, so that the page cache is in the way.
    pub fn has_direct_io(&self) -> bool {
        self.direct_io
    }

    /// The log's files, for use on `ring`. The ring holds the lock too from now on, so that a
    /// killed server's last write cannot land on top of the next server's.
    pub fn files<T>(&self, ring: &Ring<T>) -> Result<Files, StorageError> {
        let log = self.path.join(LOG_FOLDER);
        let files = ring.hold(self.lock.as_fd()).and_then(|()| Files::new(&log, self.direct_io));
        files.map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => {
                let reason = "it is missing, and a repair needs an empty folder there".to_owned();
                StorageError::Unreadable { path: log, reason }
            }
            _ => StorageError::Directory { path: log, cause },
        })
    }

    pub fn save(&self, catalog: &Catalog) -> Result<(), StorageError> {
        catalog.save(self)
    }

    /// Copies part of a file to a new one in `damaged/`, durably, and returns its path.
    pub fn set_aside(&self, file: &str, positions: Range<u64>) -> Result<PathBuf, StorageError> {
        let folder = self.path.join(DAMAGED_FOLDER);
        let copy = || {
            fs::create_dir_all(&folder)?;
            let name = format!("{}.{}", file.rsplit('/').next().unwrap_or(file), positions.start);
            let mut paths = (1..).map(|count| folder.join(format!("{name}.{count}")));
            let path = paths.find(|path| !path.exists()).expect("the names never end");
            let mut source = File::open(self.path.join(file))?;
            let mut copy = File::create_new(&path)?;
            source.seek(SeekFrom::Start(positions.start))?;
            io::copy(&mut source.take(positions.end - positions.start), &mut copy)?;
            copy.sync_all()?;
            [DAMAGED_FOLDER, "."].into_iter().try_for_each(|name| self.sync(name)).map(|()| path)
        };
        copy().map_err(|cause| StorageError::Directory { path: folder.clone(), cause })
    }

    fn initialise(&self) -> Result<(), StorageError> {
        let log = self.path.join(LOG_FOLDER);
        let unusable = |cause| StorageError::Directory { path: log.clone(), cause };
        fs::create_dir_all(&log).map_err(unusable)?;
        self.save(&Catalog::default())?;
        // The parent folders may be new too, so sync them. One that this user cannot read is not
        // new.
        let above = self.path.canonicalize().map_err(unusable)?;
        for folder in above.ancestors().skip(1).filter_map(|folder| File::open(folder).ok()) {
            // Some file systems, such as a container's read-only root, cannot sync a folder.
            let _ = folder.sync_all();
        }
        Ok(())
    }
}

/// Whether it has a catalog or a log.
fn is_in_use(path: &Path) -> bool {
    let is_ours =
        |entry: fs::DirEntry| entry.file_name().to_str().and_then(FileName::parse).is_some();
    path.join(CATALOG_FILE).exists()
        || fs::read_dir(path.join(LOG_FOLDER)).is_ok_and(|log| log.flatten().any(is_ours))
}

impl Folder for Directory {
    fn path(&self) -> &Path {
        &self.path
    }

    fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        fs::read(self.path.join(name))
    }

    fn create(&self, name: &str) -> io::Result<()> {
        File::create(self.path.join(name)).map(drop)
    }

    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        File::options().append(true).open(self.path.join(name))?.write_all(bytes)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn sync(&self, name: &str) -> io::Result<()> {
        File::open(self.path.join(name))?.sync_all()
    }
}
