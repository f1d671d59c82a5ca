use bytes::{Buf, BufMut};

use super::checksum::{append_crc, checked};

pub(crate) const SEGMENT_HEADER_BYTES: usize = 32;
const SALT_POSITION: usize = 16;
const MAGIC: &[u8; 4] = b"LRSG";

/// The start of a segment file: which segment it holds at present.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct SegmentHeader {
    pub(crate) lane: u32,
    pub(crate) number: u64,
    /// Drawn anew for each use of the file, and mixed into the checksum of every entry.
    pub(crate) salt: u64,
    /// Where the previous segment's span table lies, or 0. With the pointer here, sealing a
    /// segment only appends to it.
    pub(crate) previous_table: u32,
}

impl SegmentHeader {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        bytes.put_u32_le(self.lane);
        bytes.put_u64_le(self.number);
        bytes.put_u64_le(self.salt);
        bytes.put_u32_le(self.previous_table);
        append_crc(&mut bytes);
        bytes
    }

    /// What its salt may have been, if `bytes` are a damaged header.
    pub(crate) fn salts_within_one_bit(bytes: &[u8]) -> Vec<u64> {
        let stored = bytes.get(SALT_POSITION..).and_then(<[u8]>::first_chunk);
        let Some(stored) = stored.copied().map(u64::from_le_bytes) else { return Vec::new() };
        (0..u64::BITS).map(|bit| stored ^ (1 << bit)).chain([stored]).collect()
    }

    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let mut fields = checked(bytes.get(..SEGMENT_HEADER_BYTES)?)?.strip_prefix(MAGIC)?;
        Some(Self {
            lane: fields.get_u32_le(),
            number: fields.get_u64_le(),
            salt: fields.get_u64_le(),
            previous_table: fields.get_u32_le(),
        })
    }
}
