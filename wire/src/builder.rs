use crate::batch::*;
use crate::compression::{Compression, Compressor};
use crate::record::{NULL, SHORT_HEAD_BYTES_MAX};
use crate::stamp::{HEADER_BYTES as STAMP_BYTES, Stamp};
use crate::varint::{SHORT_END, put_signed, short, signed_bytes};

const NOT_IDEMPOTENT: Sequenced = Sequenced { producer_id: -1, epoch: -1, first_sequence: -1 };

/// Builds batches of stamped records, in a buffer that it reuses.
#[derive(Default)]
pub struct BatchBuilder {
    compression: Compression,
    compressor: Compressor,
    compressed: Vec<u8>,
    /// Longer than `length` after the first batch, so a record is written with one check of its room.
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

    /// The most that a record adds to a batch, for deltas below 2^20. `value_bytes` includes its
    /// key, which is shorter than 64 bytes.
    #[inline]
    pub fn record_bytes_max(value_bytes: usize) -> usize {
        let body = 1 + 3 + 3 + 1 + signed_bytes(value_bytes as i64) + value_bytes + STAMP_BYTES;
        signed_bytes(body as i64) + body
    }

    /// Adds a record whose Kafka timestamp is its scheduled time.
    #[inline(always)]
    pub fn push(&mut self, key: Option<&[u8]>, value: &[u8], stamp: Stamp) {
        let timestamp = (stamp.scheduled_us / 1000) as i64;
        if self.count == 0 {
            self.length = HEADER_BYTES;
            (self.base_timestamp, self.max_timestamp) = (timestamp, timestamp);
        }
        self.max_timestamp = self.max_timestamp.max(timestamp);
        let (time_delta, offset_delta) = (timestamp - self.base_timestamp, i64::from(self.count));
        let longest = (value.len() + SHORT_HEAD_BYTES_MAX + STAMP_BYTES) as u64;
        let rest = match key {
            None if (time_delta | offset_delta) as u64 | longest < SHORT_END => {
                self.put_short_head([time_delta as u64, offset_delta as u64], value.len())
            }
            _ => self.put_any_head([time_delta, offset_delta], key, value.len()),
        };
        let (stored_value, header) =
            rest.split_last_chunk_mut().expect("it has room for the stamp");
        stamp.encode(header);
        stored_value.copy_from_slice(value);
        self.count += 1;
    }

    #[inline(always)]
    fn room(bytes: &mut Vec<u8>, start: usize, length: usize) -> &mut [u8] {
        if bytes.len() < start + length {
            bytes.resize(start + length, 0);
        }
        &mut bytes[start..start + length]
    }

    /// Starts a record, and returns the room for its value and its stamp.
    #[inline(always)]
    fn put_any_head(
        &mut self,
        deltas: [i64; 2],
        key: Option<&[u8]>,
        value_bytes: usize,
    ) -> &mut [u8] {
        let (key_length, key) = key.map_or((-1, &[][..]), |key| (key.len() as i64, key));
        let varints = signed_bytes(deltas[0])
            + signed_bytes(deltas[1])
            + signed_bytes(key_length)
            + signed_bytes(value_bytes as i64);
        let body_bytes = 1 + varints + key.len() + value_bytes + STAMP_BYTES;
        let length = signed_bytes(body_bytes as i64) + body_bytes;
        let record = Self::room(&mut self.bytes, self.length, length);
        self.length += length;
        let (head, rest) = record.split_at_mut(length - value_bytes - STAMP_BYTES);
        let mut head = head.iter_mut();
        let mut put = |byte| *head.next().expect("the sizes were added up above") = byte;
        put_signed(body_bytes as i64, &mut put);
        put(0);
        deltas.into_iter().for_each(|delta| put_signed(delta, &mut put));
        put_signed(key_length, &mut put);
        key.iter().copied().for_each(&mut put);
        put_signed(value_bytes as i64, &mut put);
        rest
    }

    /// The same without a key or a branch, where every number takes one or two bytes.
    #[inline(always)]
    fn put_short_head(&mut self, deltas: [u64; 2], value_bytes: usize) -> &mut [u8] {
        let (time, offset, value) = (short(deltas[0]), short(deltas[1]), short(value_bytes as u64));
        let body_bytes = 2 + time.1 + offset.1 + value.1 + value_bytes + STAMP_BYTES;
        let body = short(body_bytes as u64);
        let record = Self::room(&mut self.bytes, self.length, body.1 + body_bytes);
        self.length += record.len();
        let head = record.first_chunk_mut::<SHORT_HEAD_BYTES_MAX>().expect("a stamp is longer");
        let mut at = 0;
        for (bytes, count) in [body, ([0; 2], 1), time, offset, ([NULL; 2], 1), value] {
            head[at..at + 2].copy_from_slice(&bytes);
            at += count;
        }
        &mut record[at..]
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

    /// No records, at these offsets. As after compaction, it leads a reader past them.
    pub fn gap(offsets: std::ops::Range<i64>) -> Vec<u8> {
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
        self.put(ATTRIBUTES_AT, &(self.compression as i16).to_be_bytes());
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
        Self::room(&mut self.bytes, 0, self.length).copy_from_slice(&self.compressed);
    }

    fn put(&mut self, position: usize, field: &[u8]) {
        self.bytes[position..position + field.len()].copy_from_slice(field);
    }
}
