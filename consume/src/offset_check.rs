//! What a reply has to show before a partition's position may move.
//!
//! A batch's base offset lies outside its CRC, so it is believed only if it follows from the batch
//! before, or if something else agrees with it. Damage is believed only when it keeps coming.

use std::cmp::Ordering;
use std::ops::Range;

use linerate_wire::Batch;

/// Replies in a row that must be damaged at one offset, before the broker's copy is taken to be.
const DAMAGED_REPLIES_MIN: u32 = 3;

/// Why the rest of a reply is not believed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rejection {
    /// The next batch starts at this later offset.
    Jump(i64),
    /// The next batch starts where it should, but nothing else says that it belongs there.
    Unconfirmed,
    /// The next batch starts at this earlier offset.
    Back(i64),
    Damage,
}

/// What is known of a partition, apart from the reply in hand.
#[derive(Default)]
pub(crate) struct OffsetCheck {
    may_have_gaps: bool,
    /// The end of the last batch that was believed.
    boundary: Option<i64>,
    /// For each batch of the last doubted reply, the offset that was due and the one that came.
    /// A reply's size bounds it.
    rejected: Vec<(i64, i64)>,
    /// An offset, and how many replies were damaged there.
    damage: (i64, u32),
    /// The end of the last offsets that were found to be corrupt.
    corrupt_until: Option<i64>,
}

impl OffsetCheck {
    pub(crate) fn new(may_have_gaps: bool) -> Self {
        Self { may_have_gaps, ..Self::default() }
    }

    /// The start of `bytes` whose offsets can be believed, for a fetch of the offsets `wanted`.
    pub(crate) fn trusted_prefix<'a>(
        &mut self,
        bytes: &'a [u8],
        wanted: Range<i64>,
        high_watermark: i64,
    ) -> (&'a [u8], Option<Rejection>) {
        let (mut rest, mut due) = (bytes, wanted.start);
        while due < wanted.end {
            let before = &bytes[..bytes.len() - rest.len()];
            // Whoever splits the bytes finds a batch that is cut short or malformed.
            let Ok(batch) = Batch::take(&mut rest) else { break };
            let offsets = batch.base_offset()..batch.next_offset();
            let rejection = match offsets.start {
                // A broker's high watermark can trail its batches by a little.
                _ if offsets.end > high_watermark && !batch.crc_matches() => {
                    Some(Rejection::Damage)
                }
                base if base == due && self.boundary == Some(due) && !self.may_have_gaps => None,
                base if base < due && due > wanted.start => Some(Rejection::Back(base)),
                base if base < due && !batch.crc_matches() => {
                    return (&bytes[..bytes.len() - rest.len()], None);
                }
                _ if offsets.end <= due => continue,
                base => {
                    let next_base = Batch::take(&mut { rest }).ok().map(|next| next.base_offset());
                    let is_proven = self.is_proven(due, &offsets, next_base, high_watermark);
                    (!is_proven).then_some(match base.cmp(&due) {
                        Ordering::Greater => Rejection::Jump(base),
                        Ordering::Equal => Rejection::Unconfirmed,
                        Ordering::Less => Rejection::Back(base),
                    })
                }
            };
            if rejection.is_some() {
                self.remember_rejected(&bytes[before.len()..], due);
                return (before, rejection);
            }
            due = due.max(offsets.end);
            self.boundary = Some(due);
        }
        (bytes, None)
    }

    /// For a batch that reaches beyond `due`, and whose place the batch before it does not settle.
    fn is_proven(
        &self,
        due: i64,
        offsets: &Range<i64>,
        next_base: Option<i64>,
        high_watermark: i64,
    ) -> bool {
        let is_contradicted = next_base
            .is_some_and(|base| base < offsets.end || (base > offsets.end && !self.may_have_gaps));
        let is_adjoined = next_base.unwrap_or(high_watermark) == offsets.end;
        let was_seen = self.rejected.binary_search(&(due, offsets.start)).is_ok();
        match offsets.start.cmp(&due) {
            Ordering::Equal => is_adjoined || was_seen,
            _ if is_contradicted => false,
            // A fetch from the middle of a batch gets all of it.
            Ordering::Less => self.boundary != Some(due) && (is_adjoined || was_seen),
            Ordering::Greater => self.may_have_gaps && offsets.end <= high_watermark && was_seen,
        }
    }

    fn remember_rejected(&mut self, mut bytes: &[u8], mut due: i64) {
        self.rejected.clear();
        while let Ok(batch) = Batch::take(&mut bytes) {
            self.rejected.push((due, batch.base_offset()));
            due = due.max(batch.next_offset());
        }
        self.rejected.sort_unstable();
    }

    /// Counts a reply that is damaged at `offsets`. Returns whether they are corrupt for good.
    pub(crate) fn confirms_damage(&mut self, offsets: &Range<i64>) -> bool {
        let (offset, replies) = &mut self.damage;
        *replies = if *offset == offsets.start { replies.saturating_add(1) } else { 1 };
        *offset = offsets.start;
        if *replies >= DAMAGED_REPLIES_MIN {
            self.corrupt_until = Some(offsets.end);
        }
        self.corrupt_until == Some(offsets.end)
    }

    /// The same for the broker's own word. It does not say how far the damage reaches, so it is
    /// asked for each offset, and believed at once where corrupt offsets have just ended.
    pub(crate) fn confirms_refusal(&mut self, offset: i64) -> bool {
        let next = offset.saturating_add(1);
        if self.corrupt_until == Some(offset) {
            self.corrupt_until = Some(next);
        }
        self.confirms_damage(&(offset..next))
    }
}

#[cfg(test)]
mod tests;
