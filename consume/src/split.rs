//! Cuts one partition's fetched bytes into batches. None is read before its CRC is checked.

use std::ops::Range;

use linerate_wire::messages::AbortedTransaction;
use linerate_wire::{Batch, BatchError};
use rustc_hash::FxHashSet;

/// What lay at some offsets.
#[derive(Clone, Copy)]
pub enum Piece<'a> {
    Intact(Batch<'a>),
    /// Intact or corrupt, at the same offsets in either case. Its CRC is left until its records
    /// are read, so that it is brought into the CPU's cache only once.
    Unchecked(Batch<'a>),
    /// Part of a transaction that was aborted.
    Aborted(Batch<'a>),
    /// The end of a transaction.
    Marker,
    /// No batch covers them.
    Absent,
    Corrupt,
    Expired,
}

impl Piece<'_> {
    /// Never [`Self::Unchecked`].
    #[inline]
    pub(crate) fn checked(self) -> Self {
        match self {
            Self::Unchecked(batch) if batch.crc_matches() => Self::Intact(batch),
            Self::Unchecked(_) => Self::Corrupt,
            checked => checked,
        }
    }
}

/// Moves `position` past the whole batches in `bytes`, stopping at `end`. Fails on a batch that
/// is sound and cannot be read.
pub fn split<'a>(
    mut bytes: &'a [u8],
    aborted: &[AbortedTransaction],
    position: &mut i64,
    end: i64,
    mut found: impl FnMut(Piece<'a>, Range<i64>),
) -> Result<(), BatchError> {
    let mut transactions = Transactions::new(aborted);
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
            Some(batch)
                if is_consistent(&batch)
                    && batch.transaction().is_none()
                    && !batch.is_control() =>
            {
                (Piece::Unchecked(batch), offsets(batch))
            }
            Some(batch) if batch.crc_matches() => (transactions.sort(batch), offsets(batch)),
            Some(batch) if is_consistent(&batch) => (Piece::Corrupt, offsets(batch)),
            // The header is too damaged to give its offsets. Skip one offset, and fetch again.
            _ => {
                bytes = &[];
                (Piece::Corrupt, *position..*position + 1)
            }
        };
        for (piece, offsets) in [(Piece::Absent, *position..offsets.start), (piece, offsets)] {
            if !offsets.is_empty() {
                *position = offsets.end;
                found(piece, offsets);
            }
        }
    }
    Ok(())
}

/// A broker lists where each aborted transaction began. It ends at its producer's next marker.
struct Transactions {
    /// The first offset and producer id of each aborted transaction still to come, in reverse
    /// order.
    ahead: Vec<(i64, i64)>,
    aborting: FxHashSet<i64>,
}

impl Transactions {
    fn new(aborted: &[AbortedTransaction]) -> Self {
        let mut ahead = Vec::from_iter(
            aborted.iter().map(|aborted| (aborted.first_offset, aborted.producer_id)),
        );
        ahead.sort_unstable_by(|a, b| b.cmp(a));
        Self { ahead, aborting: FxHashSet::default() }
    }

    fn sort<'a>(&mut self, batch: Batch<'a>) -> Piece<'a> {
        while let Some((_, producer)) = self.ahead.pop_if(|(first, _)| *first < batch.next_offset())
        {
            self.aborting.insert(producer);
        }
        match batch.transaction() {
            producer if batch.is_control() => {
                producer.inspect(|producer| _ = self.aborting.remove(producer));
                Piece::Marker
            }
            Some(producer) if self.aborting.contains(&producer) => Piece::Aborted(batch),
            _ => Piece::Intact(batch),
        }
    }
}
