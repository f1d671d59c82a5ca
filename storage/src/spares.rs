//! One shard's stock of segment files, and its account of the retention budget.

use crate::disk::Action;
use crate::file_name::FileName;
use crate::layout::Layout;
use crate::outbox::{Outbox, Purpose};

const RETRY_MS: u64 = 1000;

#[derive(Debug, Clone, Copy)]
pub(crate) struct SegmentFile {
    pub(crate) number: u64,
    pub(crate) bytes: u32,
    /// Whether its entry in the folder has been synced.
    pub(crate) is_listed: bool,
}

impl SegmentFile {
    /// Stands in for one that has been lost.
    pub(crate) const MISSING: Self = Self { number: u64::MAX, bytes: 0, is_listed: true };

    pub(crate) fn is_missing(&self) -> bool {
        self.number == Self::MISSING.number
    }

    pub(crate) fn name(&self) -> FileName {
        FileName::Segment(self.number)
    }
}

pub(crate) struct Spares {
    layout: Layout,
    ready: Vec<SegmentFile>,
    ready_max: usize,
    /// Files being allocated, retired or removed. Each ends as a spare or as room for one.
    in_transition: usize,
    used_bytes: u64,
    /// The part of `used_bytes` that is being retired or removed.
    leaving_bytes: u64,
    /// Each shard uses every nth file number, so shards need not coordinate.
    next_number: u64,
    /// While set, appends that need a segment are refused. Allocation is tried again then.
    retry_ms: Option<u64>,
}

impl Spares {
    pub(crate) fn new(layout: Layout, lanes: usize, used_bytes: u64, next_number: u64) -> Self {
        Self {
            layout,
            ready: Vec::new(),
            ready_max: lanes,
            in_transition: 0,
            used_bytes,
            leaving_bytes: 0,
            next_number,
            retry_ms: None,
        }
    }

    pub(crate) fn take(&mut self) -> Option<SegmentFile> {
        self.ready.pop()
    }

    pub(crate) fn is_failing(&self) -> bool {
        self.retry_ms.is_some()
    }

    pub(crate) fn fail_for_now(&mut self, now_ms: u64) {
        self.retry_ms = Some(now_ms + RETRY_MS);
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.in_transition == 0
    }

    /// Allocates towards `wanted` spares. Returns whether a segment has to be retired.
    pub(crate) fn replenish<W>(
        &mut self,
        wanted: usize,
        now_ms: u64,
        outbox: &mut Outbox<W>,
    ) -> bool {
        let budget = self.layout.budget_bytes.unwrap_or(u64::MAX);
        let length = u64::from(self.layout.segment_bytes);
        while self.ready.len() + self.in_transition < wanted {
            if self.used_bytes + length > budget {
                return true;
            }
            if self.retry_ms.is_some_and(|retry_ms| now_ms < retry_ms) {
                break;
            }
            let file = self.next_number;
            self.next_number += self.layout.shards as u64;
            self.used_bytes += length;
            self.in_transition += 1;
            outbox.request(
                Purpose::Allocate { file },
                FileName::Segment(file),
                Action::Allocate { length },
            );
        }
        self.used_bytes - self.leaving_bytes > budget
    }

    pub(crate) fn allocated<W>(
        &mut self,
        number: u64,
        succeeded: bool,
        now_ms: u64,
        outbox: &mut Outbox<W>,
    ) {
        let file = SegmentFile { number, bytes: self.layout.segment_bytes, is_listed: false };
        if succeeded {
            self.in_transition -= 1;
            self.retry_ms = None;
            self.ready.push(file);
        } else {
            self.fail_for_now(now_ms);
            self.leaving_bytes += u64::from(file.bytes);
            Self::remove(file, outbox);
        }
    }

    /// `file` has expired, and comes to [`Self::release`] once the checkpoints say so.
    pub(crate) fn expect(&mut self, file: SegmentFile) {
        self.in_transition += 1;
        self.leaving_bytes += u64::from(file.bytes);
    }

    /// `file` will not come after all: its lane has failed.
    pub(crate) fn write_off(&mut self, file: SegmentFile) {
        self.in_transition -= 1;
        self.leaving_bytes -= u64::from(file.bytes);
    }

    pub(crate) fn release<W>(&mut self, file: SegmentFile, outbox: &mut Outbox<W>) {
        let staying_bytes = self.used_bytes - self.leaving_bytes + u64::from(file.bytes);
        let fits = self.layout.budget_bytes.is_none_or(|budget| staying_bytes <= budget);
        if file.is_missing() {
            self.write_off(file);
        } else if fits
            && file.bytes == self.layout.segment_bytes
            && self.ready.len() < self.ready_max
        {
            self.write_off(file);
            self.retry_ms = None;
            self.ready.push(file);
        } else {
            Self::remove(file, outbox);
        }
    }

    fn remove<W>(file: SegmentFile, outbox: &mut Outbox<W>) {
        outbox.request(Purpose::Remove { bytes: file.bytes }, file.name(), Action::Remove);
    }

    pub(crate) fn removed(&mut self, bytes: u32, is_gone: bool) {
        self.in_transition -= 1;
        self.leaving_bytes -= u64::from(bytes);
        if is_gone {
            self.used_bytes -= u64::from(bytes);
        }
    }
}
