//! Hands on one file's new records after another's.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::interface::{Grown, Notice, Options, Record};
use super::state::{LogReader, Opened};
use crate::inputs::{Inputs, RECENT};
use crate::logs::Logs;
use crate::mark::{CHECKED_RECORDS, LogMark, stamp_of};

/// How long a record of several lines waits for another.
const JOIN_WAIT: Duration = Duration::from_secs(1);

impl LogReader {
    /// Each of `patterns` is a file or a glob. `marks` are from [`Self::marks`].
    pub fn new(patterns: Vec<PathBuf>, marks: Vec<LogMark>, options: Options) -> Self {
        let logs = Logs::new(marks, options.framing.clone(), options.record_bytes_max);
        let (current, unsettled, deferred, missing_since, notices, context) = Default::default();
        let inputs = Inputs::new(patterns, options.follows);
        let mut reader = Self {
            options,
            inputs,
            logs,
            current,
            unsettled,
            deferred,
            missing_since,
            notices,
            context,
        };
        reader.list();
        reader
    }

    fn list(&mut self) {
        let failures = self.inputs.list(self.is_resident());
        self.notices
            .extend(failures.into_iter().map(|(path, cause)| Notice::Unreadable { path, cause }));
    }

    /// Looks for new and changed files. Call it often while following.
    pub fn look(&mut self) {
        if Instant::now() >= self.inputs.list_at {
            self.list();
            self.inputs
                .drop_departed()
                .into_iter()
                .for_each(|log| self.logs.marks[log].is_closed = true);
            self.report_removed();
        }
        self.inputs.look_at_recent();
    }

    pub fn has_more(&self) -> bool {
        self.current.is_some() || !self.inputs.queue.is_empty()
    }

    pub fn file_count(&self) -> usize {
        self.inputs.entries.len()
    }

    /// The bytes of all the files, and about how many of them are left to read.
    pub fn bytes(&self) -> [u64; 2] {
        let left = self.inputs.entries.values().filter(|entry| entry.is_queued).map(|entry| {
            let bookmark = entry.log.and_then(|log| self.logs.marks[log].bookmark.as_ref());
            entry.stamp.0.saturating_sub(bookmark.map_or(0, |at| at.read_until()))
        });
        let current = self.current.iter().map(|opened| {
            opened.input.metadata.len().saturating_sub(opened.records.stream().offset())
        });
        [self.inputs.entries.values().map(|entry| entry.stamp.0).sum(), left.chain(current).sum()]
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    /// Hands on about `bytes_max` of one file's new records. `take` returns whether it accepted one.
    pub fn read<E>(
        &mut self,
        bytes_max: usize,
        mut take: impl FnMut(Record<'_>) -> Result<bool, E>,
    ) -> Result<(), E> {
        let Some(mut opened) = self.current.take().or_else(|| self.open_next()) else {
            return Ok(());
        };
        let (mut bytes, log) = (0, opened.log);
        let ending = loop {
            // What is written meanwhile waits for the other files' turns.
            let has_had_turn = self.options.follows
                && bytes > 0
                && opened.records.stream().offset()
                    > opened.input.metadata.len() + bytes_max as u64;
            if has_had_turn {
                self.inputs.enqueue(opened.id);
                break Ok(false);
            } else if bytes >= bytes_max {
                self.current = Some(opened);
                return Ok(());
            }
            let has_grown = std::mem::take(&mut opened.has_grown);
            match if has_grown { Ok(true) } else { opened.records.advance() } {
                Ok(true) => {}
                other => break other.map(|_| true),
            }
            if self.options.follows
                && (opened.records.is_unfinished || opened.records.may_go_on)
                && self.must_wait(&opened)
            {
                break Ok(false);
            }
            let (mark, records) = (&mut self.logs.marks[log], &opened.records);
            if bytes == 0 {
                self.unsettled.entry(log).or_insert(mark.read.records - u64::from(has_grown));
            }
            let grown = has_grown.then_some(Grown {
                bytes_before: mark.read.last_bytes,
                was_rejected: mark.is_last_rejected,
            });
            if has_grown {
                mark.read.replace_last(records.certain_part())
            } else {
                mark.read.advance(records.certain_part())
            }
            let is_accepted = take(Record {
                bytes: records.record(),
                path: &opened.path,
                line: records.start.line,
                modified: stamp_of(&opened.input.metadata).1,
                log_id: mark.id.unwrap_or(0),
                directives: &records.directives,
                context: self.context + records.directive_count,
                is_unfinished: records.is_unfinished,
                grown,
            })?;
            mark.is_last_rejected = !is_accepted && grown.is_none_or(|grown| grown.was_rejected);
            (opened.last, bytes) = (Some(records.start), bytes + records.record().len() + 1);
        };
        match ending {
            Ok(is_at_end) => self.close(opened, is_at_end),
            Err(cause) => {
                let (id, path) = (opened.id, opened.path.clone());
                self.close(opened, false);
                self.note_failure(id, path, cause);
            }
        }
        Ok(())
    }

    /// Whether the file's last record may yet be finished. If waiting will end, it is looked at again then.
    fn must_wait(&mut self, opened: &Opened) -> bool {
        let is_rotated = self.is_rotated(opened);
        let Some(entry) = self.inputs.entries.get_mut(&opened.id) else { return false };
        let wait = match opened.records.is_unfinished {
            _ if opened.records.stream().is_packed() => Duration::ZERO,
            false => JOIN_WAIT,
            true if is_rotated || !entry.is_listed => RECENT,
            true => return true,
        };
        entry.retry_at = wait
            .checked_sub(entry.age())
            .filter(|left| !left.is_zero())
            .map(|left| Instant::now() + left);
        entry.retry_at.is_some()
    }

    /// Whether a log that was handed on has too few settled records to be recognised by them.
    pub fn has_young_logs(&self) -> bool {
        self.unsettled.values().any(|records| *records < CHECKED_RECORDS)
    }

    /// All that has been handed on has reached its destination.
    pub fn settle(&mut self) {
        self.unsettled.clear();
    }

    /// A reader that starts from these hands on again what has not been settled.
    pub fn marks(&mut self) -> Vec<LogMark> {
        if let Some(opened) = self.current.take() {
            self.save_bookmark(&opened);
            self.current = Some(opened);
        }
        let marks = self.logs.marks.iter().enumerate().filter(|(_, mark)| mark.read.records > 0);
        let with_count = |(log, mark): (usize, &LogMark)| LogMark {
            delivered: mark.delivered.into_iter().chain(self.unsettled.get(&log).copied()).min(),
            ..mark.clone()
        };
        marks.map(with_count).collect()
    }

    /// Whether a log that may still grow was begun with another framing, which it keeps.
    pub fn has_other_framings(&self) -> bool {
        let own = self.options.framing.tag();
        self.logs.marks.iter().any(|mark| !mark.is_closed && mark.framing != own)
    }

    /// The file of the log with this id.
    pub fn name_of(&self, log_id: u64) -> Option<&str> {
        self.logs.marks.iter().find(|mark| mark.id == Some(log_id))?.name()
    }
}
