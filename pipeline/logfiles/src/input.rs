//! An open file, and what the file system says about it.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use crate::open_file::OpenFile;

pub(crate) const SECOND_NS: i64 = 1_000_000_000;
/// A file's times come from a clock that lags by up to this much.
pub(crate) const CLOCK_LAG_NS: i64 = 20_000_000;
/// In a name, a byte that is not UTF-8 is the private character at this distance from it.
const ODD_BYTE_BASE: u32 = 0x10_fe00;

/// A device and an inode.
pub(crate) type FileId = (u64, u64);
/// A file's size, and its modification time in seconds and nanoseconds.
pub(crate) type FileStamp = (u64, i64, i64);

pub(crate) struct Input {
    pub(crate) file: Arc<OpenFile>,
    pub(crate) metadata: Metadata,
    /// Its absolute path, from [`name_of`].
    pub(crate) name: String,
}

impl Input {
    /// `None` unless a regular file of this name can be read.
    pub(crate) fn open(name: &str) -> Option<Self> {
        let path = path_of(name);
        // Opening a pipe would wait for its writer.
        path.metadata().ok().filter(Metadata::is_file)?;
        Self::new(Arc::new(File::open(&path).ok()?), name.to_owned()).ok()
    }

    pub(crate) fn new(handle: Arc<File>, name: String) -> std::io::Result<Self> {
        let metadata = handle.metadata()?;
        Ok(Self { file: OpenFile::new(handle, Some(&metadata)), metadata, name })
    }

    /// Whether its size or its time differs from when it was opened.
    pub(crate) fn has_changed(&self) -> bool {
        self.file.handle.metadata().is_ok_and(|now| stamp_of(&now) != stamp_of(&self.metadata))
    }

    pub(crate) fn modified_ns(&self) -> i64 {
        modified_ns(stamp_of(&self.metadata))
    }

    /// `None` on a file system that does not keep it.
    pub(crate) fn born_ns(&self) -> Option<i64> {
        born_ns(&self.metadata)
    }

    /// When it was made, unless it came with an earlier time, as from a backup or from `gzip`.
    pub(crate) fn begun_ns(&self) -> Option<i64> {
        self.born_ns().filter(|born_ns| *born_ns <= self.modified_ns())
    }

    /// By when its first lines had been written, wherever that was.
    pub(crate) fn earliest_ns(&self) -> i64 {
        self.begun_ns().unwrap_or(self.modified_ns())
    }

    /// Whether it has been renamed, or given a time or a mode, since it was last written.
    pub(crate) fn was_handled(&self) -> bool {
        changed_ns(&self.metadata) > self.modified_ns()
    }
}

pub(crate) fn now_ns() -> i64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64
}

pub(crate) fn id_of(metadata: &Metadata) -> FileId {
    (metadata.dev(), metadata.ino())
}

pub(crate) fn stamp_of(metadata: &Metadata) -> FileStamp {
    (metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

pub(crate) fn modified_ns((_, seconds, nanoseconds): FileStamp) -> i64 {
    seconds.saturating_mul(SECOND_NS).saturating_add(nanoseconds)
}

pub(crate) fn changed_ns(metadata: &Metadata) -> i64 {
    metadata.ctime().saturating_mul(SECOND_NS).saturating_add(metadata.ctime_nsec())
}

pub(crate) fn born_ns(metadata: &Metadata) -> Option<i64> {
    let born = metadata.created().ok()?.duration_since(UNIX_EPOCH).ok()?;
    i64::try_from(born.as_nanos()).ok().filter(|born_ns| *born_ns > 0)
}

/// A path as text that can be stored, and that [`path_of`] turns back.
pub(crate) fn name_of(path: &Path) -> String {
    let mut name = String::new();
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        name.push_str(chunk.valid());
        let odd = chunk.invalid().iter().map(|byte| ODD_BYTE_BASE + u32::from(*byte));
        name.extend(odd.filter_map(char::from_u32));
    }
    name
}

pub(crate) fn path_of(name: &str) -> PathBuf {
    let mut bytes = Vec::new();
    for character in name.chars() {
        match u8::try_from(u32::from(character).wrapping_sub(ODD_BYTE_BASE)) {
            Ok(byte) => bytes.push(byte),
            Err(_) => bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    OsString::from_vec(bytes).into()
}
