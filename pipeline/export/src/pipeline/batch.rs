//! A run of records that one thread parses, copied out of the source's buffers.

use linerate_wire::Envelope;

use super::row_maker::{Record, RowMaker};
use crate::destination::Origin;
use crate::format::W3cHeader;
use crate::rejection::Rejection;

/// Rows may take this many times a batch's size, which only many wide columns reach. The committer
/// parses whatever is left then.
const GROWTH_MAX: usize = 8;
/// A batch with more does not keep them for its next use.
const KEPT_PARTITIONS_MAX: usize = 256;

/// Its value, key and headers follow each other in `Batch::bytes`.
struct Entry {
    origin: Origin,
    start: u32,
    value_bytes: u32,
    key_bytes: Option<u32>,
    header_bytes: u32,
    timestamp: Option<i64>,
    is_tombstone: bool,
    /// An index into `Batch::contexts`.
    context: u32,
}

#[derive(Default)]
pub(super) struct Records {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    /// Each heading, with the time by which its records were written.
    contexts: Vec<(W3cHeader, Option<i64>)>,
    /// A shipped record's headers are as long as a short line, and few tables read them.
    keeps_headers: bool,
}

impl Records {
    #[inline]
    pub(super) fn push(
        &mut self,
        &Record { origin, value, envelope, heading, written_by }: &Record<'_>,
    ) {
        if self.contexts.last().is_none_or(|(last, time)| last != heading || *time != written_by) {
            self.contexts.push((heading.clone(), written_by));
        }
        let headers = if self.keeps_headers { envelope.encoded_headers() } else { &[] };
        self.entries.push(Entry {
            origin,
            start: self.bytes.len() as u32,
            value_bytes: value.len() as u32,
            key_bytes: envelope.key.map(|key| key.len() as u32),
            header_bytes: headers.len() as u32,
            timestamp: envelope.timestamp,
            is_tombstone: envelope.is_tombstone,
            context: self.contexts.len() as u32 - 1,
        });
        self.bytes.extend_from_slice(value);
        envelope.key.inspect(|key| self.bytes.extend_from_slice(key));
        self.bytes.extend_from_slice(headers);
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// A heading counts for far more than it usually takes, which spares measuring it.
    #[inline]
    pub(super) fn memory_bytes(&self) -> usize {
        self.bytes.len() + self.entries.len() * size_of::<Entry>() + (self.contexts.len() << 10)
    }

    #[inline]
    pub(super) fn with<T>(&self, number: usize, take: impl FnOnce(&Record<'_>) -> T) -> T {
        let entry = &self.entries[number];
        let (value, rest) = self.bytes[entry.start as usize..].split_at(entry.value_bytes as usize);
        let (key, rest) = rest.split_at(entry.key_bytes.unwrap_or(0) as usize);
        let mut envelope = Envelope::with_encoded_headers(&rest[..entry.header_bytes as usize]);
        envelope.key = entry.key_bytes.map(|_| key);
        envelope.timestamp = entry.timestamp;
        envelope.is_tombstone = entry.is_tombstone;
        let (heading, written_by) = &self.contexts[entry.context as usize];
        take(&Record {
            origin: entry.origin,
            value,
            envelope: &envelope,
            heading,
            written_by: *written_by,
        })
    }
}

pub(super) struct Batch {
    pub(super) records: Records,
    pub(super) rows: RowMaker,
    /// How many of the records are among the rows or the rejections.
    pub(super) parsed: usize,
    /// By the numbers of their records.
    pub(super) rejections: Vec<(usize, Rejection)>,
}

impl Batch {
    pub(super) fn new(rows: RowMaker) -> Self {
        let keeps_headers = rows.reader.definition.reads_headers();
        let records = Records { keeps_headers, ..Records::default() };
        Self { records, rows, parsed: 0, rejections: Vec::new() }
    }

    pub(super) fn parse(&mut self, batch_bytes: usize) {
        while self.parsed < self.records.len()
            && !self.rows.buffer.is_full(GROWTH_MAX * batch_bytes)
        {
            if let Err(rejection) = self.records.with(self.parsed, |record| self.rows.add(record)) {
                self.rejections.push((self.parsed, rejection));
            }
            self.parsed += 1;
        }
        self.rows.buffer.finish_large_pages();
    }

    /// Once its rows have been taken. It keeps a usual amount of memory for its next use.
    pub(super) fn clear(&mut self, batch_bytes: usize) {
        let Records { bytes, entries, contexts, .. } = &mut self.records;
        bytes.clear();
        entries.clear();
        contexts.clear();
        self.rejections.clear();
        self.parsed = 0;
        let buffer = &mut self.rows.buffer;
        if buffer.is_full(GROWTH_MAX / 2 * batch_bytes)
            || buffer.partition_beyond(KEPT_PARTITIONS_MAX).is_some()
        {
            buffer.forget_partitions();
        }
    }
}
