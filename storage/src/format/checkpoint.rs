use bytes::{Buf, BufMut};

use super::{CRC_BYTES, append_crc, checked};
use crate::disk::BLOCK_BYTES;
use crate::ids::{LanePosition, PartitionKey};

const MAGIC: &[u8; 4] = b"LRCP";

/// What a lane's segments cannot say of themselves.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Checkpoint {
    /// Of a lane's slots, the valid one with the highest generation counts.
    pub(crate) generation: u64,
    pub(crate) epoch: u32,
    /// Tells whether the machine has restarted, which can undo writes that were not synced.
    pub(crate) boot: u64,
    /// Older segments have expired, whatever their files still hold.
    pub(crate) first_segment: u64,
    pub(crate) written: LanePosition,
    pub(crate) durable: LanePosition,
    /// The oldest offset kept, for each partition where that is not 0.
    pub(crate) start_offsets: Vec<(PartitionKey, i64)>,
}

impl Checkpoint {
    /// Below this, an entry that fails its checks is damage and not an unfinished write.
    pub(crate) fn frontier(&self, boot: u64) -> LanePosition {
        if boot == self.boot { self.written } else { self.durable }
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut body = Vec::new();
        body.put_u64_le(self.generation);
        body.put_u32_le(self.epoch);
        body.put_u64_le(self.boot);
        body.put_u64_le(self.first_segment);
        for frontier in [self.written, self.durable] {
            body.put_u64_le(frontier.segment);
            body.put_u32_le(frontier.position);
        }
        body.put_u32_le(self.start_offsets.len() as u32);
        for (partition, offset) in &self.start_offsets {
            body.put_u32_le(partition.topic);
            body.put_u32_le(partition.index);
            body.put_i64_le(*offset);
        }
        let mut bytes = [&MAGIC[..], &(body.len() as u32).to_le_bytes(), &body].concat();
        append_crc(&mut bytes);
        bytes.resize(bytes.len().next_multiple_of(BLOCK_BYTES), 0);
        bytes
    }

    /// Bytes after the known fields are left alone: later formats add sections there.
    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let body_bytes = bytes.strip_prefix(MAGIC)?.try_get_u32_le().ok()? as usize;
        let body = &mut &checked(bytes.get(..8 + body_bytes + CRC_BYTES)?)?[8..];
        Self::decode_body(body).ok()
    }

    fn decode_body(body: &mut &[u8]) -> Result<Self, bytes::TryGetError> {
        let frontier = |body: &mut &[u8]| {
            Ok(LanePosition { segment: body.try_get_u64_le()?, position: body.try_get_u32_le()? })
        };
        let start_offset = |body: &mut &[u8]| {
            let partition =
                PartitionKey { topic: body.try_get_u32_le()?, index: body.try_get_u32_le()? };
            Ok((partition, body.try_get_i64_le()?))
        };
        Ok(Self {
            generation: body.try_get_u64_le()?,
            epoch: body.try_get_u32_le()?,
            boot: body.try_get_u64_le()?,
            first_segment: body.try_get_u64_le()?,
            written: frontier(body)?,
            durable: frontier(body)?,
            start_offsets: (0..body.try_get_u32_le()?)
                .map(|_| start_offset(body))
                .collect::<Result<_, _>>()?,
        })
    }
}
