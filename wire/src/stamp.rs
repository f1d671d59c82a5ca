//! The stamp: a record header that says who sent a record, in what order, and when it was due.
//! Integers are little-endian.
//!
//! ```text
//!  0 run           4 bytes
//!  4 producer      3 bytes
//!  7 sequence      6 bytes
//! 13 scheduled_us  7 bytes
//! ```

pub(crate) const HEADER_KEY: &[u8; 2] = b"lr";
pub(crate) const VALUE_BYTES: usize = 20;
/// What precedes a stamp that is its record's only header: the zigzag varint 1, the key with its
/// length, and the value's length.
pub(crate) const LEAD: [u8; 5] =
    [2, 2 * HEADER_KEY.len() as u8, HEADER_KEY[0], HEADER_KEY[1], 2 * VALUE_BYTES as u8];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub run: u32,
    pub producer: u32,
    /// Counts from 0 for each producer and partition.
    pub sequence: u64,
    /// Microseconds since the Unix epoch.
    pub scheduled_us: u64,
}

impl Stamp {
    #[inline(always)]
    pub(crate) fn encode(&self, bytes: &mut [u8; VALUE_BYTES]) {
        bytes[..4].copy_from_slice(&self.run.to_le_bytes());
        bytes[4..7].copy_from_slice(&self.producer.to_le_bytes()[..3]);
        bytes[7..13].copy_from_slice(&self.sequence.to_le_bytes()[..6]);
        bytes[13..].copy_from_slice(&self.scheduled_us.to_le_bytes()[..7]);
    }

    #[inline(always)]
    pub fn decode(value: &[u8]) -> Option<Self> {
        let bytes: &[u8; VALUE_BYTES] = value.try_into().ok()?;
        let word = |at: usize| bytes[at..].first_chunk().copied().map(u64::from_le_bytes);
        Some(Self {
            run: word(0)? as u32,
            producer: word(4)? as u32 & 0xff_ffff,
            sequence: word(7)? & 0xffff_ffff_ffff,
            scheduled_us: word(12)? >> 8,
        })
    }
}
