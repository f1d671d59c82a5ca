//! The logs that are known, and the ways to look them up.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use twox_hash::XxHash3_64;

use crate::framing::Framing;
use crate::input::{FileStamp, Input, born_ns, modified_ns, stamp_of};
use crate::mark::{Agreement, CHECKED_RECORDS, Digests, LogMark};
use crate::open_file::OpenFile;
use crate::records::Records;
use crate::rotation::{Derivation, derivation};

const COPIES_MAX: usize = 32;

/// The logs that have had a key. Entries are never removed, so what they lead to must be checked.
#[derive(Default)]
struct Index(BTreeSet<(u64, usize)>);

impl Index {
    fn get(&self, key: u64) -> impl DoubleEndedIterator<Item = usize> + use<'_> {
        self.0.range((key, 0)..=(key, usize::MAX)).map(|(_, log)| *log)
    }
}

pub(crate) struct Logs {
    /// Change one through [`Self::mark_mut`].
    pub(crate) marks: Vec<LogMark>,
    pub(crate) framing: Framing,
    /// The logs whose marks have changed since this was last emptied.
    pub(crate) changed: BTreeSet<usize>,
    /// The tags of the framings that logs were begun with.
    pub(crate) framings: BTreeSet<Option<String>>,
    bytes_max: usize,
    by_digest: Index,
    by_name: Index,
    by_inode: Index,
}

fn key_of(name: &str) -> u64 {
    XxHash3_64::oneshot(name.as_bytes())
}

impl Logs {
    pub(crate) fn new(marks: Vec<LogMark>, framing: Framing, bytes_max: usize) -> Self {
        let mut logs = Self {
            marks,
            framing,
            changed: BTreeSet::new(),
            framings: BTreeSet::new(),
            bytes_max,
            by_digest: Index::default(),
            by_name: Index::default(),
            by_inode: Index::default(),
        };
        (0..logs.marks.len()).for_each(|log| logs.index(log));
        logs
    }

    pub(crate) fn mark_mut(&mut self, log: usize) -> &mut LogMark {
        self.changed.insert(log);
        &mut self.marks[log]
    }

    /// Lets files be compared with the log as it is now.
    pub(crate) fn index(&mut self, log: usize) {
        let mark = &self.marks[log];
        let opening = mark.read.opening.iter();
        self.by_digest.0.extend(opening.map(|digest| (*digest, log)));
        if (2..CHECKED_RECORDS).contains(&mark.read.records) {
            let ends = [mark.read.before_last(), mark.read.of_all()];
            self.by_digest.0.extend(ends.map(|digest| (digest, log)));
        }
        self.by_name.0.extend(mark.name().map(|name| (key_of(name), log)));
        let inodes = mark.inode.into_iter().chain(mark.copies.iter().map(|(inode, _)| *inode));
        self.by_inode.0.extend(inodes.map(|inode| (inode, log)));
        if !self.framings.contains(&mark.framing) {
            self.framings.insert(mark.framing.clone());
        }
    }

    pub(crate) fn open(&self, file: &Arc<OpenFile>, framing: &Framing) -> io::Result<Records> {
        Records::at_start(file, framing, self.bytes_max)
    }

    pub(crate) fn framing_of(&self, log: usize) -> Framing {
        let tag = &self.marks[log].framing;
        if *tag == self.framing.tag() {
            self.framing.clone()
        } else {
            self.framing.of_tag(tag.as_deref())
        }
    }

    /// The logs that have this name, or had it last.
    pub(crate) fn named(&self, name: &str) -> Vec<usize> {
        let known = self.by_name.get(key_of(name));
        known.filter(|log| self.marks[*log].name() == Some(name)).collect()
    }

    /// The newest first: the logs that have this digest after 1, 2, 4 and so on records, and the
    /// short ones that have it at their end.
    pub(crate) fn with_digest(&self, digest: u64) -> impl Iterator<Item = usize> {
        self.by_digest.get(digest).rev()
    }

    /// The logs that are in a file with this inode, or have a copy in one.
    pub(crate) fn at_inode(&self, inode: u64) -> impl Iterator<Item = usize> {
        self.by_inode.get(inode).rev().filter(move |log| {
            let mark = &self.marks[*log];
            mark.inode == Some(inode) || mark.copies.iter().any(|(copy, _)| *copy == inode)
        })
    }

    pub(crate) fn is_at(&self, log: usize, name: &str) -> bool {
        self.marks[log].path.as_deref() == Some(name)
    }

    /// The log of a file that has not changed since it was read, and whether the file is its own.
    pub(crate) fn unchanged(&self, input: &Input) -> Option<(usize, bool)> {
        let Input { metadata, name, .. } = input;
        let stamp = stamp_of(metadata);
        let named = self.named(name).into_iter().filter(|log| self.is_at(*log, name));
        named.chain(self.at_inode(metadata.ino())).find_map(|log| {
            let mark = &self.marks[log];
            let is_own = self.is_as_read(log, input);
            let is_copy = mark.copies.contains(&(metadata.ino(), stamp));
            (mark.delivered.is_none() && (is_own || is_copy)).then_some((log, is_own))
        })
    }

    /// The logs that were last read from this file.
    pub(crate) fn own_to(&self, input: &Input) -> Vec<usize> {
        let known = self.at_inode(input.metadata.ino());
        known.filter(|log| self.marks[*log].is_in(&input.metadata)).collect()
    }

    /// A reader at a log's last record, if the file is the one in which that was bookmarked.
    pub(crate) fn bookmarked(&self, input: &Input) -> Option<(usize, Records)> {
        self.own_to(input).into_iter().find_map(|log| Some((log, self.resume(log, &input.file)?)))
    }

    pub(crate) fn resume(&self, log: usize, file: &Arc<OpenFile>) -> Option<Records> {
        let mark = &self.marks[log];
        let mut records =
            Records::resume(file, &self.framing_of(log), self.bytes_max, mark.bookmark.as_ref()?)?;
        (records.advance().ok()? && mark.read.is_last_start_of(records.record())).then_some(records)
    }

    /// A reader at the last of a file's first `count` records, and their digests.
    pub(crate) fn read_first(
        &self,
        file: &Arc<OpenFile>,
        framing: &Framing,
        count: u64,
    ) -> io::Result<(Records, Digests)> {
        let mut records = self.open(file, framing)?;
        let mut seen = Digests::default();
        while seen.records < count && records.advance()? {
            seen.advance(records.certain_part());
        }
        Ok((records, seen))
    }

    /// Whether the file starts with all the records that were read of the log.
    pub(crate) fn has_all_of(&self, log: usize, input: &Input) -> bool {
        let mark = &self.marks[log];
        let file = &input.file;
        let by_reading = || {
            let first = self.read_first(file, &self.framing_of(log), mark.read.records);
            first.is_ok_and(|(records, seen)| {
                seen.records == mark.read.records
                    && mark.read.compare(&seen, records.record()) == Agreement::Whole
            })
        };
        self.is_as_read(log, input) || self.resume(log, file).is_some() || by_reading()
    }

    /// Whether this is the log's own file, unchanged since it was read to its end. A stamp says
    /// nothing of any other file: the clock is coarse, and small logs often have equal sizes.
    fn is_as_read(&self, log: usize, Input { metadata, name, .. }: &Input) -> bool {
        let mark = &self.marks[log];
        mark.stamp == Some(stamp_of(metadata))
            && if mark.inode.is_some() { mark.is_in(metadata) } else { self.is_at(log, name) }
    }

    /// Whether `file` has all the records of `start` first, when both are cut as the log is.
    pub(crate) fn starts_with(
        &self,
        log: usize,
        file: &Arc<OpenFile>,
        start: &Arc<OpenFile>,
    ) -> io::Result<bool> {
        let framing = self.framing_of(log);
        let mut whole = self.open(file, &framing)?;
        let mut start = self.open(start, &framing)?;
        while start.advance()? {
            if !whole.advance()? || !whole.record().starts_with(start.record()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The file at the log's path, if that still has its records.
    pub(crate) fn file_of(&self, log: usize) -> Option<Arc<OpenFile>> {
        let input = Input::open(self.marks[log].path.as_deref()?)?;
        self.has_all_of(log, &input).then_some(input.file)
    }

    pub(crate) fn add(&mut self, id: Option<u64>) -> usize {
        self.marks.push(LogMark { framing: self.framing.tag(), id, ..LogMark::default() });
        self.marks.len() - 1
    }

    /// From now on the log is in this file, and no other log is.
    pub(crate) fn move_into(&mut self, log: usize, input: &Input) {
        for other in self.own_to(input).into_iter().filter(|other| *other != log) {
            self.evict(other);
        }
        let metadata = &input.metadata;
        let mark = &self.marks[log];
        let is_other_file = !mark.is_in(metadata);
        // The file that it was in needs no other look while it stays as it is.
        if is_other_file
            && let Some((inode, stamp)) = mark.inode.zip(mark.stamp)
            && mark.delivered.is_none()
            && !self.is_at(log, &input.name)
        {
            self.note_copy(log, inode, stamp);
        }
        let mark = self.mark_mut(log);
        mark.bookmark.take_if(|_| is_other_file);
        mark.copies.retain(|(inode, _)| *inode != metadata.ino());
        mark.inode = Some(metadata.ino());
        mark.born_ns = born_ns(metadata);
        if mark.read.records == 0 {
            mark.begun_ns = input.begun_ns();
        }
        self.index(log);
    }

    /// The log's file has been emptied or rewritten, and no longer has it.
    pub(crate) fn evict(&mut self, log: usize) {
        let mark = self.mark_mut(log);
        mark.former_path = mark.path.take().or(mark.former_path.take());
        mark.inode = None;
        mark.born_ns = None;
        mark.copied_ns = None;
        mark.bookmark = None;
    }

    /// Evicts the logs of a file that is empty, or that was written to after a complete copy of it
    /// had been made and yet has not grown.
    pub(crate) fn evict_if_emptied(&mut self, input: &Input) {
        let length = input.metadata.len();
        let named = self.named(&input.name).into_iter().filter(|log| self.is_at(*log, &input.name));
        for log in Vec::from_iter(named.chain(self.own_to(input))) {
            let mark = &self.marks[log];
            let is_refilled =
                mark.copied_ns.is_some_and(|copied_ns| copied_ns < input.modified_ns())
                    && mark.stamp.is_some_and(|stamp| length <= stamp.0);
            if is_refilled || length == 0 && mark.is_in(&input.metadata) {
                self.evict(log);
            }
        }
    }

    /// Notes a file that has all of the log and no more, if it is named as a rotated copy of the
    /// log's own file and that is still there. The log then stays where it is. Returns whether it did.
    pub(crate) fn note_whole_copy(&mut self, log: usize, input: &Input, framing: &Framing) -> bool {
        let mark = &self.marks[log];
        let original = mark.path.as_deref().filter(|path| {
            matches!(derivation(&input.name, path), Some(Derivation::Rotation | Derivation::Loose))
        });
        let is_as_read =
            |own: Input| mark.is_in(&own.metadata) && mark.stamp == Some(stamp_of(&own.metadata));
        let has_no_more = || {
            let first = self.read_first(&input.file, framing, mark.read.records + 1);
            first.is_ok_and(|(_, seen)| seen.length() == mark.read.length())
        };
        let is_copy = mark.delivered.is_none()
            && original.and_then(Input::open).is_some_and(is_as_read)
            && has_no_more();
        if is_copy {
            self.note_copy(log, input.metadata.ino(), stamp_of(&input.metadata));
            let mark = self.mark_mut(log);
            let written_ns = mark.stamp.map(modified_ns);
            mark.copied_ns = mark.copied_ns.max(written_ns).max(Some(input.modified_ns()));
        }
        is_copy
    }

    /// From now on the log is in this file, under its name.
    pub(crate) fn assign(&mut self, log: usize, input: &Input) {
        if !self.is_at(log, &input.name) {
            self.note_rotation(log, input);
        }
        self.move_into(log, input);
        for other in self.named(&input.name) {
            if other != log && self.marks[other].path.is_some() {
                let other = self.mark_mut(other);
                other.former_path = other.path.take();
            }
        }
        let mark = self.mark_mut(log);
        mark.path = Some(input.name.clone());
        mark.former_path = None;
        self.index(log);
    }

    /// Remembers the name under which a log was written, once it has a rotated one.
    fn note_rotation(&mut self, log: usize, input: &Input) {
        let mark = &self.marks[log];
        if mark.live_path.as_ref() == Some(&input.name) {
            self.mark_mut(log).has_left_live_path = false;
            return;
        }
        let Some(old) = mark.name().map(str::to_owned) else { return };
        if mark.live_path.as_ref().is_some_and(|live| *live != old)
            || matches!(derivation(&input.name, &old), None | Some(Derivation::Backup))
        {
            return;
        }
        let is_replaced =
            |now: Input| !mark.is_in(&now.metadata) && now.begun_ns() >= Some(input.earliest_ns());
        let has_left = mark.is_in(&input.metadata)
            || mark.path.is_none()
            || Input::open(&old).is_none_or(is_replaced);
        let mark = self.mark_mut(log);
        mark.live_path = Some(old);
        mark.has_left_live_path = has_left;
    }

    pub(crate) fn note_copy(&mut self, log: usize, inode: u64, stamp: FileStamp) {
        let copies = &mut self.mark_mut(log).copies;
        copies.retain(|(known, _)| *known != inode);
        copies.push((inode, stamp));
        copies.drain(..copies.len().saturating_sub(COPIES_MAX));
        self.index(log);
    }
}
