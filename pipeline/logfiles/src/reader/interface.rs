//! What a reader is told, and what it hands on.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::framing::{Framing, Style};
use crate::mark::LogMark;
use crate::origin::{Ahead, MILESTONE_RECORDS, Milestone};
use crate::records::Directives;
use crate::streams::ByStream;

#[derive(Clone)]
pub struct Options {
    pub framing: Framing,
    pub record_bytes_max: usize,
    /// It goes on as the files grow.
    pub follows: bool,
    /// A shipper gives its logs ids.
    pub is_shipping: bool,
    /// Reads older files first, as a follower always does, and not in the patterns' order.
    pub is_oldest_first: bool,
    /// The folder that the reader's own command writes. Nothing in it is an input.
    pub excluded: Option<PathBuf>,
}

pub struct Record<'a> {
    /// One byte above the limit, if it is too long.
    pub bytes: &'a [u8],
    pub path: &'a Path,
    /// Where it starts, from 1. For a message, its number.
    pub line: i64,
    /// When its file was last written, in seconds since 1970.
    pub modified: i64,
    pub directives: &'a Directives,
    /// Changes whenever the path, the time or the directives may have.
    pub context: u64,
    /// The file ends inside it.
    pub is_unfinished: bool,
    /// Its start was handed on before.
    pub grown: Option<Grown>,
    /// The rest is for a shipper. This is the file's canonical path.
    pub name: &'a str,
    pub style: Style,
    pub log_id: u64,
    /// Among its log's records, from 1.
    pub number: u64,
    /// Of `bytes`, unless it is unfinished.
    pub hash: u64,
    /// Empty unless an earlier reader may have handed the record on.
    pub ahead: &'a Ahead,
    /// In a container's log: the lines in earlier files with which its messages begin.
    pub earlier_pieces: &'a [u8],
    /// Whether the message that it leaves open goes on in a later log, which has taken its pieces.
    pub is_taken_over: ByStream<bool>,
    pub(crate) digest_before: u64,
}

impl Record<'_> {
    /// The one just before it.
    #[inline]
    pub fn milestone(&self) -> Option<Milestone> {
        let before = self.number - 1;
        (before > 0 && before.is_multiple_of(MILESTONE_RECORDS))
            .then_some(Milestone { index: before / MILESTONE_RECORDS, digest: self.digest_before })
    }
}

/// What has become of a shipper's marks since it last asked.
pub struct Changes {
    pub marks: Vec<LogMark>,
    /// The ids of the logs that are no longer kept.
    pub forgotten: Vec<u64>,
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
    /// Its last line has no end yet, and has not been handed on.
    Waiting { path: PathBuf, line: i64 },
    /// The same, though the line may be whole. A follower would wait until that is clear.
    InDoubt { path: PathBuf, line: i64 },
    /// A pattern matches it, but it is a folder or a device.
    NoFile { path: PathBuf },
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
                    "{} has been edited or cut since its first {records} records were read, and is left out. Restore it, or give it another name (not just a suffix) to read all of it again.",
                    path.display()
                )
            }
            Self::Waiting { path, line } => write!(
                out,
                "{}:{line} has no line end yet, and waits because its writer may still be at work. It is read once it has its end, or once the file is closed and has been quiet for up to 15 minutes.",
                path.display()
            ),
            Self::InDoubt { path, line } => write!(
                out,
                "{}:{line} has no line end, and was not read because its writer may come back to it. Add the line end, or run this again once the file has been quiet for 15 minutes.",
                path.display()
            ),
            Self::NoFile { path } => write!(
                out,
                "{} matches --input, but is no regular file and was not read. To read a folder's files, give a pattern for those.",
                path.display()
            ),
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
