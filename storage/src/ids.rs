//! Identifiers of partitions and positions. An *offset* counts records in a partition; a *position*
//! counts bytes.

use crate::disk::BLOCK_BYTES;

/// A partition, with the lane that holds it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PartitionId {
    pub(crate) lane: u32,
    pub(crate) key: PartitionKey,
}

impl PartitionId {
    pub fn shard(&self, shards: usize) -> usize {
        self.lane as usize % shards
    }
}

/// Topic ids are never reused, so a deleted topic's bytes cannot reappear under its name.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct PartitionKey {
    pub(crate) topic: u32,
    pub(crate) index: u32,
}

/// A byte in a lane. The end of a sealed segment is written as the start of the next.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LanePosition {
    pub(crate) segment: u64,
    pub(crate) position: u32,
}

impl LanePosition {
    pub(crate) fn start_of(segment: u64) -> Self {
        Self { segment, position: 0 }
    }

    /// Rounds the position up to a block boundary.
    pub(crate) fn next_block(self) -> Self {
        Self { position: next_block(self.position), ..self }
    }
}

/// Rounds up to a block boundary, or to `u32::MAX` if there is none.
pub(crate) fn next_block(position: u32) -> u32 {
    position.checked_next_multiple_of(BLOCK_BYTES as u32).unwrap_or(u32::MAX)
}
