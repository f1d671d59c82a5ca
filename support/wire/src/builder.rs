use std::ops::Range;

use crate::batch::*;
use crate::compression::{Compression, Compressor};
use crate::record::NULL;
use crate::stamp::{HEADER_BYTES as STAMP_BYTES, Stamp};
use crate::varint::{ONE_BYTE_END, TWO_BYTES_END, put_signed, signed_bytes, two_bytes};

/// For values of these sizes, the value's length and the record's both take two bytes.
const USUAL_VALUE_BYTES: Range<usize> = ONE_BYTE_END..TWO_BYTES_END - 2 * STAMP_BYTES;
const NOT_IDEMPOTENT: Sequenced = Sequenced { producer_id: -1, epoch: -1, first_sequence: -1 };

/// Builds batches of stamped records, in a buffer that it reuses.
#[derive(Default)]
pub struct BatchBuilder {
    compression: Compression,
    compressor: Compressor,
    is_transactional: bool,
    compressed: Vec<u8>,
    /// It stays at its largest size, so writing a record needs only one bounds check.
    bytes: Vec<u8>,
    length: usize,
    count: i32,
    base_timestamp: i64,
    max_timestamp: i64,
}

impl BatchBuilder {
    pub const HEADER_BYTES: usize = HEADER_BYTES;

    pub fn new(compression: Compression) -> Self {
        Self { compression, ..Self::default() }
    }

    /// In place of the codec's default level. It must be one of [`Compression::levels`].
    pub fn at_level(self, level: Option<i32>) -> Self {
        Self { compressor: Compressor::at_level(level), ..self }
    }

    /// Marks every batch as part of a transaction.
    pub fn transactional(self, is_transactional: bool) -> Self {
        Self { is_transactional, ..self }
    }

    /// The size of the open batch's records, before compression.
    pub fn records_bytes(&self) -> usize {
        if self.count == 0 { 0 } else { self.length - HEADER_BYTES }
    }

    /// The most that a record adds to a batch, for deltas below 2^20. `value_bytes` includes its
    /// key, which is shorter than 64 bytes.
    #[inline]
    pub fn record_bytes_max(value_bytes: usize) -> usize {
        let others = 1 + 3 + 3 + 1 + STAMP_BYTES;
        if USUAL_VALUE_BYTES.contains(&value_bytes) {
            return 2 + 2 + value_bytes + others;
        }
        let body = signed_bytes(value_bytes as i64) + value_bytes + others;
        signed_bytes(body as i64) + body
    }

    /// Adds a record whose Kafka timestamp is its scheduled time.
    #[inline(always)]
    pub fn push(&mut self, key: Option<&[u8]>, value: &[u8], stamp: Stamp) {
        let timestamp = (stamp.scheduled_us / 1000) as i64;
        if self.count == 0 {
            self.length = HEADER_BYTES;
            self.base_timestamp = timestamp;
            self.max_timestamp = timestamp;
        }
        self.max_timestamp = self.max_timestamp.max(timestamp);
        let time_delta = timestamp - self.base_timestamp;
        let offset_delta = i64::from(self.count);
        let (key_length, key) = key.map_or((-1, &[][..]), |key| (key.len() as i64, key));
        let value_bytes = value.len() as i64;
        let varints = signed_bytes(time_delta)
            + signed_bytes(offset_delta)
            + signed_bytes(key_length)
            + signed_bytes(value_bytes);
        let body_bytes = 1 + varints + key.len() + value.len() + STAMP_BYTES;
        let start = self.length;
        self.length += signed_bytes(body_bytes as i64) + body_bytes;
        if self.bytes.len() < self.length {
            self.bytes.resize(self.length, 0);
        }
        let (head, rest) = self.bytes[start..self.length]
            .split_at_mut(self.length - start - value.len() - STAMP_BYTES);
        let mut head = head.iter_mut();
        let mut put = |byte| *head.next().expect("the sizes were added up above") = byte;
        put_signed(body_bytes as i64, &mut put);
        put(0);
        put_signed(time_delta, &mut put);
        put_signed(offset_delta, &mut put);
        put_signed(key_length, &mut put);
        key.iter().copied().for_each(&mut put);
        put_signed(value_bytes, &mut put);
        put_value_and_stamp(rest, value, stamp);
        self.count += 1;
    }

    /// Adds a record without a stamp. The records of such a batch all have the timestamp of the first.
    #[inline]
    pub fn push_with_headers(
        &mut self,
        key: Option<&[u8]>,
        value: &[u8],
        headers: &[(&[u8], &[u8])],
        timestamp_ms: i64,
    ) {
        if self.count == 0 {
            self.length = HEADER_BYTES;
            self.base_timestamp = timestamp_ms;
            self.max_timestamp = timestamp_ms;
        }
        let offset_delta = i64::from(self.count);
        let with_length = |bytes: &[u8]| signed_bytes(bytes.len() as i64) + bytes.len();
        let header_bytes: usize =
            headers.iter().map(|(name, text)| with_length(name) + with_length(text)).sum();
        // The attributes and the time delta are one byte each.
        let body_bytes = 2
            + signed_bytes(offset_delta)
            + key.map_or(1, with_length)
            + with_length(value)
            + signed_bytes(headers.len() as i64)
            + header_bytes;
        let out = &mut self.bytes;
        out.resize(self.length, 0);
        let mut put = |number: i64, bytes: &[u8]| {
            put_signed(number, &mut |byte| out.push(byte));
            out.extend_from_slice(bytes);
        };
        put(body_bytes as i64, &[0, 0]);
        put(offset_delta, &[]);
        put(key.map_or(-1, |key| key.len() as i64), key.unwrap_or_default());
        put(value.len() as i64, value);
        put(headers.len() as i64, &[]);
        for (name, text) in headers {
            put(name.len() as i64, name);
            put(text.len() as i64, text);
        }
        self.length = self.bytes.len();
        self.count += 1;
    }

    /// As a `push` without a key for each value and its scheduled time, but quicker. Their sequence
    /// numbers count up from that of `stamp`.
    #[inline]
    pub fn push_all<'v>(
        &mut self,
        mut stamp: Stamp,
        mut records: impl Iterator<Item = (&'v [u8], u64)>,
    ) {
        let mut next = records.next();
        while let Some((value, scheduled_us)) = next {
            self.push(None, value, Stamp { scheduled_us, ..stamp });
            let count = self.count;
            next = self.push_usual(stamp, &mut records);
            stamp.sequence += 1 + (self.count - count) as u64;
        }
    }

    /// The fast path of `push_all`. It appends records after the one with `stamp` while their
    /// varints have the usual widths and the buffer has room. Returns the first record that it
    /// could not take.
    // Not inlined, so that the loop keeps its state in registers.
    #[inline(never)]
    fn push_usual<'v>(
        &mut self,
        mut stamp: Stamp,
        records: &mut impl Iterator<Item = (&'v [u8], u64)>,
    ) -> Option<(&'v [u8], u64)> {
        let base = self.base_timestamp as u64;
        let mut time_delta_max = 0;
        let mut count = self.count as usize;
        let mut free = &mut self.bytes[self.length..];
        let unusual = loop {
            let Some((value, scheduled_us)) = records.next() else { break None };
            let time_delta = (scheduled_us / 1000).wrapping_sub(base);
            let (offset_bytes, offset) =
                if count < ONE_BYTE_END { (1, 2 * count as u64) } else { (2, two_bytes(count)) };
            let head_bytes = 7 + offset_bytes;
            let length = head_bytes + value.len() + STAMP_BYTES;
            if time_delta >= ONE_BYTE_END as u64
                || count >= TWO_BYTES_END
                || !USUAL_VALUE_BYTES.contains(&value.len())
                || length > free.len()
            {
                break Some((value, scheduled_us));
            }
            let record;
            (record, free) = free.split_at_mut(length);
            // The length, the attributes and both deltas; then the key's length and the value's.
            let start = two_bytes(length - 2) | (2 * time_delta) << 24 | offset << 32;
            let lengths = u64::from(NULL) | two_bytes(value.len()) << 8;
            record[..8].copy_from_slice(&start.to_le_bytes());
            record[head_bytes - 3..][..8].copy_from_slice(&lengths.to_le_bytes());
            stamp = Stamp { sequence: stamp.sequence + 1, scheduled_us, ..stamp };
            put_value_and_stamp(&mut record[head_bytes..], value, stamp);
            count += 1;
            time_delta_max = time_delta_max.max(time_delta);
        };
        let free_bytes = free.len();
        self.count = count as i32;
        self.length = self.bytes.len() - free_bytes;
        self.max_timestamp = self.max_timestamp.max((base + time_delta_max) as i64);
        unusual
    }

    /// Completes the batch. The next `push` starts another.
    pub fn finish(&mut self, sequenced: Option<Sequenced>) -> &[u8] {
        let count = std::mem::take(&mut self.count);
        assert!(count > 0, "a batch holds at least one record");
        if self.compression != Compression::None {
            self.compress();
        }
        self.seal(count, count - 1, sequenced)
    }

    /// An empty batch that covers `offsets`. As after compaction, it leads a reader past them.
    pub fn gap(offsets: Range<i64>) -> Vec<u8> {
        let mut bytes = offsets.start.to_be_bytes().to_vec();
        bytes.resize(HEADER_BYTES, 0);
        let mut builder = Self {
            bytes,
            length: HEADER_BYTES,
            base_timestamp: -1,
            max_timestamp: -1,
            ..Self::default()
        };
        builder.seal(0, i32::try_from(offsets.end - offsets.start - 1).unwrap_or(i32::MAX), None);
        builder.put(LEADER_EPOCH_AT, &[0; 4]);
        builder.bytes
    }

    fn seal(&mut self, count: i32, last_offset_delta: i32, sequenced: Option<Sequenced>) -> &[u8] {
        let length = (self.length - LEADER_EPOCH_AT) as i32;
        self.put(LENGTH_AT, &length.to_be_bytes());
        self.put(LEADER_EPOCH_AT, &(-1i32).to_be_bytes());
        self.put(MAGIC_AT, &[MAGIC]);
        let flags = if self.is_transactional { TRANSACTIONAL_BIT } else { 0 };
        self.put(ATTRIBUTES_AT, &(self.compression as i16 | flags).to_be_bytes());
        self.put(LAST_OFFSET_DELTA_AT, &last_offset_delta.to_be_bytes());
        self.put(BASE_TIMESTAMP_AT, &self.base_timestamp.to_be_bytes());
        self.put(MAX_TIMESTAMP_AT, &self.max_timestamp.to_be_bytes());
        let Sequenced { producer_id, epoch, first_sequence } = sequenced.unwrap_or(NOT_IDEMPOTENT);
        self.put(PRODUCER_ID_AT, &producer_id.to_be_bytes());
        self.put(PRODUCER_EPOCH_AT, &epoch.to_be_bytes());
        self.put(BASE_SEQUENCE_AT, &first_sequence.to_be_bytes());
        self.put(RECORD_COUNT_AT, &count.to_be_bytes());
        let crc = crc_fast::crc32_iscsi(&self.bytes[ATTRIBUTES_AT..self.length]);
        self.put(CRC_AT, &crc.to_be_bytes());
        &self.bytes[..self.length]
    }

    fn compress(&mut self) {
        self.compressed.clear();
        self.compressed.resize(HEADER_BYTES, 0);
        let records = &self.bytes[HEADER_BYTES..self.length];
        let compressed = self.compressor.compress(self.compression, records, &mut self.compressed);
        compressed.expect("a Vec takes any write");
        self.length = self.compressed.len();
        self.bytes.resize(self.bytes.len().max(self.length), 0);
        self.bytes[..self.length].copy_from_slice(&self.compressed);
    }

    fn put(&mut self, position: usize, field: &[u8]) {
        self.bytes[position..position + field.len()].copy_from_slice(field);
    }
}

#[inline(always)]
fn put_value_and_stamp(room: &mut [u8], value: &[u8], stamp: Stamp) {
    let (stored_value, header) = room.split_last_chunk_mut().expect("it has room for the stamp");
    stamp.encode(header);
    stored_value.copy_from_slice(value);
}
