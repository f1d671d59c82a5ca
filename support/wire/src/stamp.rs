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
/// All that a stamp adds to a record.
pub(crate) const HEADER_BYTES: usize = LEAD.len() + VALUE_BYTES;
/// The same for a mark, whose record is stamped by a later one.
pub(crate) const MARK: [u8; 5] = [LEAD[0], LEAD[1], LEAD[2], LEAD[3], 0];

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
    /// Set in `producer` if the record's transaction is to be aborted. Such records have a sequence
    /// of their own, so that the committed ones have no holes.
    pub const TO_BE_ABORTED: u32 = 1 << 23;

    #[inline(always)]
    pub(crate) fn encode(&self, header: &mut [u8; HEADER_BYTES]) {
        let (lead, bytes) = header.split_at_mut(LEAD.len());
        lead.copy_from_slice(&LEAD);
        // Write whole 8-byte words. Each overwrites the unused end of the one before.
        let source = u64::from(self.run) | u64::from(self.producer) << 32;
        let last = self.sequence >> 40 & 0xff | self.scheduled_us << 8;
        for (at, word) in [(0, source), (7, self.sequence), (12, last)] {
            bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
        }
    }

    pub(crate) fn value(&self) -> [u8; VALUE_BYTES] {
        let mut header = [0; HEADER_BYTES];
        self.encode(&mut header);
        *header.last_chunk().expect("the value ends the header")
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
