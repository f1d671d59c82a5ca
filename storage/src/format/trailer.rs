//! The last bytes of a write's padding, which record how far the lane was written and synced. A
//! checkpoint records the same, but up to a second later.

use bytes::{Buf, BufMut};

use super::checksum::CRC_BYTES;
use super::entry::positional_crc;
use crate::ids::LanePosition;

pub(crate) const TRAILER_BYTES: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Trailer {
    pub(crate) epoch: u32,
    /// The segment that it lies in.
    pub(crate) segment: u64,
    /// The end of this write's last entry, if all earlier writes had completed. Otherwise 0.
    pub(crate) written: u32,
    pub(crate) durable: LanePosition,
}

impl Trailer {
    /// The salt is inverted, so that a trailer cannot pass for an entry's header.
    pub(crate) fn encode(&self, salt: u64, position: u32) -> [u8; TRAILER_BYTES] {
        let mut bytes = [0; TRAILER_BYTES];
        let (fields, check) = bytes.split_at_mut(TRAILER_BYTES - CRC_BYTES);
        let mut out = &mut *fields;
        out.put_u32_le(self.epoch);
        out.put_u64_le(self.segment);
        out.put_u32_le(self.written);
        out.put_u64_le(self.durable.segment);
        out.put_u32_le(self.durable.position);
        check.copy_from_slice(&positional_crc(fields, !salt, position));
        bytes
    }

    pub(crate) fn decode(bytes: &[u8], salt: u64, position: u32) -> Option<Self> {
        let (mut fields, check) = bytes.get(..TRAILER_BYTES)?.split_at(TRAILER_BYTES - CRC_BYTES);
        (check == positional_crc(fields, !salt, position)).then(|| Self {
            epoch: fields.get_u32_le(),
            segment: fields.get_u64_le(),
            written: fields.get_u32_le(),
            durable: LanePosition { segment: fields.get_u64_le(), position: fields.get_u32_le() },
        })
    }
}
