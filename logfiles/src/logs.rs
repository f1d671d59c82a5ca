//! The logs that are known, and which of them a file holds.

use std::collections::BTreeSet;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::framing::Framing;
use crate::mark::{Agreement, Digests, LogMark, stamp_of};
use crate::records::Records;
use crate::rotation::{are_related, origins};

const COPIES_MAX: usize = 8;

/// An open file, with its absolute name.
pub(crate) struct Input {
    pub(crate) file: Arc<File>,
    pub(crate) metadata: Metadata,
    pub(crate) name: String,
}

pub(crate) enum Identity {
    /// The file has all that was read of the log. The reader is at the last of those records, and
    /// the digests are the file's own up to there.
    Continues(usize, Box<(Records, Digests)>),
    /// It has only so many of the log's first records.
    Part(usize, u64),
    New,
}

pub(crate) struct Logs {
    pub(crate) marks: Vec<LogMark>,
    pub(crate) framing: Framing,
    bytes_max: usize,
    /// Entries are never removed, so what they lead to must be checked.
    by_first_record: FxHashMap<u64, BTreeSet<usize>>,
    by_name: FxHashMap<String, BTreeSet<usize>>,
    by_inode: FxHashMap<u64, BTreeSet<usize>>,
    /// The tags of the other framings that logs were begun with.
    other_framings: BTreeSet<Option<String>>,
}

impl Logs {
    pub(crate) fn new(marks: Vec<LogMark>, framing: Framing, bytes_max: usize) -> Self {
        let other_framings = marks
            .iter()
            .map(|mark| mark.framing.clone())
            .filter(|tag| *tag != framing.tag())
            .collect();
        let (by_first_record, by_name, by_inode) = Default::default();
        let mut logs =
            Self { marks, framing, bytes_max, by_first_record, by_name, by_inode, other_framings };
        (0..logs.marks.len()).for_each(|log| logs.index(log));
        logs
    }

    /// Lets files be compared with the log as it is now.
    pub(crate) fn index(&mut self, log: usize) {
        let mark = &self.marks[log];
        mark.read
            .opening
            .first()
            .inspect(|first| _ = self.by_first_record.entry(**first).or_default().insert(log));
        mark.name()
            .inspect(|name| _ = self.by_name.entry((*name).to_owned()).or_default().insert(log));
        for inode in mark.inode.into_iter().chain(mark.copies.iter().map(|(inode, _)| *inode)) {
            self.by_inode.entry(inode).or_default().insert(log);
        }
    }

    pub(crate) fn open(&self, file: &Arc<File>, framing: &Framing) -> io::Result<Records> {
        Records::open(file, framing, self.bytes_max)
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
        let known = self.by_name.get(name).into_iter().flatten().copied();
        known.filter(|log| self.marks[*log].name() == Some(name)).collect()
    }

    pub(crate) fn starting_with(&self, digest: Option<&u64>) -> impl Iterator<Item = usize> {
        digest.and_then(|digest| self.by_first_record.get(digest)).into_iter().flatten().copied()
    }

    fn at_inode(&self, inode: u64) -> impl Iterator<Item = usize> {
        self.by_inode.get(&inode).into_iter().flatten().copied()
    }

    pub(crate) fn is_at(&self, log: usize, name: &str) -> bool {
        self.marks[log].path.as_deref() == Some(name)
    }

    /// The log of a file that has not changed since it was read, and whether the file is all of it.
    pub(crate) fn unchanged(&self, Input { metadata, name, .. }: &Input) -> Option<(usize, bool)> {
        let (inode, stamp) = (metadata.ino(), stamp_of(metadata));
        let own = self.named(name).into_iter().filter(|log| self.is_at(*log, name));
        own.chain(self.at_inode(inode)).find_map(|log| {
            let mark = &self.marks[log];
            let is_all = mark.stamp == Some(stamp)
                && mark.inode.map_or(self.is_at(log, name), |known| known == inode);
            (mark.delivered.is_none() && (is_all || mark.copies.contains(&(inode, stamp))))
                .then_some((log, is_all))
        })
    }

    /// A reader at a log's last record, if the file is the one in which that was bookmarked.
    pub(crate) fn bookmarked(
        &self,
        Input { file, metadata, .. }: &Input,
    ) -> Option<(usize, Records)> {
        let mut own = self
            .at_inode(metadata.ino())
            .filter(|log| self.marks[*log].inode == Some(metadata.ino()));
        own.find_map(|log| Some((log, self.resume(log, file)?)))
    }

    fn resume(&self, log: usize, file: &Arc<File>) -> Option<Records> {
        let mark = &self.marks[log];
        let mut records =
            Records::resume(file, &self.framing_of(log), self.bytes_max, mark.bookmark.as_ref()?)?;
        (records.advance().ok()? && mark.read.is_last_start_of(records.record())).then_some(records)
    }

    /// Reads the file for as long as it agrees with any log.
    pub(crate) fn identify(&self, input: &Input) -> io::Result<Identity> {
        let identity = self.identify_as(input, &self.framing, None)?;
        for tag in self.other_framings.iter().filter(|_| matches!(identity, Identity::New)) {
            match self.identify_as(input, &self.framing.of_tag(tag.as_deref()), Some(tag))? {
                Identity::New => {}
                known => return Ok(known),
            }
        }
        Ok(identity)
    }

    /// With `tag`, only the logs that have it count.
    fn identify_as(
        &self,
        input: &Input,
        framing: &Framing,
        tag: Option<&Option<String>>,
    ) -> io::Result<Identity> {
        let (mut records, mut seen) = (self.open(&input.file, framing)?, Digests::default());
        // A first record that is unfinished, here or in the log, leads to no log by its digest.
        let by_name =
            origins(&input.name).chain([input.name.clone()]).flat_map(|name| self.named(&name));
        let mut agreeing = Vec::from_iter(
            by_name
                .filter(|log| self.marks[*log].path.is_some())
                .chain(self.at_inode(input.metadata.ino())),
        );
        let (mut whole, mut before_fragment, mut has_more) = (Vec::new(), None, true);
        while has_more && records.advance()? {
            seen.advance(records.record());
            if seen.records == 1 {
                let all = BTreeSet::from_iter(
                    agreeing.into_iter().chain(self.starting_with(seen.opening.first())),
                );
                agreeing = all
                    .into_iter()
                    .filter(|log| tag.is_none_or(|tag| self.marks[*log].framing == *tag))
                    .collect();
            }
            before_fragment =
                (records.is_unfinished || records.may_go_on).then(|| agreeing.clone());
            agreeing.retain(|log| {
                let agreement = self.marks[*log].read.compare(&seen, records.record());
                whole.extend((agreement == Agreement::Whole).then_some(*log));
                agreement == Agreement::SoFar
            });
            has_more = !agreeing.is_empty();
        }
        whole.retain(|log| self.may_hold(*log, input));
        let longest = whole
            .into_iter()
            .max_by_key(|log| (self.marks[*log].read.length(), self.is_at(*log, &input.name)));
        let is_own_and_whole = longest.is_some_and(|log| {
            self.marks[log].read.records == seen.records && self.is_at(log, &input.name)
        });
        let shorter = agreeing.into_iter().map(|log| (log, seen.records));
        let cut = before_fragment.iter().flatten().map(|log| (*log, seen.records - 1));
        for (log, agreed) in shorter
            .chain(cut)
            .filter(|(log, _)| !is_own_and_whole && self.marks[*log].read.length() > seen.length())
        {
            if self.is_part(log, input, agreed, agreed < seen.records)? {
                return Ok(Identity::Part(log, agreed));
            }
        }
        let Some(log) = longest else { return Ok(Identity::New) };
        let count = self.marks[log].read.records;
        let at_last = if seen.records == count && !has_more {
            (records, seen)
        } else {
            self.read_first(&input.file, framing, count)?
        };
        Ok(Identity::Continues(log, Box::new(at_last)))
    }

    /// A reader at the last of a file's first `count` records, and their digests.
    pub(crate) fn read_first(
        &self,
        file: &Arc<File>,
        framing: &Framing,
        count: u64,
    ) -> io::Result<(Records, Digests)> {
        let (mut records, mut seen) = (self.open(file, framing)?, Digests::default());
        while seen.records < count && records.advance()? {
            seen.advance(records.certain_part());
        }
        Ok((records, seen))
    }

    /// Whether a log's records can be this file's own, and not merely the same lines.
    fn may_hold(&self, log: usize, Input { metadata, name, .. }: &Input) -> bool {
        self.marks[log].path.as_deref().is_none_or(|path| path == name || are_related(name, path))
            || self.file_of(log).is_none_or(|file| {
                file.metadata()
                    .is_ok_and(|own| (own.dev(), own.ino()) == (metadata.dev(), metadata.ino()))
            })
    }

    /// The file's first `agreed` records have not differed from the log. The digests cannot speak for a
    /// fragment after them, so that is compared with the log's own file where it can be.
    fn is_part(
        &self,
        log: usize,
        input: &Input,
        agreed: u64,
        has_fragment: bool,
    ) -> io::Result<bool> {
        let is_confirmed = agreed > 0 && self.marks[log].read.can_confirm(agreed);
        if !self.may_hold(log, input) {
            return Ok(false);
        } else if is_confirmed && !has_fragment {
            return Ok(true);
        }
        let (Some(original), framing) = (self.file_of(log), self.framing_of(log)) else {
            return Ok(is_confirmed);
        };
        let (mut copy, mut original) =
            (self.open(&input.file, &framing)?, self.open(&original, &framing)?);
        while copy.advance()? {
            if !original.advance()? || !original.record().starts_with(copy.record()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The file at the log's path, if that still has its records.
    pub(crate) fn file_of(&self, log: usize) -> Option<Arc<File>> {
        let mark = &self.marks[log];
        let path = Path::new(mark.path.as_deref()?);
        let (metadata, file) =
            (path.metadata().ok().filter(Metadata::is_file)?, Arc::new(File::open(path).ok()?));
        let has_records = || {
            let (records, seen) =
                self.read_first(&file, &self.framing_of(log), mark.read.records).ok()?;
            Some(
                seen.records == mark.read.records
                    && mark.read.compare(&seen, records.record()) == Agreement::Whole,
            )
        };
        (mark.stamp == Some(stamp_of(&metadata))
            || self.resume(log, &file).is_some()
            || has_records()?)
        .then_some(file)
    }

    pub(crate) fn add(&mut self, id: Option<u64>) -> usize {
        self.marks.push(LogMark { framing: self.framing.tag(), id, ..LogMark::default() });
        self.marks.len() - 1
    }

    /// From now on the log is in this file.
    pub(crate) fn assign(&mut self, log: usize, Input { metadata, name, .. }: &Input) {
        for other in self.named(name).into_iter().filter(|other| *other != log) {
            let other = &mut self.marks[other];
            other.former_path = other.path.take().or(other.former_path.take());
        }
        let mark = &mut self.marks[log];
        (mark.path, mark.former_path) = (Some(name.clone()), None);
        if mark.inode.replace(metadata.ino()) != mark.inode {
            mark.bookmark = None;
        }
        self.index(log);
    }

    pub(crate) fn note_copy(&mut self, log: usize, metadata: &Metadata) {
        let copies = &mut self.marks[log].copies;
        copies.retain(|(inode, _)| *inode != metadata.ino());
        copies.push((metadata.ino(), stamp_of(metadata)));
        copies.drain(..copies.len().saturating_sub(COPIES_MAX));
        self.index(log);
    }
}
