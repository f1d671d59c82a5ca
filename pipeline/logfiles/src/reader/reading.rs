//! Hands on one file's new records after another's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::interface::{Grown, Notice, Options, Record};
use super::last_line::open_messages_of;
use super::state::{LogReader, Opened};
use crate::framing::Style;
use crate::input::stamp_of;
use crate::inputs::{Inputs, Unlisted};
use crate::logs::Logs;
use crate::mark::LogMark;
use crate::streams::ByStream;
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
            second_looks: BTreeSet::new(),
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
        for (path, reason) in self.inputs.list(self.options.follows || self.options.is_oldest_first)
        {
            self.notices.push(match reason {
                Unlisted::Failed(cause) => Notice::Unreadable { path, cause },
                Unlisted::NoFile => Notice::NoFile { path },
            });
        }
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
        self.has_queued() || !self.second_looks.is_empty()
    }

    fn has_queued(&self) -> bool {
        self.current.is_some() || !self.inputs.queue.is_empty()
    }

    /// How long it has nothing to do though it has more, because all that is left is last lines
    /// that may yet get their ends. It is always zero for a follower.
    pub fn idle_for(&self) -> Duration {
        let next = self.second_looks.first().filter(|_| !self.has_queued());
        next.map_or(Duration::ZERO, |(at, _)| at.saturating_duration_since(Instant::now()))
    }

    /// The file that a notice has named by this path is not read.
    pub fn leave_out(&mut self, path: &Path) {
        self.inputs.left_out.insert(path.to_owned());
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
        if !self.has_queued()
            && self.idle_for().is_zero()
            && let Some((_, id)) = self.second_looks.pop_first()
        {
            self.inputs.enqueue(id);
        }
        let opened = match self.current.take() {
            Some(opened) if opened.look_ahead.is_some() => self.prepare_or_fail(opened),
            Some(opened) => Some(opened),
            None => self.open_next(),
        };
        match opened {
            Some(opened) if opened.look_ahead.is_none() => {
                self.read_from(opened, bytes_max, take)?
            }
            not_ready => self.current = not_ready,
        }
        // A rotation has moved a file before its turn.
        if self.inputs.is_listing_stale && !self.has_queued() {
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
            let mut earlier_pieces = Vec::new();
            let mut is_taken_over = ByStream::default();
            if style == Style::Container {
                earlier_pieces = self.logs.take_earlier_pieces(
                    log,
                    &opened.input,
                    records.record(),
                    &self.inputs,
                );
                is_taken_over = open_messages_of(&opened)
                    .map(|open| open.is_some_and(|hash| self.logs.is_taken_over(hash)));
            }
            let mark = &mut self.logs.marks[log];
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
                earlier_pieces: &earlier_pieces,
                is_taken_over,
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
