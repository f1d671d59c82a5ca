//! A reader's state, and what ends the reading of one file.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::interface::{Notice, Options};
use crate::framing::Framing;
use crate::input::{FileId, Input, path_of, stamp_of};
use crate::inputs::{Inputs, RECENT};
use crate::logs::Logs;
use crate::mark::Digests;
use crate::origin::Ahead;
use crate::plain_file::REPLACED;
use crate::records::{Records, Start};
use crate::rotation::{Derivation, derivation, origins};
use crate::stream::is_padded;
use crate::writers::Writers;

/// How often a file that cannot be read is tried again, while it does not change.
const RETRY_WAIT: Duration = Duration::from_secs(30);

pub struct LogReader {
    pub(super) options: Options,
    pub(super) inputs: Inputs,
    pub(super) logs: Logs,
    pub(super) current: Option<Opened>,
    /// The logs whose records have been handed on since the last `settle`, with their earlier counts.
    pub(super) unsettled: BTreeMap<usize, u64>,
    /// Files that have been put behind the others, because those may change what they are taken for.
    pub(super) deferred: BTreeSet<FileId>,
    /// When a reader that does not follow is to look at these files' last lines again.
    pub(super) second_looks: BTreeSet<(Instant, FileId)>,
    /// The ids of the logs of which an earlier shipper may have sent more than their marks say.
    pub(super) inherited: BTreeSet<u64>,
    /// The ids of the logs that have been forgotten since the changes were last taken.
    pub(super) forgotten: Vec<u64>,
    pub(super) writers: Writers,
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
    pub(super) ahead: Ahead,
    /// While `ahead` is being worked out.
    pub(super) look_ahead: Option<Box<LookAhead>>,
}

/// A second reader of a file, which runs ahead of the first.
pub(super) struct LookAhead {
    pub(super) records: Records,
    pub(super) seen: Digests,
    pub(super) found: Ahead,
}

impl LogReader {
    /// Whether it is there to stay, and so keeps bookmarks and notices removals.
    pub(super) fn is_resident(&self) -> bool {
        self.options.follows || self.options.is_shipping
    }

    pub(super) fn is_rotated(&self, opened: &Opened) -> bool {
        let name = &opened.input.name;
        let is_its_original = |origin: &str| {
            derivation(name, origin).is_some_and(|how| how != Derivation::Loose)
                && path_of(origin).is_file()
        };
        opened.records.stream().is_packed() || origins(name).any(|origin| is_its_original(&origin))
    }

    pub(super) fn is_padded(&self, input: &Input) -> bool {
        !matches!(self.options.framing, Framing::Messages)
            && is_padded(&input.file, input.metadata.len())
    }

    pub(super) fn close(&mut self, opened: Opened, is_at_end: bool) {
        self.save_bookmark(&opened);
        self.context += opened.records.directive_count + 1;
        if is_at_end {
            let is_closed = self.is_resident()
                && self.logs.marks[opened.log].delivered.is_none()
                && self.is_rotated(&opened);
            let mark = self.logs.mark_mut(opened.log);
            mark.stamp = Some(stamp_of(&opened.input.metadata));
            mark.is_closed = is_closed;
            if let Some(entry) = self.inputs.entries.get_mut(&opened.id) {
                entry.waited_with = None;
            }
        }
        self.logs.index(opened.log);
    }

    pub(super) fn save_bookmark(&mut self, opened: &Opened) {
        if self.is_resident() {
            self.logs.mark_mut(opened.log).bookmark =
                opened.last.and_then(|last| opened.records.bookmark(last));
        }
    }

    pub(super) fn note_failure(&mut self, id: FileId, path: PathBuf, cause: io::Error) {
        if cause.kind() == REPLACED {
            // The rest of what it had may be in a new copy.
            self.inputs.is_listing_stale = true;
            return self.inputs.enqueue(id);
        }
        match self.inputs.entries.get_mut(&id).filter(|_| self.options.follows) {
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
