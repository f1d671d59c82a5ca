//! What a reader is told, and what it hands on.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::framing::Framing;
use crate::records::Directives;

#[derive(Clone)]
pub struct Options {
    pub framing: Framing,
    pub record_bytes_max: usize,
    /// More will be written, so a line waits for its end.
    pub follows: bool,
    /// A shipper gives its logs ids, reads the oldest file first, and takes an edited file for a new log.
    pub is_shipping: bool,
}

pub struct Record<'a> {
    /// One byte above the limit, if it is too long.
    pub bytes: &'a [u8],
    pub path: &'a Path,
    /// Where it starts, from 1. For a message, its number.
    pub line: i64,
    /// When its file was last written, in seconds since 1970.
    pub modified: i64,
    /// Only for a shipper.
    pub log_id: u64,
    pub directives: &'a Directives,
    /// Changes whenever any of the four above may have.
    pub context: u64,
    /// The file ends inside it.
    pub is_unfinished: bool,
    /// Its start was handed on before.
    pub grown: Option<Grown>,
}

#[derive(Clone, Copy)]
pub struct Grown {
    pub bytes_before: usize,
    pub was_rejected: bool,
}

#[derive(Debug)]
pub enum Notice {
    /// The file starts with records that were read under another name.
    Known { path: PathBuf, other: String },
    /// It was left out, because it has been edited or cut since so many records were read.
    Edited { path: PathBuf, records: u64 },
    /// The records before the cause have been handed on.
    Unreadable { path: PathBuf, cause: io::Error },
    /// No input has this log any more. With `is_sure`, it is known to have had more than `records`.
    Removed { name: String, records: u64, is_sure: bool },
}

impl fmt::Display for Notice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known { path, other } => {
                write!(out, "{} starts with records that were read from {other}.", path.display())
            }
            Self::Edited { path, records } => {
                write!(
                    out,
                    "{} has been edited or cut since its first {records} records were read, and is left out until it changes.",
                    path.display()
                )
            }
            Self::Unreadable { path, cause } => write!(
                out,
                "{} cannot be read to its end: {cause}. Check the file, and this user's rights.",
                path.display()
            ),
            Self::Removed { name, records, is_sure: true } => {
                write!(
                    out,
                    "The log that was in {name} has been removed, and what it had after its first {records} records is lost. Keep more rotated files, and let --input match them."
                )
            }
            Self::Removed { name, records, is_sure: false } => {
                write!(
                    out,
                    "The log that was in {name} has been replaced, and no input is a copy of it. If it had more than {records} records, the rest is lost. Let --input match rotated files too."
                )
            }
        }
    }
}
