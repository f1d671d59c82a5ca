//! Lays batches out in a lane's segments: entries, roll-over and sealing.

use std::ops::Range;

use linerate_wire::CheckedBatch;

use super::committer::{Commit, Durability};
use super::log::Health;
use super::producers::Admission;
use super::state::{Lane, Shared};
use crate::cache::Cache;
use crate::disk::BLOCK_BYTES;
use crate::format::{
    ENTRY_HEADER_BYTES, EntryHeader, FILLER_BODY, FILLER_PARTITION, Kind, RememberedBatch, Row,
    SEGMENT_HEADER_BYTES, SegmentHeader, TRAILER_BYTES,
};
use crate::ids::PartitionKey;

const FILLER_BYTES: usize = ENTRY_HEADER_BYTES + FILLER_BODY.len();

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AppendError {
    /// The disk is behind. Nothing was appended; try again after a completion.
    Busy,
    TooLarge,
    /// An idempotent producer has skipped or gone back in its sequence.
    OutOfSequence,
    StaleEpoch,
    /// The disk has failed or is full.
    Failed,
}

impl<W> Lane<W> {
    pub(crate) fn is_busy(&self) -> bool {
        let is_sound = !self.has_failed && self.retry_ms.is_none();
        is_sound && (self.committer.is_full() || self.appender.is_behind())
    }

    pub(crate) fn append(
        &mut self,
        partition: PartitionKey,
        batch: &CheckedBatch<'_>,
        durability: Durability,
        waiter: W,
        shared: &mut Shared<W>,
    ) -> Result<i64, AppendError> {
        if self.has_failed || self.retry_ms.is_some() {
            return Err(AppendError::Failed);
        }
        if self.committer.is_full() {
            return Err(AppendError::Busy);
        }
        let admit = |sequenced| {
            self.log.producers.admit(partition, sequenced, batch.batch().record_count())
        };
        let offsets = match batch.batch().sequenced().map_or(Admission::New, admit) {
            Admission::New => self.put_batch(partition, batch, shared)?,
            // The first copy may still be on its way to the disk, so this one waits as well.
            Admission::Retry(offsets) => offsets,
            Admission::OutOfSequence => return Err(AppendError::OutOfSequence),
            Admission::StaleEpoch => return Err(AppendError::StaleEpoch),
        };
        let end_offset = offsets.end;
        let end = self.appender.appended();
        self.committer.push(Commit { waiter, partition, end_offset, end, durability });
        self.commit(shared);
        Ok(offsets.start)
    }

    fn put_batch(
        &mut self,
        partition: PartitionKey,
        batch: &CheckedBatch<'_>,
        shared: &mut Shared<W>,
    ) -> Result<Range<i64>, AppendError> {
        let batch_bytes = batch.batch().bytes().len();
        let entry_bytes = ENTRY_HEADER_BYTES + batch_bytes;
        self.make_room(entry_bytes + FILLER_BYTES, shared)?;
        let end = self.appender.tail().position as usize + entry_bytes;
        let needs_filler = end.next_multiple_of(BLOCK_BYTES) - end < TRAILER_BYTES;
        self.appender.begin_entry(entry_bytes + if needs_filler { FILLER_BYTES } else { 0 });
        let base_offset = self.log.next_offset(partition);
        let end_offset = base_offset + i64::from(batch.batch().record_count());
        let (prefix, rest) = batch.placed_at(base_offset);
        let position = self.put_entry(Kind::Batch, partition, &prefix, rest, &mut shared.cache);
        if needs_filler {
            self.put_entry(Kind::Rows, FILLER_PARTITION, &FILLER_BODY, &[], &mut shared.cache);
        }
        let max_timestamp = batch.max_timestamp();
        self.log.add_row(
            partition,
            Row {
                base_offset,
                end_offset,
                max_timestamp,
                position,
                batch_bytes: batch_bytes as u32,
            },
        );
        if let Some(batch) = RememberedBatch::of(batch.batch(), partition, base_offset) {
            self.log.producers.remember(batch);
        }
        Ok(base_offset..end_offset)
    }

    /// Makes sure that there is an open segment with room for the entry, and pages to put it in.
    fn make_room(&mut self, entry_bytes: usize, shared: &mut Shared<W>) -> Result<(), AppendError> {
        if let Some(open) = self.log.open_segment() {
            let end = (self.appender.tail().position as usize + entry_bytes)
                .next_multiple_of(BLOCK_BYTES);
            let is_full = end + self.log.index_bytes(1) > open.file.bytes as usize;
            // New records must not depend on a damaged file, which may be restored or unreadable.
            if (is_full || open.health == Health::Damaged) && !self.seal(shared) {
                return Err(AppendError::Busy);
            }
        }
        if !self.appender.reserve(SEGMENT_HEADER_BYTES + entry_bytes, &mut shared.cache) {
            return Err(AppendError::Busy);
        }
        if self.log.open_segment().is_none() {
            self.begin_segment(shared)?;
        }
        Ok(())
    }

    fn begin_segment(&mut self, shared: &mut Shared<W>) -> Result<(), AppendError> {
        let file = shared.spares.take();
        self.is_starved = file.is_none();
        let file = file.ok_or(if shared.spares.is_failing() {
            AppendError::Failed
        } else {
            AppendError::Busy
        })?;
        let header = SegmentHeader {
            lane: self.number,
            number: self.log.end_segment(),
            salt: shared.random.u64(..),
            previous_table: self.last_table,
        };
        self.log.add_segment(file, header.salt);
        self.next_ordinal = 0;
        self.opened_ms = shared.now_ms;
        self.appender.begin_segment(file.name());
        self.appender.put(&header.encode(), &mut shared.cache);
        Ok(())
    }

    /// Appends the open segment's index to it, unless pages are short.
    pub(super) fn seal(&mut self, shared: &mut Shared<W>) -> bool {
        let cache = &mut shared.cache;
        if !self.appender.reserve(BLOCK_BYTES + self.log.index_bytes(0), cache) {
            return false;
        }
        self.appender.cut(self.progress(), cache);
        self.appender.begin_entry(self.log.index_bytes(0));
        let rows_position = self.appender.tail().position + ENTRY_HEADER_BYTES as u32;
        let (rows, table) = self.log.seal(rows_position, shared.now_ms);
        self.put_entry(Kind::Rows, PartitionKey::default(), &rows, &[], cache);
        self.last_table =
            self.put_entry(Kind::SpanTable, PartitionKey::default(), &table.encode(), &[], cache);
        self.appender.end_segment(self.progress(), cache);
        true
    }

    /// The body is `covered`, which the entry's checksum covers, and then `rest`.
    fn put_entry(
        &mut self,
        kind: Kind,
        partition: PartitionKey,
        covered: &[u8],
        rest: &[u8],
        cache: &mut Cache,
    ) -> u32 {
        let position = self.appender.tail().position;
        let header = EntryHeader {
            kind,
            epoch: self.checkpointer.epoch(),
            ordinal: self.next_ordinal,
            partition,
            body_bytes: (covered.len() + rest.len()) as u32,
            body_crc: EntryHeader::body_crc(covered),
        };
        self.next_ordinal += 1;
        for part in [&header.encode(self.log.newest_mut().salt, position), covered, rest] {
            self.appender.put(part, cache);
        }
        position
    }
}
