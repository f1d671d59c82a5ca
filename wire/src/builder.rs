use crate::batch::*;
use crate::stamp::{self, Stamp};
use crate::varint::{put_signed, signed_bytes};

/// The zigzag varints that come before the stamp: one header, its key, its value's length.
const STAMP_LEAD: [u8; 5] = [
    2,
    2 * stamp::HEADER_KEY.len() as u8,
    stamp::HEADER_KEY[0],
    stamp::HEADER_KEY[1],
    2 * stamp::VALUE_BYTES as u8,
];
const STAMP_BYTES: usize = STAMP_LEAD.len() + stamp::VALUE_BYTES;
/// The varint -1.
const NULL: u8 = 1;

/// Builds uncompressed batches of stamped records without keys, in a buffer that it reuses.
#[derive(Default)]
pub struct BatchBuilder {
    bytes: Vec<u8>,
    count: i32,
    base_timestamp: i64,
    max_timestamp: i64,
}

impl BatchBuilder {
    pub const HEADER_BYTES: usize = HEADER_BYTES;

    /// The most that a record adds to a batch, for deltas below 2^20.
    pub fn record_bytes_max(value_bytes: usize) -> usize {
        let body = 1 + 3 + 3 + 1 + signed_bytes(value_bytes as i64) + value_bytes + STAMP_BYTES;
        signed_bytes(body as i64) + body
    }

    /// Adds a record whose Kafka timestamp is its scheduled time.
    #[inline]
    pub fn push(&mut self, value: &[u8], stamp: Stamp) {
        let timestamp = (stamp.scheduled_us / 1000) as i64;
        if self.count == 0 {
            self.bytes.clear();
            self.bytes.resize(HEADER_BYTES, 0);
            (self.base_timestamp, self.max_timestamp) = (timestamp, timestamp);
        }
        self.max_timestamp = self.max_timestamp.max(timestamp);
        let (time_delta, offset_delta) = (timestamp - self.base_timestamp, i64::from(self.count));
        let value_bytes = value.len() as i64;
        let varints =
            signed_bytes(time_delta) + signed_bytes(offset_delta) + signed_bytes(value_bytes);
        let out = &mut self.bytes;
        put_signed(out, (2 + varints + value.len() + STAMP_BYTES) as i64);
        out.push(0);
        put_signed(out, time_delta);
        put_signed(out, offset_delta);
        out.push(NULL);
        put_signed(out, value_bytes);
        out.extend_from_slice(value);
        out.extend_from_slice(&STAMP_LEAD);
        out.extend_from_slice(&stamp.encode());
        self.count += 1;
    }

    /// Completes the batch. The next `push` starts another.
    pub fn finish(&mut self) -> &[u8] {
        let count = std::mem::take(&mut self.count);
        assert!(count > 0, "a batch holds at least one record");
        let length = (self.bytes.len() - LEADER_EPOCH_AT) as i32;
        self.put(LENGTH_AT, &length.to_be_bytes());
        self.put(LEADER_EPOCH_AT, &(-1i32).to_be_bytes());
        self.put(MAGIC_AT, &[MAGIC]);
        self.put(LAST_OFFSET_DELTA_AT, &(count - 1).to_be_bytes());
        self.put(BASE_TIMESTAMP_AT, &self.base_timestamp.to_be_bytes());
        self.put(MAX_TIMESTAMP_AT, &self.max_timestamp.to_be_bytes());
        // No producer id, epoch or sequence: -1 in all three.
        self.bytes[PRODUCER_ID_AT..RECORD_COUNT_AT].fill(0xff);
        self.put(RECORD_COUNT_AT, &count.to_be_bytes());
        let crc = crc_fast::crc32_iscsi(&self.bytes[ATTRIBUTES_AT..]);
        self.put(CRC_AT, &crc.to_be_bytes());
        &self.bytes
    }

    fn put(&mut self, position: usize, field: &[u8]) {
        self.bytes[position..position + field.len()].copy_from_slice(field);
    }
}
