//! What the trailers of a lane's newest writes prove beyond its checkpoint.

use super::window::Window;
use crate::disk::{BLOCK_BYTES, Disk};
use crate::error::StorageError;
use crate::format::{Checkpoint, TRAILER_BYTES, Trailer};
use crate::ids::LanePosition;

/// The newest trailer in a segment, and the highest `written` of its epoch.
#[derive(Clone, Copy)]
pub(super) struct LastTrailer {
    pub(super) trailer: Trailer,
    pub(super) position: u32,
}

impl LastTrailer {
    /// Looks at the end of every block, from the one that holds `from`.
    pub(super) fn find(
        window: &mut Window<'_, impl Disk>,
        salt: u64,
        from: u32,
    ) -> Result<Option<Self>, StorageError> {
        window.expect_sequential_reads();
        let mut last: Option<Self> = None;
        let first_block = from - from % BLOCK_BYTES as u32;
        for block in (first_block..u32::MAX - BLOCK_BYTES as u32).step_by(BLOCK_BYTES) {
            let bytes = window.get(block as usize, BLOCK_BYTES)?;
            let Some(end) = bytes.get(BLOCK_BYTES - TRAILER_BYTES..) else { break };
            let position = block + (BLOCK_BYTES - TRAILER_BYTES) as u32;
            let Some(mut trailer) = Trailer::decode(end, salt, position) else { continue };
            match last.map(|last| last.trailer) {
                // It is left from before a crash.
                Some(earlier) if trailer.epoch < earlier.epoch => continue,
                Some(earlier) if trailer.epoch == earlier.epoch => {
                    trailer.written = trailer.written.max(earlier.written)
                }
                _ => {}
            }
            last = Some(Self { trailer, position });
        }
        Ok(last)
    }

    pub(super) fn lane_position(&self) -> LanePosition {
        LanePosition { segment: self.trailer.segment, position: self.position }
    }

    /// Whether it ends a write that holds more than a log that ends at `end`.
    pub(super) fn is_beyond(&self, end: LanePosition) -> bool {
        let Trailer { segment, written, .. } = self.trailer;
        self.lane_position() >= end.next_block()
            || LanePosition { segment, position: written } > end
    }

    /// As [`Checkpoint::frontier`], for a trailer that is no older than `checkpoint`.
    pub(super) fn frontier(&self, checkpoint: &Checkpoint, boot: u64) -> LanePosition {
        let Trailer { segment, written, durable, .. } = self.trailer;
        if boot == checkpoint.boot && written > 0 {
            LanePosition { segment, position: written }
        } else {
            durable
        }
    }
}
