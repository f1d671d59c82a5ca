//! Drives a lane: starts its writes, syncs, checkpoints and expiry, and takes their completions.

use std::io;

use super::checkpointer::Marks;
use super::log::Segment;
use super::state::{Lane, Shared};
use crate::disk::{Action, Reply};
use crate::file_name::FileName;
use crate::format::SmallFiles;
use crate::ids::LanePosition;
use crate::layout::Layout;
use crate::outbox::{Event, LaneStep, Purpose};

/// Records that nobody asked to sync are synced after this long, which bounds both what a loss
/// of power can take and what recovery then has to read.
const UNSYNCED_MS_MAX: u64 = 30_000;
/// With time-based retention, a segment is sealed after the retention time divided by this. Records
/// can outlive the retention time by that much.
const SEGMENTS_PER_AGE: u64 = 4;
const FULL_DISK_RETRY_MS: u64 = 1000;

impl<W> Lane<W> {
    /// A lane asks for a spare file once an eighth of its open segment is full, so an idle lane holds
    /// none. Freeing a file takes two checkpoints, which wait behind a busy lane's writes.
    pub(crate) fn wants_spare(&self) -> bool {
        let is_filling = |open: &Segment| self.appender.tail().position > open.file.bytes / 8;
        !self.has_failed && self.log.open_segment().map_or(self.is_starved, is_filling)
    }

    /// When the oldest segment was sealed, if it can be retired.
    pub(crate) fn oldest_sealed_ms(&self) -> Option<u64> {
        let is_written = self.appender.written().segment > self.log.first_segment;
        self.log.segments.front()?.sealed_ms.filter(|_| is_written && !self.has_failed)
    }

    /// Whether the oldest segment is being synced. Retiring it then would block syncs until the
    /// next checkpoint, and steady expiry would block them for ever.
    pub(crate) fn is_syncing_oldest(&self) -> bool {
        self.durable < self.sync_goal && self.durable.segment <= self.log.first_segment
    }

    pub(crate) fn retire_oldest(&mut self, shared: &mut Shared<W>) {
        let segment = self.log.first_segment;
        let file = self.log.retire_oldest();
        shared.cache.forget_segment(self.number, segment);
        shared.spares.expect(file);
        self.checkpointer.retire(segment, file, self.syncing.unwrap_or(self.durable));
    }

    pub(crate) fn unwritten_bytes(&self) -> usize {
        self.appender.unwritten_bytes()
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Whether all that was appended is durable, and its last checkpoints say so.
    pub(crate) fn is_settled(&self, shared: &Shared<W>) -> bool {
        self.durable == self.appender.appended()
            && self.checkpointer.has_synced_twice(self.marks(shared))
    }

    fn marks(&self, shared: &Shared<W>) -> Marks {
        Marks {
            first_segment: self.log.first_segment,
            written: self.appender.written(),
            durable: self.durable,
            // Only lane 0 records the journal line, so an offset commit costs the other lanes no
            // checkpoint.
            small_files: match self.number {
                0 => shared.small_files,
                _ => SmallFiles { journal_line: 0, ..shared.small_files },
            },
            is_final: shared.is_closing && self.durable == self.appender.appended(),
        }
    }

    /// Starts whatever writes, sync and checkpoint are due.
    pub(crate) fn advance(&mut self, shared: &mut Shared<W>) {
        if self.has_failed || self.retry_ms.is_some_and(|retry_ms| shared.now_ms < retry_ms) {
            return;
        }
        self.expire(shared);
        // Group commit: an idle lane writes at once, and a busy one gathers until a page is full.
        if self.appender.is_idle() && (!shared.is_gathering || shared.is_closing) {
            self.appender.cut(self.progress(), &mut shared.cache);
        }
        self.appender.start_writes(&mut shared.outbox);
        self.raise_sync_goal(shared);
        self.start_sync(shared);
        let is_held_up = self.durable < self.sync_goal && !self.checkpointer.permits_durable_acks();
        let marks = self.marks(shared);
        let needs_sync = (is_held_up && !self.checkpointer.has_synced(marks))
            || (marks.is_final && !self.checkpointer.has_synced_twice(marks));
        self.checkpointer
            .consider(marks, needs_sync, shared.now_ms, || self.log.snapshot(self.last_table));
        self.checkpointer.advance(&mut shared.cache, &mut shared.outbox);
    }

    /// Lets go of what is too old, or belongs to deleted topics.
    fn expire(&mut self, shared: &mut Shared<W>) {
        let Layout { segment_bytes, age_ms_max, .. } = shared.layout;
        let now_ms = shared.now_ms;
        let is_older = |since_ms: u64, share: u64| {
            age_ms_max.is_some_and(|age_ms| now_ms.saturating_sub(since_ms) >= age_ms / share)
        };
        // An open segment cannot be retired. One that is too large is left from a larger budget.
        if let Some(open) = self.log.open_segment()
            && (open.file.bytes > segment_bytes
                || open.is_empty()
                || is_older(self.opened_ms, SEGMENTS_PER_AGE))
        {
            self.seal(shared);
        }
        while let Some(sealed_ms) = self.oldest_sealed_ms().filter(|_| !self.is_syncing_oldest())
            && (self.log.segments[0].is_empty() || is_older(sealed_ms, 1))
        {
            self.retire_oldest(shared);
        }
    }

    fn raise_sync_goal(&mut self, shared: &Shared<W>) {
        let written = self.appender.written();
        if written > self.sync_goal {
            let since_ms = *self.unsynced_since_ms.get_or_insert(shared.now_ms);
            let is_overdue = shared.now_ms.abs_diff(since_ms) >= UNSYNCED_MS_MAX;
            if self.committer.wants_sync() || is_overdue || shared.is_closing {
                self.sync_goal = written;
                self.unsynced_since_ms = None;
            }
        }
    }

    /// One sync at a time, oldest segment first. It covers all that was written before it began.
    fn start_sync(&mut self, shared: &mut Shared<W>) {
        if self.syncing.is_some() || !self.checkpointer.permits_durable_acks() {
            return;
        }
        let first_kept = LanePosition::start_of(self.log.first_segment);
        if self.durable < first_kept {
            self.durable = first_kept;
            self.commit(shared);
        }
        if self.durable >= self.sync_goal {
            return;
        }
        let segment = self.durable.segment;
        let file = self.log.segment(segment).expect("it has been written and is kept").file;
        let (through, step, file) = if file.is_listed {
            let through = self.appender.written().min(LanePosition::start_of(segment + 1));
            (through, LaneStep::SyncData { through }, file.name())
        } else {
            (self.durable, LaneStep::SyncFolder { segment }, FileName::Folder)
        };
        self.syncing = Some(through);
        shared.outbox.request(Purpose::Lane(self.number, step), file, Action::Sync);
    }

    pub(crate) fn complete(
        &mut self,
        step: LaneStep,
        reply: &Reply,
        shared: &mut Shared<W>,
    ) -> io::Result<()> {
        if self.has_failed {
            return Ok(());
        }
        if let Reply::Written(_) = reply {
            self.retry_ms.take_if(|retry_ms| *retry_ms <= shared.now_ms);
        }
        match step {
            LaneStep::Write { end } => self.appender.wrote(end, reply.written()?),
            LaneStep::SyncFolder { segment } => {
                self.syncing = None;
                if let Some(segment) = self.log.segment_mut(segment) {
                    segment.file.is_listed = true;
                }
            }
            LaneStep::SyncData { through } => {
                self.syncing = None;
                self.durable = through;
            }
            LaneStep::Checkpoint => {
                self.checkpointer.completed(reply)?;
                while let Some(file) = self.checkpointer.next_released() {
                    shared.spares.release(file, &mut shared.outbox);
                }
            }
        }
        self.commit(shared);
        Ok(())
    }

    /// Handles a failed disk request. A write that found the disk full is retried. Any other
    /// failure, and above all a failed sync, makes the lane read-only.
    pub(crate) fn fail(&mut self, step: LaneStep, cause: &io::Error, shared: &mut Shared<W>) {
        let is_full =
            matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        let can_wait = is_full && !self.has_failed && !shared.is_closing;
        let will_retry = match step {
            LaneStep::Write { end } if can_wait => {
                self.appender.wrote(end, 0);
                true
            }
            LaneStep::Checkpoint => can_wait && self.checkpointer.take_back_write(),
            _ => false,
        };
        if will_retry {
            self.retry_ms = Some(shared.now_ms + FULL_DISK_RETRY_MS);
            return;
        }
        self.has_failed = true;
        self.appender.abandon();
        self.committer.abandon().for_each(|waiter| shared.outbox.emit(Event::Failed { waiter }));
        while let Some(file) = self.checkpointer.next_retired() {
            shared.spares.write_off(file);
        }
    }
}
