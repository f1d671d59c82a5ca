//! The interface between the log and the disk, which a simulation can replace.

use std::io;

use linerate_ring::{Page, Slice};

use crate::error::StorageError;
use crate::file_name::FileName;

/// The unit of direct I/O. No block is written twice in the life of a segment.
pub(crate) const BLOCK_BYTES: usize = 4096;

pub struct Request {
    pub file: FileName,
    pub action: Action,
}

/// Positions and lengths are whole blocks. Requests may complete in any order.
pub enum Action {
    /// Creates the file if need be, and gives it exactly this length.
    Allocate {
        length: u64,
    },
    Write {
        position: u64,
        data: Slice,
    },
    Read {
        position: u64,
        length: usize,
        page: Page,
    },
    Sync,
    Remove,
}

impl Action {
    pub(crate) fn verb(&self) -> &'static str {
        match self {
            Self::Allocate { .. } => "allocate",
            Self::Write { .. } => "write",
            Self::Read { .. } => "read",
            Self::Sync => "sync",
            Self::Remove => "remove",
        }
    }
}

#[derive(Debug)]
pub enum Reply {
    Done,
    /// How many bytes were written, which may be fewer than asked.
    Written(usize),
    /// Shorter than asked only at the end of the file.
    Read(Page),
}

impl Reply {
    /// The progress of a write in whole blocks, from which direct I/O can go on.
    pub(crate) fn written(&self) -> io::Result<usize> {
        match self {
            Self::Written(bytes) if *bytes >= BLOCK_BYTES => Ok(bytes - bytes % BLOCK_BYTES),
            _ => Err(io::ErrorKind::WriteZero.into()),
        }
    }
}

/// A disk as recovery uses it: one request at a time. A running [`crate::Store`] hands the same
/// requests to its owner, who may have many in flight.
pub trait Disk {
    /// Every file with its length.
    fn list(&mut self) -> io::Result<Vec<(FileName, u64)>>;
    fn execute(&mut self, request: Request) -> io::Result<Reply>;
}

pub(crate) fn execute(
    disk: &mut impl Disk,
    file: FileName,
    action: Action,
) -> Result<Reply, StorageError> {
    let operation = action.verb();
    disk.execute(Request { file, action }).map_err(|cause| StorageError::Disk {
        operation,
        file,
        cause,
    })
}
