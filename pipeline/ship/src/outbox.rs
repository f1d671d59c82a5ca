//! One round's records, in batches for their partitions.

use std::collections::{BTreeMap, VecDeque};
use std::time::UNIX_EPOCH;

use linerate_logfiles::origin::ORIGIN_HEADER;
use linerate_wire::{Batch, BatchBuilder, Compression, Envelope};

/// What a record's lengths and other numbers take, at most.
const RECORD_OVERHEAD_BYTES: usize = 48;
/// About the batches of one round.
const SPARE_BUFFERS_MAX: usize = 6;

pub(crate) struct Outgoing {
    bytes: Vec<u8>,
    pub(crate) records: u64,
    pub(crate) payload_bytes: u64,
}

#[derive(Default)]
struct Queue {
    finished: VecDeque<Outgoing>,
    open: BatchBuilder,
    open_records: u64,
    open_payload_bytes: u64,
}

impl Queue {
    fn finish(&mut self, spare_buffers: &mut Vec<Vec<u8>>) {
        if self.open_records > 0 {
            let mut bytes = spare_buffers.pop().unwrap_or_default();
            self.open.finish(None).clone_into(&mut bytes);
            self.finished.push_back(Outgoing {
                bytes,
                records: std::mem::take(&mut self.open_records),
                payload_bytes: std::mem::take(&mut self.open_payload_bytes),
            });
        }
    }
}

/// A round reads only so much, which bounds it.
pub(crate) struct Outbox {
    /// By partition.
    queues: BTreeMap<usize, Queue>,
    compression: Compression,
    /// Before compression. It shrinks if a broker refuses a batch as too large.
    batch_bytes: usize,
    timestamp_ms: i64,
    /// Kept for the next round. Freed memory goes back to the kernel, and getting it again costs
    /// more than filling it.
    spare_buffers: Vec<Vec<u8>>,
    spare_builder: Option<BatchBuilder>,
}

impl Outbox {
    pub(crate) fn new(compression: Compression, batch_bytes: usize) -> Self {
        Self {
            queues: BTreeMap::new(),
            compression,
            batch_bytes,
            timestamp_ms: 0,
            spare_buffers: Vec::new(),
            spare_builder: None,
        }
    }

    pub(crate) fn begin_round(&mut self) {
        self.timestamp_ms = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
    }

    #[inline]
    pub(crate) fn push(
        &mut self,
        partition: usize,
        key: Option<&[u8]>,
        value: &[u8],
        headers: &[(&[u8], &[u8])],
    ) {
        let queue = self.queues.entry(partition).or_insert_with(|| Queue {
            open: self.spare_builder.take().unwrap_or_else(|| BatchBuilder::new(self.compression)),
            ..Queue::default()
        });
        let header_bytes: usize = headers.iter().map(|(name, text)| name.len() + text.len()).sum();
        let bytes = key.map_or(0, <[u8]>::len) + value.len() + header_bytes + RECORD_OVERHEAD_BYTES;
        if queue.open.records_bytes() + bytes > self.batch_bytes {
            queue.finish(&mut self.spare_buffers);
        }
        queue.open.push_with_headers(key, value, headers, self.timestamp_ms);
        queue.open_records += 1;
        queue.open_payload_bytes += value.len() as u64;
    }

    pub(crate) fn finish_batches(&mut self) {
        self.queues.values_mut().for_each(|queue| queue.finish(&mut self.spare_buffers));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.queues.is_empty()
    }

    /// Each partition's next batch.
    pub(crate) fn firsts(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let all = self.queues.iter();
        all.filter_map(|(partition, queue)| Some((*partition, &queue.finished.front()?.bytes[..])))
    }

    /// Takes the partition's next batch out, and returns its counts.
    pub(crate) fn acknowledge(&mut self, partition: usize) -> Option<Outgoing> {
        let mut batch = self.pop(partition)?;
        if self.spare_buffers.len() < SPARE_BUFFERS_MAX {
            self.spare_buffers.push(std::mem::take(&mut batch.bytes));
        }
        Some(batch)
    }

    fn pop(&mut self, partition: usize) -> Option<Outgoing> {
        let queue = self.queues.get_mut(&partition)?;
        let first = queue.finished.pop_front();
        if queue.finished.is_empty() {
            self.spare_builder = self.queues.remove(&partition).map(|queue| queue.open);
        }
        first
    }

    /// For a topic that has been made again with fewer partitions.
    pub(crate) fn fold_into(&mut self, partition_count: usize) {
        for (partition, queue) in self.queues.split_off(&partition_count) {
            self.append(partition % partition_count, queue);
        }
    }

    fn append(&mut self, partition: usize, later: Queue) {
        let open = BatchBuilder::new(self.compression);
        let queue = self.queues.entry(partition).or_insert(Queue { open, ..Queue::default() });
        queue.finished.extend(later.finished);
    }

    /// Puts the partition's next batch back as smaller ones. If it has only one record, that is
    /// dropped, and its origin returned.
    pub(crate) fn split(&mut self, partition: usize) -> Option<String> {
        let refused = self.pop(partition)?;
        let batch = Batch::take(&mut &refused.bytes[..]).expect("it was built here");
        let later = self.queues.remove(&partition);
        let mut origin = None;
        if refused.records > 1 {
            self.batch_bytes = self.batch_bytes.min(refused.payload_bytes as usize / 2);
        }
        let walk = batch.read_records(|records| {
            while let Some((envelope, record)) =
                Envelope::of_next(records, &batch).zip(records.next())
            {
                if refused.records == 1 {
                    let header = envelope.header(ORIGIN_HEADER).unwrap_or_default();
                    origin = Some(String::from_utf8_lossy(header).into_owned());
                    continue;
                }
                let headers =
                    envelope.headers().map(|(name, text)| (name, text.unwrap_or_default()));
                self.push(partition, envelope.key, record.value, &Vec::from_iter(headers));
            }
        });
        walk.expect("it was built here");
        self.finish_batches();
        if let Some(later) = later {
            self.append(partition, later);
        }
        origin
    }
}
