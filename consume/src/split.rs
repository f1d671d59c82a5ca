//! Cuts one partition's fetched bytes into batches, and checks their CRCs.

use std::ops::Range;

use linerate_wire::{Batch, BatchError};

/// What lay at some offsets.
pub(crate) enum Piece<'a> {
    Intact(Batch<'a>),
    Corrupt,
    Expired,
}

/// Moves `position` past the whole batches in `bytes`, stopping at `end`. Fails on a batch that
/// is sound and cannot be read.
pub(crate) fn split<'a>(
    mut bytes: &'a [u8],
    position: &mut i64,
    end: i64,
    mut found: impl FnMut(Piece<'a>, Range<i64>),
) -> Result<(), BatchError> {
    while *position < end {
        let batch = match Batch::take(&mut bytes) {
            Ok(batch) => Some(batch),
            // A fetch may end in the middle of a batch.
            Err(BatchError::Truncated) => break,
            Err(error @ BatchError::OldFormat(_)) => return Err(error),
            Err(_) => None,
        };
        let offsets = |batch: Batch<'_>| {
            batch.base_offset().clamp(*position, end)..batch.next_offset().clamp(*position, end)
        };
        let is_consistent = |batch: &Batch<'_>| {
            batch.next_offset().abs_diff(batch.base_offset()) == u64::from(batch.record_count())
        };
        let (piece, offsets) = match batch {
            Some(batch) if batch.crc_matches() => (Piece::Intact(batch), offsets(batch)),
            Some(batch) if is_consistent(&batch) => (Piece::Corrupt, offsets(batch)),
            // Its header cannot say how far it reaches. Each fetch gets one offset further.
            _ => {
                bytes = &[];
                (Piece::Corrupt, *position..*position + 1)
            }
        };
        *position = offsets.end;
        match piece {
            Piece::Intact(batch) if batch.is_control() => {}
            _ if offsets.is_empty() => {}
            piece => found(piece, offsets),
        }
    }
    Ok(())
}
