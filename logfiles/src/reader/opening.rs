//! Works out which log a file holds, and where its new records begin.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use super::interface::Notice;
use super::state::{LogReader, Opened};
use crate::inputs::FileId;
use crate::logs::{Identity, Input};
use crate::mark::CHECKED_RECORDS;
use crate::records::Records;
use crate::stream::is_packed;

/// A compressed file that has changed more recently is still being written.
const PACKING_WAIT: Duration = Duration::from_secs(1);

impl LogReader {
    /// The first queued file, if it has anything new.
    pub(super) fn open_next(&mut self) -> Option<Opened> {
        let id = self.inputs.queue.pop_front()?;
        let entry = self.inputs.entries.get_mut(&id)?;
        (entry.is_queued, entry.retry_at) = (false, None);
        let path = entry.path.clone();
        let opened =
            self.open(id).and_then(|opened| opened.map(|opened| self.rewind(opened)).transpose());
        opened.unwrap_or_else(|cause| {
            self.note_failure(id, path, cause);
            None
        })
    }

    pub(super) fn open(&mut self, id: FileId) -> io::Result<Option<Opened>> {
        let Some(input) = self.inputs.open(id)? else { return Ok(None) };
        let entry = self.inputs.entries.get_mut(&id).expect("it has just been opened");
        if self.options.follows && entry.age() < PACKING_WAIT && is_packed(&input.file) {
            entry.retry_at = Some(Instant::now() + PACKING_WAIT);
            return Ok(None);
        }
        let (path, is_listed) = (entry.path.clone(), entry.is_listed);
        (entry.identified, entry.log) = (Some(entry.stamp), None);
        let Some((log, records)) = self.locate(id, &input, is_listed)? else { return Ok(None) };
        self.inputs.entries.entry(id).and_modify(|entry| entry.log = Some(log));
        let Some(records) = records else { return Ok(None) };
        if is_listed || self.logs.marks[log].name().is_none() {
            self.logs.assign(log, &input);
        }
        let mark = &mut self.logs.marks[log];
        let has_records = mark.read.records > 0;
        (mark.stamp, mark.framing, mark.inode) =
            (None, records.framing().tag(), Some(input.metadata.ino()));
        mark.is_closed = false;
        let has_grown = has_records && records.record().len() > mark.read.last_bytes;
        Ok(Some(Opened {
            id,
            path,
            input,
            log,
            has_grown,
            last: has_records.then_some(records.start),
            records,
        }))
    }

    /// The file's log, and a reader if the file may have more of it. `None` if it is empty or left out.
    fn locate(
        &mut self,
        id: FileId,
        input: &Input,
        is_listed: bool,
    ) -> io::Result<Option<(usize, Option<Records>)>> {
        if input.metadata.len() == 0 {
            return Ok(None);
        } else if let Some((log, is_all)) = self.logs.unchanged(input) {
            let path = self.logs.marks[log].path.as_deref();
            let is_still_there = path
                .and_then(|path| std::fs::metadata(path).ok())
                .is_some_and(|found| found.ino() == input.metadata.ino());
            if is_all && is_listed && !is_still_there {
                self.note_known(id, log, input);
                self.logs.assign(log, input);
                self.logs.marks[log].is_closed |= self.is_resident();
            }
            return Ok(Some((log, None)));
        } else if let Some((log, records)) =
            self.is_resident().then(|| self.logs.bookmarked(input)).flatten()
        {
            return Ok(Some((log, Some(records))));
        }
        let edited = match self.logs.identify(input)? {
            Identity::Continues(log, at_last) => {
                let (records, mut seen) = *at_last;
                self.note_known(id, log, input);
                // Marks of the first release gain their checks here.
                let read = &mut self.logs.marks[log].read;
                seen.replace_last(records.record().get(..read.last_bytes).unwrap_or_default());
                *read = seen;
                return Ok(Some((log, Some(records))));
            }
            Identity::Part(log, records)
                if self.logs.marks[log].delivered.is_some_and(|delivered| delivered < records) =>
            {
                let (records, seen) =
                    self.logs.read_first(&input.file, &self.logs.framing_of(log), records)?;
                self.logs.marks[log].read = seen;
                return Ok(Some((log, Some(records))));
            }
            // To a reader that stays, a short one may be the banner of the next log.
            Identity::Part(log, records)
                if (!self.is_resident() || records > CHECKED_RECORDS)
                    && self.logs.is_cut(log, input) =>
            {
                log
            }
            Identity::Part(log, _) => {
                self.note_known(id, log, input);
                self.logs.note_copy(log, &input.metadata);
                return Ok(Some((log, None)));
            }
            Identity::New => {
                match if self.options.is_shipping { None } else { self.logs.edited_log(input)? } {
                    Some(log) => log,
                    None => {
                        let records = self.logs.open(&input.file, &self.logs.framing)?;
                        return Ok(Some((self.new_log(input), Some(records))));
                    }
                }
            }
        };
        if !self.deferred.contains(&id) {
            self.deferred.push(id);
            self.inputs.enqueue(id);
        } else if let Some(entry) = self.inputs.entries.get(&id) {
            self.deferred.retain(|other| *other != id);
            self.notices.push(Notice::Edited {
                path: entry.path.clone(),
                records: self.logs.marks[edited].read.records,
            });
        }
        Ok(None)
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

    /// Goes back to the first record that has not been delivered.
    fn rewind(&mut self, opened: Opened) -> io::Result<Opened> {
        let Some(delivered) = self.logs.marks[opened.log].delivered else { return Ok(opened) };
        let (records, read) =
            self.logs.read_first(&opened.input.file, opened.records.framing(), delivered)?;
        let mark = &mut self.logs.marks[opened.log];
        (mark.read, mark.delivered, mark.bookmark) = (read, None, None);
        Ok(Opened {
            has_grown: false,
            last: (delivered > 0).then_some(records.start),
            records,
            ..opened
        })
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
            let mark = &mut self.logs.marks[opened.log];
            let mut has_more = opened.has_grown;
            while !opened.has_grown
                && (!has_more || mark.read.records < CHECKED_RECORDS)
                && opened.records.advance().unwrap_or(false)
            {
                has_more = true;
                if mark.read.records < CHECKED_RECORDS && !opened.records.is_unfinished {
                    mark.delivered.get_or_insert(mark.read.records);
                    mark.read.advance(opened.records.record());
                    opened.last = Some(opened.records.start);
                }
            }
            self.close(opened, !has_more);
        }
    }
}
