//! A reader's state, and what ends the reading of one file.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::interface::{Notice, Options};
use crate::inputs::{FileId, Inputs, RECENT};
use crate::logs::{Input, Logs};
use crate::mark::stamp_of;
use crate::records::{Records, Start};
use crate::rotation::origins;
use crate::stream::REPLACED;

/// How often a file that cannot be read is tried again, while it does not change.
const RETRY_WAIT: Duration = Duration::from_secs(30);

pub struct LogReader {
    pub(super) options: Options,
    pub(super) inputs: Inputs,
    pub(super) logs: Logs,
    pub(super) current: Option<Opened>,
    /// The logs whose records have been handed on since the last `settle`, with their earlier counts.
    pub(super) unsettled: BTreeMap<usize, u64>,
    /// Files that looked edited. A later input may turn out to be the old log, and they new ones.
    pub(super) deferred: Vec<FileId>,
    /// Since when each log has had no file.
    pub(super) missing_since: BTreeMap<usize, Instant>,
    pub(super) notices: Vec<Notice>,
    pub(super) context: u64,
}

/// A file whose log is known, with a reader at the last record of that.
pub(super) struct Opened {
    pub(super) id: FileId,
    pub(super) path: PathBuf,
    pub(super) input: Input,
    pub(super) log: usize,
    pub(super) records: Records,
    /// That record has grown, and has yet to be handed on again.
    pub(super) has_grown: bool,
    /// Where the log's last record starts.
    pub(super) last: Option<Start>,
}

impl LogReader {
    /// Whether it is there to stay, and so keeps bookmarks and notices removals.
    pub(super) fn is_resident(&self) -> bool {
        self.options.follows || self.options.is_shipping
    }

    pub(super) fn is_rotated(&self, opened: &Opened) -> bool {
        opened.records.stream().is_packed()
            || origins(&opened.input.name).any(|origin| Path::new(&origin).is_file())
    }

    pub(super) fn close(&mut self, opened: Opened, is_at_end: bool) {
        self.save_bookmark(&opened);
        self.context += opened.records.directive_count + 1;
        if is_at_end {
            let is_closed = self.is_resident()
                && self.logs.marks[opened.log].delivered.is_none()
                && self.is_rotated(&opened);
            let mark = &mut self.logs.marks[opened.log];
            (mark.stamp, mark.is_closed) = (Some(stamp_of(&opened.input.metadata)), is_closed);
        }
        self.logs.index(opened.log);
    }

    pub(super) fn save_bookmark(&mut self, opened: &Opened) {
        if self.is_resident() {
            self.logs.marks[opened.log].bookmark =
                opened.last.and_then(|last| opened.records.bookmark(last));
        }
    }

    pub(super) fn note_failure(&mut self, id: FileId, path: PathBuf, cause: io::Error) {
        let entry = self.inputs.entries.get_mut(&id).filter(|_| self.options.follows);
        match entry {
            Some(_) if cause.kind() == REPLACED => return self.inputs.enqueue(id),
            // It is still being compressed.
            Some(entry)
                if cause.kind() == io::ErrorKind::UnexpectedEof
                    && entry.changed_at.elapsed() < RECENT =>
            {
                return entry.retry_at = Some(Instant::now() + RECENT);
            }
            Some(entry) if cause.raw_os_error().is_some() => {
                entry.retry_at = Some(Instant::now() + RETRY_WAIT)
            }
            _ => {}
        }
        self.notices.push(Notice::Unreadable { path, cause });
    }
}
