//! After its header, a segment is a run of entries, each a header and a body.

use bytes::{Buf, BufMut};
use linerate_wire::{BATCH_PREFIX_BYTES, Batch};

use super::checksum::{CRC_BYTES, crc};
use crate::ids::PartitionKey;

pub(crate) const ENTRY_HEADER_BYTES: usize = 32;
const FIELD_BYTES: usize = ENTRY_HEADER_BYTES - CRC_BYTES;

/// A filler is a rows entry of this partition, which an early build passes over too. It follows a
/// batch that would leave no room for a trailer in its last block.
pub(crate) const FILLER_PARTITION: PartitionKey = PartitionKey { topic: u32::MAX, index: u32::MAX };
/// Long enough that no later write can complete a torn filler by chance.
pub(crate) const FILLER_BODY: [u8; 32] = [0xFF; 32];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Batch = 1,
    /// The index's rows. Only the span table follows.
    Rows = 2,
    /// The last entry of a sealed segment.
    SpanTable = 3,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct EntryHeader {
    pub(crate) kind: Kind,
    /// Rises at every start, so that a write that outlived a crash cannot follow a newer one.
    pub(crate) epoch: u32,
    /// Counts entries in the segment, so that a hole cannot pass for padding.
    pub(crate) ordinal: u32,
    pub(crate) partition: PartitionKey,
    pub(crate) body_bytes: u32,
    /// For a batch, of its prefix alone: its own CRC covers the rest.
    pub(crate) body_crc: u32,
}

impl EntryHeader {
    pub(crate) fn body_crc(covered: &[u8]) -> u32 {
        crc(covered)
    }

    pub(crate) fn encode(&self, salt: u64, position: u32) -> [u8; ENTRY_HEADER_BYTES] {
        let mut bytes = [0; ENTRY_HEADER_BYTES];
        let (fields, check) = bytes.split_at_mut(FIELD_BYTES);
        let mut out = &mut *fields;
        let PartitionKey { topic, index } = self.partition;
        for field in [
            self.kind as u32,
            self.epoch,
            self.ordinal,
            topic,
            index,
            self.body_bytes,
            self.body_crc,
        ] {
            out.put_u32_le(field);
        }
        check.copy_from_slice(&positional_crc(fields, salt, position));
        bytes
    }

    /// Whether `bytes` start with a valid kind. It is a cheap first test when searching for a
    /// header.
    pub(crate) fn may_start(bytes: &[u8]) -> bool {
        matches!(bytes, [1..=3, 0, 0, 0, ..])
    }

    /// Succeeds only for a header that was written at this position in this use of the file.
    pub(crate) fn decode(bytes: &[u8], salt: u64, position: u32) -> Option<Self> {
        let (mut fields, check) = bytes.get(..ENTRY_HEADER_BYTES)?.split_at(FIELD_BYTES);
        if check != positional_crc(fields, salt, position) {
            return None;
        }
        let kind = fields.get_u32_le();
        Some(Self {
            kind: [Kind::Batch, Kind::Rows, Kind::SpanTable]
                .into_iter()
                .find(|known| *known as u32 == kind)?,
            epoch: fields.get_u32_le(),
            ordinal: fields.get_u32_le(),
            partition: PartitionKey { topic: fields.get_u32_le(), index: fields.get_u32_le() },
            body_bytes: fields.get_u32_le(),
            body_crc: fields.get_u32_le(),
        })
    }

    pub(crate) fn decode_despite_one_bit(bytes: &[u8], salt: u64, position: u32) -> Option<Self> {
        let stored: [u8; ENTRY_HEADER_BYTES] = *bytes.first_chunk()?;
        let with_flip = |bit: usize| {
            let mut bytes = stored;
            bytes[bit / 8] ^= 1 << (bit % 8);
            Self::decode(&bytes, salt, position)
        };
        Self::decode(bytes, salt, position)
            .or_else(|| (0..8 * ENTRY_HEADER_BYTES).find_map(with_flip))
    }

    /// Decodes a header whose salt is unknown, and derives a salt from its checksum. If the header
    /// is sound, that salt yields the same checksums as the one that it was written with.
    pub(crate) fn decode_with_any_salt(bytes: &[u8], position: u32) -> Option<(Self, u64)> {
        let bytes = bytes.get(..ENTRY_HEADER_BYTES).filter(|bytes| Self::may_start(bytes))?;
        let (fields, mut check) = bytes.split_at(FIELD_BYTES);
        // A CRC can be run backwards to its starting state. With a salt of 0 in the input, that
        // state differs from the true start, all ones, by exactly the low half of a salt that fits.
        let covered = [&[0; 8][..], &position.to_le_bytes(), fields].concat();
        let state = covered.iter().rev().fold(!check.get_u32_le(), crc_step_back);
        let salt = u64::from(!state);
        Self::decode(bytes, salt, position).map(|header| (header, salt))
    }

    pub(crate) fn matches_body(&self, mut body: &[u8]) -> bool {
        body.len() == self.body_bytes as usize
            && match self.kind {
                Kind::Batch => {
                    body.get(..BATCH_PREFIX_BYTES).map(crc) == Some(self.body_crc)
                        && Batch::take(&mut body).is_ok_and(|batch| batch.crc_matches())
                        && body.is_empty()
                }
                Kind::Rows | Kind::SpanTable => crc(body) == self.body_crc,
            }
    }
}

fn crc_step_back(state: u32, byte: &u8) -> u32 {
    const REFLECTED_POLYNOMIAL: u32 = 0x82F6_3B78;
    let bit_back = |state: u32, _| match state >> 31 {
        1 => ((state ^ REFLECTED_POLYNOMIAL) << 1) | 1,
        _ => state << 1,
    };
    (0..8).fold(state, bit_back) ^ u32::from(*byte)
}

pub(super) fn positional_crc(fields: &[u8], salt: u64, position: u32) -> [u8; CRC_BYTES] {
    let mut covered = [0; 12 + FIELD_BYTES];
    let mut out = &mut covered[..];
    out.put_u64_le(salt);
    out.put_u32_le(position);
    out.put_slice(fields);
    crc(&covered).to_le_bytes()
}
