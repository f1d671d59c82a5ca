//! Turns a lane's stream of bytes into aligned writes, and tells how far they have completed.
//!
//! A write is padded to a block boundary and the next starts after it. That wastes up to a block
//! per write, and in return no write can tear bytes that were acknowledged before it.

use std::collections::VecDeque;
use std::ops::Range;

use linerate_ring::{PAGE_BYTES, Slice};

use crate::cache::{Cache, PageKey};
use crate::disk::{Action, BLOCK_BYTES};
use crate::file_name::FileName;
use crate::format::{TRAILER_BYTES, Trailer};
use crate::ids::LanePosition;
use crate::outbox::{LaneStep, Outbox, Purpose};

const WRITES_IN_FLIGHT_MAX: usize = 16;
/// With this much waiting for the disk, the lane pushes back.
const UNWRITTEN_BYTES_MAX: usize = 32 << 20;

/// What a write's trailer needs to know of the lane.
#[derive(Clone, Copy)]
pub(crate) struct Progress {
    pub(crate) salt: u64,
    pub(crate) epoch: u32,
    pub(crate) durable: LanePosition,
}

struct Write {
    file: FileName,
    position: u64,
    /// What is still to be written. Holding it keeps the page in the cache.
    data: Slice,
    /// Where the write ends. It also identifies the write.
    end: LanePosition,
    /// The end of the last entry that is whole with this write and those before it.
    completes: LanePosition,
    is_in_flight: bool,
}

pub(crate) struct Appender {
    lane: u32,
    file: FileName,
    /// Where the next byte goes.
    tail: LanePosition,
    /// Bytes before the tail that are in no write yet. They all lie in the tail's page.
    gathered: usize,
    /// From the end of the previous entry to the end of the newest, which may not all be put yet.
    entry: Range<LanePosition>,
    /// The end of the last entry that has been written with all before it. Recovery judges by
    /// this, so it is never inside an entry or in padding.
    written: LanePosition,
    writes: VecDeque<Write>,
    in_flight: usize,
    unwritten_bytes: usize,
}

impl Appender {
    pub(crate) fn new(lane: u32, file: FileName, written: LanePosition) -> Self {
        Self {
            lane,
            file,
            tail: written.next_block(),
            gathered: 0,
            entry: written..written,
            written,
            writes: VecDeque::new(),
            in_flight: 0,
            unwritten_bytes: 0,
        }
    }

    pub(crate) fn tail(&self) -> LanePosition {
        self.tail
    }

    pub(crate) fn appended(&self) -> LanePosition {
        self.entry.end
    }

    pub(crate) fn written(&self) -> LanePosition {
        self.written
    }

    pub(crate) fn unwritten_bytes(&self) -> usize {
        self.unwritten_bytes
    }

    pub(crate) fn is_behind(&self) -> bool {
        self.unwritten_bytes >= UNWRITTEN_BYTES_MAX
    }

    /// Whether `bytes` more can be put now.
    pub(crate) fn reserve(&self, bytes: usize, cache: &mut Cache) -> bool {
        let in_page = self.tail.position as usize % PAGE_BYTES;
        let pages = (in_page + bytes).div_ceil(PAGE_BYTES) - usize::from(in_page > 0);
        !self.is_behind() && cache.reserve(pages)
    }

    pub(crate) fn begin_segment(&mut self, file: FileName) {
        assert_eq!(self.tail.position, 0, "the previous segment has ended");
        self.file = file;
    }

    /// Marks the next `bytes` as one entry, which counts as written only once all of it is.
    pub(crate) fn begin_entry(&mut self, bytes: usize) {
        let end = LanePosition { position: self.tail.position + bytes as u32, ..self.tail };
        self.entry = self.entry.end..end;
    }

    pub(crate) fn put(&mut self, mut bytes: &[u8], cache: &mut Cache) {
        while !bytes.is_empty() {
            let key = PageKey::holding(self.lane, self.tail.segment, self.tail.position as usize);
            let cached = cache.tail(key);
            let count = cached.page.append(bytes);
            bytes = &bytes[count..];
            self.tail.position += count as u32;
            self.gathered += count;
            self.unwritten_bytes += count;
            if cached.page.len() == PAGE_BYTES {
                cached.is_tail = false;
                self.queue_gathered(key, cache);
            }
        }
    }

    /// Pads what has gathered to a block boundary and makes it a write.
    pub(crate) fn cut(&mut self, progress: Progress, cache: &mut Cache) {
        let written = if self.writes.is_empty() { self.entry.end.position } else { 0 };
        self.pad(written, progress, cache);
    }

    fn pad(
        &mut self,
        written: u32,
        Progress { salt, epoch, durable }: Progress,
        cache: &mut Cache,
    ) {
        let LanePosition { segment, position } = self.tail;
        let padding = (self.tail.next_block().position - position) as usize;
        let zeros = padding.checked_sub(TRAILER_BYTES);
        self.put(&[0; BLOCK_BYTES][..zeros.unwrap_or(padding)], cache);
        if zeros.is_some() {
            let trailer = Trailer { epoch, segment, written, durable };
            self.put(&trailer.encode(salt, self.tail.position), cache);
        }
        if self.gathered > 0 {
            self.queue_gathered(PageKey::holding(self.lane, segment, position as usize), cache);
        }
    }

    /// Ends the segment. It must follow a `put`, so that there is a write to complete the segment.
    pub(crate) fn end_segment(&mut self, progress: Progress, cache: &mut Cache) {
        // A frontier is never at the end of an index, but at the start of the next segment.
        self.pad(0, progress, cache);
        let last_byte = self.tail.position as usize - 1;
        cache.tail(PageKey::holding(self.lane, self.tail.segment, last_byte)).is_tail = false;
        self.tail = LanePosition::start_of(self.tail.segment + 1);
        self.writes.back_mut().expect("a write has just been queued").completes = self.tail;
        self.entry = self.tail..self.tail;
    }

    fn queue_gathered(&mut self, key: PageKey, cache: &mut Cache) {
        let page = &cache.tail(key).page;
        let length = std::mem::take(&mut self.gathered);
        self.writes.push_back(Write {
            file: self.file,
            position: u64::from(self.tail.position) - length as u64,
            data: page.slice(page.len() - length..page.len()),
            end: self.tail,
            completes: if self.tail >= self.entry.end { self.entry.end } else { self.entry.start },
            is_in_flight: false,
        });
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.writes.is_empty()
    }

    pub(crate) fn start_writes<W>(&mut self, outbox: &mut Outbox<W>) {
        let waiting =
            self.writes.iter_mut().filter(|write| !write.is_in_flight && !write.data.is_empty());
        for write in waiting.take(WRITES_IN_FLIGHT_MAX - self.in_flight) {
            write.is_in_flight = true;
            self.in_flight += 1;
            let purpose = Purpose::Lane(self.lane, LaneStep::Write { end: write.end });
            outbox.request(
                purpose,
                write.file,
                Action::Write { position: write.position, data: write.data.clone() },
            );
        }
    }

    /// Lets go of the pages that were waiting to be written.
    pub(crate) fn abandon(&mut self) {
        self.writes.clear();
        self.unwritten_bytes = 0;
    }

    /// After a short write, the rest goes out with the next `start_writes`.
    pub(crate) fn wrote(&mut self, end: LanePosition, bytes: usize) {
        let write = self.writes.iter_mut().find(|write| write.end == end).expect("it is in flight");
        write.is_in_flight = false;
        write.position += bytes as u64;
        write.data.advance(bytes);
        self.in_flight -= 1;
        self.unwritten_bytes -= bytes;
        while let Some(write) = self.writes.front().filter(|write| write.data.is_empty()) {
            self.written = write.completes;
            self.writes.pop_front();
        }
    }
}
