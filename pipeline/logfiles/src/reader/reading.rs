//! Hands on one file's new records after another's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Instant;

use super::interface::{Grown, Notice, Options, Record};
use super::state::{LogReader, Opened};
use crate::input::stamp_of;
use crate::inputs::Inputs;
use crate::logs::Logs;
use crate::mark::LogMark;
use crate::writers::Writers;

impl LogReader {
    /// Each of `patterns` is a file or a glob. `marks` are from [`Self::marks`].
    pub fn new(patterns: Vec<PathBuf>, marks: Vec<LogMark>, options: Options) -> Self {
        let mut reader = Self {
            inputs: Inputs::new(patterns, options.excluded.clone(), options.follows),
            inherited: marks.iter().filter_map(LogMark::id).collect(),
            logs: Logs::new(marks, options.framing.clone(), options.record_bytes_max),
            options,
            current: None,
            unsettled: BTreeMap::new(),
            deferred: BTreeSet::new(),
            forgotten: Vec::new(),
            writers: Writers::default(),
            missing_since: BTreeMap::new(),
            notices: Vec::new(),
            context: 0,
        };
        reader.list();
        reader
    }

    pub(super) fn list(&mut self) {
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
                .for_each(|log| self.logs.mark_mut(log).is_closed = true);
            if !self.has_more() && !self.inputs.has_unknown() {
                self.inherited.clear();
            }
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

    pub fn bytes_in_all(&self) -> u64 {
        self.inputs.entries.values().map(|entry| entry.stamp.0).sum()
    }

    /// An estimate.
    pub fn bytes_left(&self) -> u64 {
        let left = self.inputs.entries.values().filter(|entry| entry.is_queued).map(|entry| {
            let bookmark = entry.log.and_then(|log| self.logs.marks[log].bookmark.as_ref());
            entry.stamp.0.saturating_sub(bookmark.map_or(0, |at| at.read_until()))
        });
        let current = self.current.iter().map(|opened| {
            opened.input.metadata.len().saturating_sub(opened.records.stream().offset())
        });
        left.chain(current).sum()
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    /// Hands on about `bytes_max` of one file's new records. `take` returns whether it accepted one.
    pub fn read<E>(
        &mut self,
        bytes_max: usize,
        take: impl FnMut(Record<'_>) -> Result<bool, E>,
    ) -> Result<(), E> {
        if let Some(opened) = self.current.take().or_else(|| self.open_next()) {
            self.read_from(opened, bytes_max, take)?;
        }
        // A rotation has moved a file before its turn.
        if self.inputs.is_listing_stale && !self.has_more() {
            self.list();
        }
        Ok(())
    }

    fn read_from<E>(
        &mut self,
        mut opened: Opened,
        bytes_max: usize,
        mut take: impl FnMut(Record<'_>) -> Result<bool, E>,
    ) -> Result<(), E> {
        let log = opened.log;
        let style = opened.records.framing().style();
        let mut bytes = 0;
        self.logs.changed.insert(log);
        let ending = loop {
            // What is written meanwhile waits for the other files' turns.
            let has_had_turn = self.options.follows
                && bytes > 0
                && opened.records.stream().offset()
                    > opened.input.metadata.len() + bytes_max as u64;
            if has_had_turn {
                self.inputs.enqueue(opened.id);
                if let Some(id) = self.logs.marks[log].id {
                    self.inherited.remove(&id);
                }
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
            if (opened.records.is_unfinished || opened.records.may_go_on) && self.must_wait(&opened)
            {
                break Ok(false);
            }
            let mark = &mut self.logs.marks[log];
            let records = &opened.records;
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
            mark.read.has_ended = records.has_line_end();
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
                name: &opened.input.name,
                style,
                number: mark.read.records,
                hash: mark.read.ending[1],
                ahead: &opened.ahead,
                digest_before: mark.read.before_last(),
            })?;
            mark.is_last_rejected = !is_accepted && grown.is_none_or(|grown| grown.was_rejected);
            opened.last = Some(records.start);
            bytes = bytes + records.record().len() + 1;
        };
        match ending {
            Ok(is_at_end) => self.close(opened, is_at_end),
            Err(cause) => {
                let id = opened.id;
                let path = opened.path.clone();
                self.close(opened, false);
                self.note_failure(id, path, cause);
            }
        }
        Ok(())
    }
}
