//! Works out which log a file holds, and where its new records begin.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use super::interface::Notice;
use super::state::{LogReader, Opened};
use crate::edits::Evidence;
use crate::framing::Framing;
use crate::identify::Identity;
use crate::input::{CLOCK_LAG_NS, FileId, Input, changed_ns, now_ns, path_of, stamp_of};
use crate::kinship::is_beyond_chance;
use crate::mark::{CHECKED_RECORDS, Writer};
use crate::origin::Ahead;
use crate::records::Records;
use crate::stream::is_packed;

/// A compressed file or a copy that has changed more recently is still being written.
const COPYING_WAIT: Duration = Duration::from_secs(1);
/// How often a padded file is looked at, at most.
const PADDED_WAIT: Duration = Duration::from_secs(1);
/// After a look that could not start from a bookmark, a large file rests so many times as long.
const REST_FACTOR: u32 = 50;
const REST_FROM_BYTES: u64 = 1 << 20;
const REST_MAX: Duration = Duration::from_secs(60);
/// A deferred file lets unknown ones among so many go first. That bounds its cost when thousands are.
const QUEUE_LOOKED_AT: usize = 256;

/// What a file has of a log.
enum Located {
    /// It is empty, is left out, or waits.
    Nothing,
    NothingNew(usize),
    /// The reader is at the log's last record.
    MayHaveMore(usize, Box<Records>),
}

impl LogReader {
    /// The first queued file, if it has anything new.
    pub(super) fn open_next(&mut self) -> Option<Opened> {
        let id = self.inputs.queue.pop_front()?;
        let entry = self.inputs.entries.get_mut(&id)?;
        entry.is_queued = false;
        entry.retry_at = entry.rests_until.filter(|until| *until > Instant::now());
        if entry.retry_at.is_some() {
            return None;
        }
        let path = entry.path.clone();
        let opened = self.open(id).map_err(|cause| self.note_failure(id, path, cause));
        self.prepare_or_fail(opened.ok()??)
    }

    pub(super) fn prepare_or_fail(&mut self, opened: Opened) -> Option<Opened> {
        let id = opened.id;
        let path = opened.path.clone();
        self.prepare(opened).map_err(|cause| self.note_failure(id, path, cause)).ok()
    }

    pub(super) fn open(&mut self, id: FileId) -> io::Result<Option<Opened>> {
        let Some(input) = self.inputs.open(id)? else { return Ok(None) };
        let began = Instant::now();
        let is_padded = self.is_padded(&input);
        let entry = self.inputs.entries.get_mut(&id).expect("it has just been opened");
        if self.options.follows && entry.age() < COPYING_WAIT && is_packed(&input.file) {
            entry.retry_at = Some(began + COPYING_WAIT);
            return Ok(None);
        }
        let path = entry.path.clone();
        let is_listed = entry.is_listed;
        entry.identified = Some(entry.stamp);
        entry.log = None;
        entry.is_padded = is_padded;
        let located = self.locate(id, &input, is_listed, is_padded)?;
        self.note_look(id, &located, began);
        let Located::MayHaveMore(log, records) = located else { return Ok(None) };
        if is_listed || self.logs.marks[log].name().is_none() {
            self.logs.assign(log, &input);
        } else {
            self.logs.move_into(log, &input);
        }
        let mark = self.logs.mark_mut(log);
        let length = mark.stamp.take().map(|stamp| stamp.0);
        mark.copied_ns.take_if(|_| length != Some(input.metadata.len()));
        let was_written = mark.written_ns.replace(input.modified_ns()) != Some(input.modified_ns());
        mark.framing = records.framing().tag();
        mark.is_closed = false;
        let has_records = mark.read.records > 0;
        let has_grown = has_records && records.record().len() > mark.read.last_bytes;
        // A JSON record is never known to have had its line end.
        let ends_lines =
            mark.read.has_ended || has_grown || matches!(records.framing(), Framing::Json);
        let is_longer = length.is_some_and(|length| length < input.metadata.len());
        mark.writer = match mark.writer {
            Writer::Unknown if has_records && is_longer && ends_lines => Writer::Returns,
            Writer::InDoubt if was_written => Writer::SplitsLines,
            Writer::SplitsLines if length.is_some() => Writer::Returns,
            same => same,
        };
        let last = has_records.then_some(records.start);
        let ahead = Ahead::default();
        Ok(Some(Opened {
            id,
            path,
            input,
            log,
            has_grown,
            last,
            records: *records,
            ahead,
            look_ahead: None,
        }))
    }

    /// Notes the file's log, and when to look at it again.
    fn note_look(&mut self, id: FileId, located: &Located, began: Instant) {
        let Some(entry) = self.inputs.entries.get_mut(&id) else { return };
        if let Located::NothingNew(log) | Located::MayHaveMore(log, _) = located {
            entry.log = Some(*log);
        }
        if entry.is_queued {
            return;
        }
        self.deferred.remove(&id);
        if !self.options.follows {
            return;
        }
        let rest = (REST_FACTOR * began.elapsed()).min(REST_MAX);
        let is_resumable =
            matches!(located, Located::MayHaveMore(_, records) if !records.stream().is_packed());
        let is_costly = !is_resumable && entry.stamp.0 >= REST_FROM_BYTES;
        entry.rests_until = is_costly.then(|| Instant::now() + rest);
        if entry.is_padded {
            entry.retry_at = Some(Instant::now() + rest.max(PADDED_WAIT));
        }
    }

    fn locate(
        &mut self,
        id: FileId,
        input: &Input,
        is_listed: bool,
        is_padded: bool,
    ) -> io::Result<Located> {
        self.logs.evict_if_emptied(input);
        if input.metadata.len() == 0 {
            return Ok(Located::Nothing);
        } else if let Some((log, is_own)) = self.logs.unchanged(input).filter(|_| !is_padded) {
            let path = self.logs.marks[log].path.as_deref();
            let is_still_there = path
                .and_then(|path| path_of(path).metadata().ok())
                .is_some_and(|found| found.ino() == input.metadata.ino());
            if is_own && is_listed && !is_still_there {
                self.note_known(id, log, input);
                self.logs.assign(log, input);
                self.logs.mark_mut(log).is_closed |= self.is_resident();
            } else if is_own && self.logs.marks[log].born_ns != input.born_ns() {
                self.logs.move_into(log, input);
            }
            return Ok(Located::NothingNew(log));
        } else if self.is_resident()
            && let Some((log, records)) = self.logs.bookmarked(input)
        {
            return Ok(Located::MayHaveMore(log, Box::new(records)));
        }
        self.locate_by_reading(id, input)
    }

    fn locate_by_reading(&mut self, id: FileId, input: &Input) -> io::Result<Located> {
        let framing = Records::framing_for(&input.file, &self.logs.framing)?;
        let identity = self.logs.identify(input, &framing, &self.inputs)?;
        if self.should_go_last(&identity, input) && self.defer(id, input) {
            return Ok(Located::Nothing);
        }
        let edited = match identity {
            Identity::Continues(log, at_last) => {
                let (records, mut seen) = *at_last;
                self.note_known(id, log, input);
                if self.logs.note_whole_copy(log, input, records.framing()) {
                    return Ok(Located::NothingNew(log));
                }
                // Marks of an early build gain their checks here.
                let read = &mut self.logs.mark_mut(log).read;
                seen.replace_last(records.record().get(..read.last_bytes).unwrap_or_default());
                seen.has_ended = read.has_ended;
                *read = seen;
                return Ok(Located::MayHaveMore(log, Box::new(records)));
            }
            Identity::Part(log, count)
                if self.logs.marks[log].delivered.is_some_and(|delivered| delivered < count)
                    && self.logs.file_of(log).is_none() =>
            {
                let framing = self.logs.framing_of(log);
                let (records, seen) = self.logs.read_first(&input.file, &framing, count)?;
                let mark = self.logs.mark_mut(log);
                mark.read = seen;
                // Its other files may have more than this one.
                mark.stamp = None;
                mark.copies.clear();
                return Ok(Located::MayHaveMore(log, Box::new(records)));
            }
            Identity::Part(log, records) if self.logs.is_cut(log, input) => {
                // A short one may be the next log, which opens like the last.
                let is_cut = match (self.options.follows, self.options.is_shipping) {
                    (true, _) => records > CHECKED_RECORDS,
                    (false, true) => is_beyond_chance(&self.logs, log, input, records),
                    (false, false) => true,
                };
                is_cut.then_some(log)
            }
            Identity::Part(log, _) => {
                self.note_known(id, log, input);
                self.logs.note_copy(log, input.metadata.ino(), stamp_of(&input.metadata));
                return Ok(Located::NothingNew(log));
            }
            Identity::Undecided if self.awaits_copying(id, input) => return Ok(Located::Nothing),
            // Nobody would come to mend a followed log, and all its later lines would be lost.
            Identity::New if self.options.is_shipping && self.options.follows => None,
            Identity::New => {
                let evidence = if self.options.is_shipping {
                    Evidence::DatedRecord
                } else {
                    Evidence::AnyRecord
                };
                self.logs.edited_log(input, &framing, &self.inputs, evidence)?
            }
            Identity::Repeats | Identity::Undecided => None,
        };
        let Some(edited) = edited else {
            let records = self.logs.open(&input.file, &framing)?;
            return Ok(Located::MayHaveMore(self.new_log(input), Box::new(records)));
        };
        if self.defer(id, input) {
            return Ok(Located::Nothing);
        }
        // A follower meets the file again at each write.
        if let Some(entry) = self.inputs.entries.get_mut(&id)
            && entry.edit_of.replace(edited) != Some(edited)
        {
            let records = self.logs.marks[edited].read.records;
            self.notices.push(Notice::Edited { path: entry.path.clone(), records });
        }
        Ok(Located::NothingNew(edited))
    }

    /// A file that has taken a log's name, or has only its start, may be the next log, which the other
    /// files will show. And a copy may not be complete yet, so lines that may have been sent before
    /// are read from its original.
    fn should_go_last(&self, identity: &Identity, input: &Input) -> bool {
        let (Identity::Continues(log, _) | Identity::Part(log, _)) = *identity else {
            return false;
        };
        let mark = &self.logs.marks[log];
        if matches!(identity, Identity::Part(..)) && mark.delivered.is_some() {
            return true;
        } else if self.logs.is_at(log, &input.name) {
            return !mark.is_in(&input.metadata) || matches!(identity, Identity::Part(..));
        }
        let is_queued = |id: FileId| {
            !self.deferred.contains(&id)
                && self.inputs.entries.get(&id).is_some_and(|entry| entry.is_queued)
        };
        mark.id.is_some_and(|id| self.inherited.contains(&id))
            && mark.inode.is_some_and(|inode| is_queued((input.metadata.dev(), inode)))
            && Input::open(mark.name().unwrap_or_default())
                .is_some_and(|own| mark.is_in(&own.metadata) && self.logs.has_all_of(log, &own))
    }

    /// Puts the file behind the others: once, and then for as long as any of those is unknown.
    /// Returns whether it did.
    fn defer(&mut self, id: FileId, input: &Input) -> bool {
        // A rotation may have made a file that the last listing did not see.
        let is_new = self.deferred.insert(id);
        let unseen_ns = self.inputs.listed_ns - CLOCK_LAG_NS..now_ns();
        if is_new && unseen_ns.contains(&changed_ns(&input.metadata)) {
            self.list();
        }
        let soon = Instant::now() + COPYING_WAIT;
        let is_next_unknown = || {
            let next = self.inputs.queue.iter().take(QUEUE_LOOKED_AT);
            next.filter_map(|id| self.inputs.entries.get(id))
                .any(|entry| entry.identified.is_none())
        };
        if is_new || is_next_unknown() {
            self.inputs.enqueue(id);
            return true;
        }
        let must_wait = self.options.follows && self.inputs.has_unknown_due_by(soon);
        if let Some(entry) = self.inputs.entries.get_mut(&id).filter(|_| must_wait) {
            entry.retry_at = Some(soon);
        }
        must_wait
    }

    /// Whether the file may be a copy that is not complete. It is then looked at again.
    fn awaits_copying(&mut self, id: FileId, input: &Input) -> bool {
        let Some(entry) = self.inputs.entries.get_mut(&id) else { return false };
        let is_being_written =
            entry.age() < COPYING_WAIT && (self.options.follows || self.writers.has(input));
        entry.retry_at = is_being_written.then(|| Instant::now() + COPYING_WAIT);
        is_being_written
    }

    /// A file whose first record has been waiting already has an empty one.
    fn new_log(&mut self, input: &Input) -> usize {
        let empty = self
            .logs
            .named(&input.name)
            .into_iter()
            .find(|log| self.logs.marks[*log].read.records == 0);
        empty.unwrap_or_else(|| self.logs.add(self.options.is_shipping.then(|| fastrand::u64(..))))
    }

    fn note_known(&mut self, id: FileId, log: usize, input: &Input) {
        if !self.is_resident()
            && !self.logs.is_at(log, &input.name)
            && let Some(entry) = self.inputs.entries.get(&id)
        {
            let other =
                self.logs.marks[log].path.clone().unwrap_or_else(|| "an earlier file".to_owned());
            self.notices.push(Notice::Known { path: entry.path.clone(), other });
        }
    }

    /// Works out the logs of the queued files without handing anything on, so that a file that is
    /// removed before its turn is missed. For that, a log's first records go into its digests, and
    /// `delivered` says where to go on. Call it while the destination takes nothing.
    pub fn survey(&mut self) {
        if let Some(opened) = self.current.take() {
            let id = opened.id;
            self.close(opened, false);
            self.inputs.enqueue(id);
            self.inputs.queue.make_contiguous().sort_by_key(|other| *other != id);
        }
        for id in self.inputs.queue.clone() {
            if self
                .inputs
                .entries
                .get(&id)
                .is_none_or(|entry| entry.identified == Some(entry.stamp))
            {
                continue;
            }
            // A failure recurs, and is reported, when the file has its turn.
            let Ok(Some(mut opened)) = self.open(id) else { continue };
            let mark = self.logs.mark_mut(opened.log);
            let mut has_more = opened.has_grown;
            while !opened.has_grown
                && (!has_more || mark.read.records < CHECKED_RECORDS)
                && opened.records.advance().unwrap_or(false)
            {
                has_more = true;
                if mark.read.records < CHECKED_RECORDS && !opened.records.is_unfinished {
                    mark.delivered.get_or_insert(mark.read.records);
                    mark.read.advance(opened.records.record());
                    mark.read.has_ended = opened.records.has_line_end();
                    opened.last = Some(opened.records.start);
                }
            }
            self.close(opened, !has_more);
        }
    }
}
