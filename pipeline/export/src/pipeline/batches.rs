//! One table's batches, on their way to the threads that parse them and back in their order.

use std::collections::VecDeque;
use std::sync::Arc;

use crossbeam_channel::Receiver;

use super::batch::Batch;
use super::row_maker::{Record, RowMaker};
use crate::resources::Resources;

/// The records of all batches that are under way. With two threads and some dozens of partitions,
/// each partition still fills a page in each batch.
const BYTES_IN_FLIGHT: usize = 8 << 20;
/// Beyond one for each thread, so that none is idle while the committer takes a batch.
const SPARE_BATCHES: usize = 2;

pub(super) struct Batches {
    resources: Arc<Resources>,
    batch_bytes: usize,
    filling: Option<Batch>,
    parsing: VecDeque<Receiver<Batch>>,
    idle: Vec<Batch>,
}

fn batch_bytes_of(resources: &Resources) -> usize {
    resources.share_of(BYTES_IN_FLIGHT) / (resources.threads() + SPARE_BATCHES)
}

impl Batches {
    pub(super) fn new(resources: &Arc<Resources>) -> Self {
        Self {
            resources: Arc::clone(resources),
            batch_bytes: batch_bytes_of(resources),
            filling: None,
            parsing: VecDeque::new(),
            idle: Vec::new(),
        }
    }

    /// Not with one thread, nor a record that is larger than a batch.
    #[inline]
    pub(super) fn can_take(&self, Record { value, envelope, .. }: &Record<'_>) -> bool {
        self.resources.threads() > 1
            && value.len() + envelope.key.map_or(0, <[u8]>::len) + envelope.encoded_headers().len()
                <= self.batch_bytes
    }

    /// Returns whether so many batches are under way that the oldest must be taken.
    #[inline]
    pub(super) fn push(
        &mut self,
        record: &Record<'_>,
        new_rows: impl FnOnce() -> RowMaker,
    ) -> bool {
        let batch = self
            .filling
            .get_or_insert_with(|| self.idle.pop().unwrap_or_else(|| Batch::new(new_rows())));
        batch.records.push(record);
        if batch.records.memory_bytes() >= self.batch_bytes {
            self.send();
        }
        self.parsing.len() >= self.resources.threads() + SPARE_BATCHES
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.filling.is_none() && self.parsing.is_empty()
    }

    /// The batch that is being filled.
    pub(super) fn send(&mut self) {
        let Some(mut batch) = self.filling.take() else { return };
        // More tables may have come.
        let batch_bytes = std::mem::replace(&mut self.batch_bytes, batch_bytes_of(&self.resources));
        self.parsing.push_back(self.resources.spawn(move || {
            batch.parse(batch_bytes);
            batch
        }));
    }

    /// Waits until it is parsed.
    pub(super) fn take_oldest(&mut self) -> Option<Batch> {
        Some(self.parsing.pop_front()?.recv().expect("a panic ends the process"))
    }

    pub(super) fn recycle(&mut self, mut batch: Batch) {
        batch.clear(self.batch_bytes);
        self.idle.push(batch);
    }
}
