//! Reads the rest of a log for its milestones, if an earlier shipper may have sent some of that.
//! A backlog can be large, so it goes in steps between which other work has its turn.

use std::io;

use super::state::{LogReader, LookAhead, Opened};
use crate::origin::{Ahead, MILESTONE_RECORDS};

/// A stream is read in pieces, so its offset is up to this far beyond its last record.
const SLACK_BYTES: u64 = 1 << 20;
const STEP_BYTES: usize = 1 << 20;

impl LogReader {
    /// Takes a step towards the first record that is to be handed on. The file is there once it has
    /// no `look_ahead`. The mark is left as it is until then, since one that is back at its start
    /// would not know the log's copy after a failure.
    pub(super) fn prepare(&mut self, mut opened: Opened) -> io::Result<Opened> {
        let look_ahead = match opened.look_ahead.take() {
            None => self.begin_look_ahead(&opened)?,
            begun => begun,
        };
        if let Some(mut look_ahead) = look_ahead {
            // What is written meanwhile is new.
            if look_ahead.step(opened.input.metadata.len().saturating_add(SLACK_BYTES)) {
                return Ok(Opened { look_ahead: Some(look_ahead), ..opened });
            }
            // The reader has some of the old lines at hand, and would send them without their proof.
            opened.records.stream().check_guard()?;
            opened.ahead = look_ahead.found;
        }
        self.rewind(opened)
    }

    fn begin_look_ahead(&mut self, opened: &Opened) -> io::Result<Option<Box<LookAhead>>> {
        if !self.logs.marks[opened.log].id.is_some_and(|id| self.inherited.contains(&id)) {
            return Ok(None);
        }
        self.save_bookmark(opened);
        let mark = &self.logs.marks[opened.log];
        let file = &opened.input.file;
        let resumed = || Some((self.logs.resume(opened.log, file)?, mark.read.clone()));
        let count = mark.delivered.unwrap_or(mark.read.records);
        let (records, mut seen) = match mark.delivered.is_none().then(resumed).flatten() {
            Some(at_last) => at_last,
            None => self.logs.read_first(file, opened.records.framing(), count)?,
        };
        if seen.records > 0 {
            seen.replace_last(records.certain_part());
        }
        let first_index = seen.records.div_ceil(MILESTONE_RECORDS).max(1);
        let found = Ahead { first_index, digests: Vec::new() };
        Ok(Some(Box::new(LookAhead { records, seen, found })))
    }

    /// Goes back to the first record that has not been delivered.
    fn rewind(&mut self, opened: Opened) -> io::Result<Opened> {
        let Some(delivered) = self.logs.marks[opened.log].delivered else { return Ok(opened) };
        let (mut records, read) =
            self.logs.read_first(&opened.input.file, opened.records.framing(), delivered)?;
        records.check_is_like(&opened.records)?;
        let mark = self.logs.mark_mut(opened.log);
        mark.read = read;
        mark.delivered = None;
        mark.bookmark = None;
        Ok(Opened {
            has_grown: false,
            last: (delivered > 0).then_some(records.start),
            records,
            ..opened
        })
    }
}

impl LookAhead {
    /// Returns whether there is more before the offset `end`. A failure ends it, and recurs after
    /// the records before it have been handed on.
    fn step(&mut self, end: u64) -> bool {
        let Self { records, seen, found } = self;
        let mut bytes = 0;
        while bytes < STEP_BYTES {
            if records.stream().offset() > end || !records.advance().unwrap_or(false) {
                return false;
            }
            if seen.records > 0 && seen.records.is_multiple_of(MILESTONE_RECORDS) {
                found.digests.push(seen.of_all());
            }
            seen.advance(records.certain_part());
            bytes += records.record().len() + 1;
        }
        true
    }
}
