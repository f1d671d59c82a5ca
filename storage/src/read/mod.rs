//! Serves batches from the cache, and asks for the pages that it lacks.

mod cursor;
mod loader;

use cursor::{Cursor, Stop};
use linerate_ring::{PAGE_BYTES, Slice};
use linerate_wire::Batch;
pub(crate) use loader::Loader;
use loader::READ_AHEAD_PAGES;

use crate::cache::{Cache, PageKey};
use crate::file_name::FileName;
use crate::format::{ENTRY_HEADER_BYTES, EntryHeader, Kind, Row};
use crate::ids::PartitionId;
use crate::lane::log::{Log, Partition, Rows};

#[derive(Debug, Clone, Copy)]
pub struct ReadLimit {
    pub bytes: usize,
    /// Take the first batch even if it is larger, so that a reader always gets on.
    pub at_least_one: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Read {
    pub bytes: usize,
    /// It stopped at a batch that did not fit its limit.
    pub is_cut: bool,
    /// More is to be had once the disk has delivered it.
    pub awaits_disk: bool,
    /// A repair has written off the records from the offset up to this one.
    pub lost_until: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadError {
    OutOfRange,
    /// The disk failed to deliver.
    Unreadable,
    /// The records were in damaged bytes, which recovery has reported.
    Hole,
    /// The next batch, or its row in the index, is not what was written.
    Damaged {
        file: FileName,
        position: u32,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeLookup {
    /// The first batch with a record at or after the time.
    Batch {
        base_offset: i64,
    },
    AllOlder,
    AwaitsDisk,
}

pub(crate) struct Reader<'a> {
    pub(crate) id: PartitionId,
    pub(crate) log: &'a Log,
    pub(crate) cache: &'a Cache,
    pub(crate) loader: &'a mut Loader,
}

impl<'a> Reader<'a> {
    /// Appends whole batches to `out`, from the one that holds `offset`.
    pub(crate) fn read(
        &mut self,
        partition: &'a Partition,
        offset: i64,
        limit: ReadLimit,
        out: &mut Vec<Slice>,
    ) -> Result<Read, ReadError> {
        let mut read = Read::default();
        if let Err(stop) = self.gather(partition, offset, limit, &mut read, out) {
            match self.request_missing(stop) {
                Ok(()) => read.awaits_disk = true,
                // The good batches before a bad one are served, and the next read meets the error.
                Err(_) if read.bytes > 0 => {}
                Err(error) => return Err(error),
            }
        }
        Ok(read)
    }

    /// Timestamps are the producers', and need not rise, so this cannot bisect.
    pub(crate) fn look_up_time(
        &mut self,
        partition: &'a Partition,
        timestamp: i64,
    ) -> Result<TimeLookup, ReadError> {
        let Some(span) = partition.spans.iter().find(|span| span.max_timestamp >= timestamp) else {
            return Ok(TimeLookup::AllOlder);
        };
        let search = || {
            let mut cursor = Cursor::seek(self.id.lane, self.cache, partition, span.offsets.start)?;
            while let Some((_, row)) = cursor.current()? {
                if row.max_timestamp >= timestamp {
                    return Ok(TimeLookup::Batch { base_offset: row.base_offset });
                }
                cursor.step();
            }
            Ok(TimeLookup::AllOlder)
        };
        search().or_else(|stop| self.request_missing(stop).map(|()| TimeLookup::AwaitsDisk))
    }

    /// Asks for a missing page to be loaded. Any other reason to stop becomes an error.
    fn request_missing(&mut self, stop: Stop) -> Result<(), ReadError> {
        match stop {
            Stop::Missing(key) if self.loader.has_failed(key) => Err(ReadError::Unreadable),
            Stop::Missing(key) => {
                self.loader.want(key);
                Ok(())
            }
            Stop::Hole => Err(ReadError::Hole),
            Stop::Damaged { segment, position } => {
                let file = self.log.segment(segment).expect("a span's segment is kept").file.name();
                Err(ReadError::Damaged { file, position })
            }
        }
    }

    fn gather(
        &mut self,
        partition: &'a Partition,
        offset: i64,
        limit: ReadLimit,
        read: &mut Read,
        out: &mut Vec<Slice>,
    ) -> Result<(), Stop> {
        let mut cursor = Cursor::seek(self.id.lane, self.cache, partition, offset)?;
        let mut next_offset = offset;
        let mut is_cold = false;
        let mut outcome = Ok(());
        while let Some((segment, row)) = cursor.current()? {
            if read.bytes + row.batch_bytes as usize > limit.bytes
                && (read.bytes > 0 || !limit.at_least_one)
            {
                read.is_cut = true;
                break;
            }
            if !(row.base_offset..row.end_offset).contains(&next_offset) {
                return Err(self.missing(next_offset, Some((segment, row.position))));
            }
            let kept = out.len();
            match self.take_batch(segment, &row, out) {
                Ok(from_disk) => is_cold = from_disk,
                Err(stop) => {
                    out.truncate(kept);
                    outcome = Err(stop);
                    break;
                }
            }
            if is_cold {
                self.loader.served(row.extent().len());
            }
            read.bytes += row.batch_bytes as usize;
            next_offset = row.end_offset;
            cursor.step();
        }
        if outcome.is_ok() && read.bytes == 0 && cursor.current()?.is_none() {
            let location = partition.spans.back().and_then(|span| match span.rows {
                Rows::Stored { position, .. } => Some((span.segment, position)),
                Rows::Resident(_) => None,
            });
            return Err(self.missing(offset, location));
        }
        if is_cold && let Err(Stop::Missing(index_page)) = self.read_ahead(&mut cursor) {
            self.loader.want(index_page);
        }
        outcome
    }

    /// Explains why no row has `offset`: it is in a known hole, or the index is damaged near
    /// `location`.
    fn missing(&self, offset: i64, location: Option<(u64, u32)>) -> Stop {
        let is_known =
            self.log.holes.iter().any(|(key, hole)| *key == self.id.key && hole.contains(&offset));
        location
            .filter(|_| !is_known)
            .map_or(Stop::Hole, |(segment, position)| Stop::Damaged { segment, position })
    }

    fn pages_of(&self, segment: u64, row: &Row) -> impl Iterator<Item = PageKey> + use<> {
        let lane = self.id.lane;
        let extent = row.extent();
        (extent.start / PAGE_BYTES..extent.end.div_ceil(PAGE_BYTES)).map(move |number| PageKey {
            lane,
            segment,
            number,
        })
    }

    fn want_missing(&mut self, segment: u64, row: &Row) {
        for key in self.pages_of(segment, row).filter(|key| self.cache.get(*key).is_none()) {
            self.loader.want(key);
        }
    }

    /// Returns whether the batch came from the disk.
    fn take_batch(&mut self, segment: u64, row: &Row, out: &mut Vec<Slice>) -> Result<bool, Stop> {
        let damaged = Stop::Damaged { segment, position: row.position };
        let first = out.len();
        let extent = row.extent();
        let mut from_disk = false;
        for key in self.pages_of(segment, row) {
            let Some(cached) = self.cache.get(key) else {
                self.want_missing(segment, row);
                return Err(Stop::Missing(key));
            };
            let base = key.number * PAGE_BYTES;
            let within = extent.start.saturating_sub(base)..(extent.end - base).min(PAGE_BYTES);
            if within.end > cached.page.len() {
                return Err(damaged);
            }
            out.push(cached.page.slice(within));
            from_disk |= cached.from_disk;
        }
        let is_intact = match &out[first..] {
            _ if !from_disk => true,
            [entry] => self.is_intact(segment, row, entry),
            pieces => self.is_intact(
                segment,
                row,
                &pieces.iter().map(|piece| &**piece).collect::<Vec<_>>().concat(),
            ),
        };
        let mut header_left = ENTRY_HEADER_BYTES;
        for piece in &mut out[first..] {
            let count = header_left.min(piece.len());
            piece.advance(count);
            header_left -= count;
        }
        if is_intact { Ok(from_disk) } else { Err(damaged) }
    }

    fn is_intact(&self, segment: u64, row: &Row, entry: &[u8]) -> bool {
        let salt = self.log.segment(segment).expect("a span's segment is kept").salt;
        let mut body = &entry[ENTRY_HEADER_BYTES..];
        EntryHeader::decode(entry, salt, row.position).is_some_and(|header| {
            header.kind == Kind::Batch
                && header.partition == self.id.key
                && header.matches_body(body)
        }) && Batch::take(&mut body).is_ok_and(|batch| {
            (batch.base_offset(), batch.next_offset()) == (row.base_offset, row.end_offset)
        })
    }

    /// Follows the index, so a partition that is sparse in its lane skips the pages between.
    fn read_ahead(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Stop> {
        for _ in 0..READ_AHEAD_PAGES {
            let Some((segment, row)) = cursor.current()? else { break };
            self.want_missing(segment, &row);
            let page_end = row.extent().end.next_multiple_of(PAGE_BYTES);
            cursor.skip_while(|row| row.extent().end <= page_end)?;
        }
        Ok(())
    }
}
