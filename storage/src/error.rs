use std::io;
use std::path::PathBuf;

use crate::file_name::FileName;

const REPAIR: &str =
    "with the server stopped, restore from a backup or run `linerate check --repair`";

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error("cannot use {}: {cause}; choose a --data-dir that this user may write", path.display())]
    Directory { path: PathBuf, cause: io::Error },
    #[error("another server is using {}; stop it first, or give a new server another --data-dir", .0.display())]
    Locked(PathBuf),
    #[error(
        "{} is in format {found}, and this linerate reads format {known}; upgrade linerate",
        path.display()
    )]
    NewerFormat { path: PathBuf, found: u32, known: u32 },
    #[error("{} cannot be trusted: {reason}; {REPAIR}", path.display())]
    Unreadable { path: PathBuf, reason: String },
    #[error("{} is damaged in line {line}; {REPAIR}", path.display())]
    DamagedLine { path: PathBuf, line: usize },
    #[error("{} is not a data directory; give the --data-dir of a server", .0.display())]
    NoDirectory(PathBuf),
    #[error("cannot {operation} {file}: {cause}; check the disk's free space and health")]
    Disk { operation: &'static str, file: FileName, cause: io::Error },
    #[error(
        "{file} is damaged at byte {position}, where acknowledged records lie; \
         {REPAIR}"
    )]
    Damaged { file: FileName, position: u32 },
    #[error("lane {lane} has lost its {what}; {REPAIR}")]
    Missing { lane: u32, what: String },
    #[error("--retention is too small for these shards and lanes; give at least {needed_mib}MiB")]
    RetentionTooSmall { needed_mib: u64 },
    #[error("cannot reserve memory for buffers: {0}; raise `ulimit -v`, or use fewer --shards")]
    Memory(io::Error),
}
