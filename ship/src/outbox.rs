//! One round's records, in batches for their partitions.

use std::collections::{BTreeMap, VecDeque};
use std::time::UNIX_EPOCH;

use linerate_wire::{Batch, BatchBuilder, Compression, Envelope};

/// Beside its value: a record's lengths and its origin.
const RECORD_OVERHEAD_BYTES: usize = 32;

/// A category's number, and a partition of its topic.
pub(crate) type Destination = (usize, i32);

pub(crate) struct Outgoing {
    pub(crate) bytes: Vec<u8>,
    pub(crate) records: u64,
    pub(crate) payload_bytes: u64,
}

#[derive(Default)]
struct Queue {
    finished: VecDeque<Outgoing>,
    open: BatchBuilder,
    /// The open batch's records, and their payload.
    counts: [u64; 2],
}

impl Queue {
    fn finish(&mut self) {
        if let [records @ (1..), payload_bytes] = std::mem::take(&mut self.counts) {
            self.finished.push_back(Outgoing {
                bytes: self.open.finish(None).to_vec(),
                records,
                payload_bytes,
            });
        }
    }
}

/// A round reads only so much, which bounds it.
pub(crate) struct Outbox {
    queues: BTreeMap<Destination, Queue>,
    compression: Compression,
    /// Before compression. It shrinks if a broker refuses a batch as too large.
    batch_bytes: usize,
    timestamp_ms: i64,
}

impl Outbox {
    pub(crate) fn new(compression: Compression, batch_bytes: usize) -> Self {
        Self { queues: BTreeMap::new(), compression, batch_bytes, timestamp_ms: 0 }
    }

    pub(crate) fn begin_round(&mut self) {
        self.timestamp_ms = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
    }

    #[inline]
    pub(crate) fn push(&mut self, to: Destination, value: &[u8], origin: &[u8]) {
        let queue = self.queues.entry(to).or_insert_with(|| Queue {
            open: BatchBuilder::new(self.compression),
            ..Queue::default()
        });
        if queue.open.records_bytes() + value.len() + origin.len() + RECORD_OVERHEAD_BYTES
            > self.batch_bytes
        {
            queue.finish();
        }
        queue.open.push_with_origin(value, origin, self.timestamp_ms);
        queue.counts = [queue.counts[0] + 1, queue.counts[1] + value.len() as u64];
    }

    pub(crate) fn finish_batches(&mut self) {
        self.queues.values_mut().for_each(Queue::finish);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.queues.is_empty()
    }

    /// Each partition's next batch.
    pub(crate) fn firsts(&self) -> impl Iterator<Item = (Destination, &Outgoing)> {
        self.queues.iter().filter_map(|(to, queue)| Some((*to, queue.finished.front()?)))
    }

    pub(crate) fn pop(&mut self, to: Destination) -> Option<Outgoing> {
        let queue = self.queues.get_mut(&to)?;
        let first = queue.finished.pop_front();
        if queue.finished.is_empty() {
            self.queues.remove(&to);
        }
        first
    }

    /// Puts the partition's next batch back as smaller ones. If it has only one record, that is
    /// dropped, and its origin returned.
    pub(crate) fn split(&mut self, to: Destination) -> Option<String> {
        let (refused, mut origin) = (self.pop(to)?, None);
        let (batch, later) = (
            Batch::take(&mut &refused.bytes[..]).expect("it was built here"),
            self.queues.remove(&to),
        );
        if refused.records > 1 {
            self.batch_bytes = self.batch_bytes.min(refused.payload_bytes as usize / 2);
        }
        let walk = batch.read_records(|records| {
            while let Some((from, record)) = Envelope::of_next(records, &batch)
                .and_then(|envelope| envelope.origin())
                .zip(records.next())
            {
                match refused.records {
                    1 => origin = Some(String::from_utf8_lossy(from).into_owned()),
                    _ => self.push(to, record.value, from),
                }
            }
        });
        walk.expect("it was built here");
        self.finish_batches();
        later
            .into_iter()
            .for_each(|later| self.queues.entry(to).or_default().finished.extend(later.finished));
        origin
    }
}
