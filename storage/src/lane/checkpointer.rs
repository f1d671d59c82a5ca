//! Writes a lane's checkpoints, and knows when one must be synced.
//!
//! A sync can cost as much as all the writes before it, so a lane that promises nothing beyond
//! `acks=1` recycles its files without one. Two rules keep that safe from power loss:
//!
//! - A file that holds synced records is reused only after a synced checkpoint has retired it.
//! - After a segment retires unsynced, no record is called durable until a synced checkpoint
//!   starts beyond that segment. Recovery would otherwise stop at its torn remains.
//!
//! A file is also reused only after two checkpoints have retired it. If one of them is lost, the
//! other still starts at a segment that exists, and recovery finds the rest of the log from there.

use std::collections::VecDeque;
use std::io;

use crate::cache::Cache;
use crate::disk::{Action, Reply};
use crate::file_name::FileName;
use crate::format::{Checkpoint, SmallFiles, Snapshot};
use crate::ids::LanePosition;
use crate::outbox::{LaneStep, Outbox, Purpose};
use crate::spares::SegmentFile;

/// The last one written and the last one synced are both kept while a third is written.
pub(crate) const SLOTS: u8 = 3;
const INTERVAL_MS: u64 = 1000;

/// The progress of a lane, as a checkpoint records it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Marks {
    pub(crate) first_segment: u64,
    pub(crate) written: LanePosition,
    pub(crate) durable: LanePosition,
    pub(crate) small_files: SmallFiles,
    /// The store is closing, and all that was appended is durable.
    pub(crate) is_final: bool,
}

#[derive(Clone, Copy)]
struct Saved {
    slot: u8,
    marks: Marks,
}

struct Attempt {
    saved: Saved,
    bytes: Vec<u8>,
    bytes_written: usize,
    must_sync: bool,
    is_in_flight: bool,
}

pub(crate) struct Checkpointer {
    lane: u32,
    generation: u64,
    epoch: u32,
    boot: u64,
    written: Saved,
    synced: Saved,
    /// The first segment of the checkpoint that was written before `written`.
    previous_first_segment: u64,
    /// Whether the checkpoint that was synced before `synced` says the same.
    has_copy: bool,
    started_ms: u64,
    attempt: Option<Attempt>,
    /// By segment number, oldest first.
    retired: VecDeque<(u64, SegmentFile)>,
    /// The first segment that a synced checkpoint must name, under each of the two rules.
    first_before_reuse: u64,
    first_before_durable_ack: u64,
}

impl Checkpointer {
    /// `checkpoint` has been synced in `slot`.
    pub(crate) fn new(lane: u32, checkpoint: &Checkpoint, slot: u8) -> Self {
        let &Checkpoint {
            generation,
            epoch,
            boot,
            first_segment,
            written,
            durable,
            small_files,
            is_final,
            ..
        } = checkpoint;
        let saved =
            Saved { slot, marks: Marks { first_segment, written, durable, small_files, is_final } };
        Self {
            lane,
            generation,
            epoch,
            boot,
            written: saved,
            synced: saved,
            previous_first_segment: first_segment,
            has_copy: false,
            started_ms: 0,
            attempt: None,
            retired: VecDeque::new(),
            first_before_reuse: 0,
            first_before_durable_ack: 0,
        }
    }

    pub(crate) fn epoch(&self) -> u32 {
        self.epoch
    }

    /// Queues a segment's file for reuse. `durable` includes what a sync in flight will make
    /// durable.
    pub(crate) fn retire(&mut self, segment: u64, file: SegmentFile, durable: LanePosition) {
        self.retired.push_back((segment, file));
        if durable > LanePosition::start_of(segment) {
            self.first_before_reuse = segment + 1;
        }
        if durable < LanePosition::start_of(segment + 1) {
            self.first_before_durable_ack = segment + 1;
        }
    }

    pub(crate) fn permits_durable_acks(&self) -> bool {
        self.synced.marks.first_segment >= self.first_before_durable_ack
    }

    pub(crate) fn has_synced(&self, marks: Marks) -> bool {
        self.attempt.is_none() && self.synced.marks == marks
    }

    /// An orderly stop syncs the same checkpoint twice, so that damage to one copy loses nothing.
    pub(crate) fn has_synced_twice(&self, marks: Marks) -> bool {
        self.has_synced(marks) && self.has_copy
    }

    /// Starts a checkpoint if one is due. `needs_sync` forces one, and has it synced.
    pub(crate) fn consider(
        &mut self,
        marks: Marks,
        needs_sync: bool,
        now_ms: u64,
        snapshot: impl FnOnce() -> Snapshot,
    ) {
        let saved = self.written.marks;
        let must_sync = needs_sync || self.synced.marks.first_segment < self.first_before_reuse;
        let is_due = must_sync
            || !self.retired.is_empty()
            || marks.written.segment != saved.written.segment
            || (marks != saved && now_ms.abs_diff(self.started_ms) >= INTERVAL_MS);
        if self.attempt.is_some() || !is_due {
            return;
        }
        self.generation += 1;
        self.started_ms = now_ms;
        let Marks { first_segment, written, durable, small_files, is_final } = marks;
        let generation = self.generation;
        let epoch = self.epoch;
        let boot = self.boot;
        let bytes = Checkpoint {
            generation,
            epoch,
            boot,
            first_segment,
            written,
            durable,
            snapshot: snapshot(),
            small_files,
            is_final,
        }
        .encode();
        let is_free = |slot: &u8| ![self.written.slot, self.synced.slot].contains(slot);
        let saved = Saved { slot: (0..SLOTS).find(is_free).expect("one of three is free"), marks };
        self.attempt =
            Some(Attempt { saved, bytes, bytes_written: 0, must_sync, is_in_flight: false });
    }

    /// Requests the current attempt's next write, or its sync.
    pub(crate) fn advance<W>(&mut self, cache: &mut Cache, outbox: &mut Outbox<W>) {
        let Some(attempt) = self.attempt.as_mut().filter(|attempt| !attempt.is_in_flight) else {
            return;
        };
        let action = match &attempt.bytes[attempt.bytes_written..] {
            [] => Action::Sync,
            rest => {
                let Some(mut page) = cache.take() else { return };
                let length = page.append(rest);
                Action::Write {
                    position: attempt.bytes_written as u64,
                    data: page.slice(0..length),
                }
            }
        };
        attempt.is_in_flight = true;
        let file = FileName::Checkpoint { lane: self.lane, slot: attempt.saved.slot };
        outbox.request(Purpose::Lane(self.lane, LaneStep::Checkpoint), file, action);
    }

    pub(crate) fn completed(&mut self, reply: &Reply) -> io::Result<()> {
        let attempt = self.attempt.as_mut().expect("a checkpoint is in flight");
        attempt.is_in_flight = false;
        if attempt.bytes_written == attempt.bytes.len() {
            self.has_copy = self.synced.marks == attempt.saved.marks;
            self.synced = attempt.saved;
        } else {
            attempt.bytes_written += reply.written()?;
            if attempt.bytes_written < attempt.bytes.len() || attempt.must_sync {
                return Ok(());
            }
        }
        self.previous_first_segment = self.written.marks.first_segment;
        self.written = attempt.saved;
        self.attempt = None;
        Ok(())
    }

    /// Returns whether the request in flight was a write, which `advance` then makes again.
    pub(crate) fn take_back_write(&mut self) -> bool {
        let attempt = self.attempt.as_mut().expect("a checkpoint is in flight");
        attempt.is_in_flight = false;
        attempt.bytes_written < attempt.bytes.len()
    }

    /// A retired file that may now be overwritten.
    pub(crate) fn next_released(&mut self) -> Option<SegmentFile> {
        let (segment, _) = self.retired.front()?;
        (*segment < self.previous_first_segment).then(|| self.next_retired())?
    }

    pub(crate) fn next_retired(&mut self) -> Option<SegmentFile> {
        self.retired.pop_front().map(|(_, file)| file)
    }
}
