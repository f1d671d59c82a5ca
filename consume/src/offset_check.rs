//! Checks the offsets in a fetch reply before a partition's position may move.
//!
//! A batch's CRC does not cover its base offset, so that is trusted only if it follows the batch
//! before, or if something else confirms it. Damage counts only if it repeats across fetches.

use std::cmp::Ordering;
use std::ops::Range;

use linerate_wire::Batch;

/// After this many replies in a row are damaged at one offset, the broker's copy counts as corrupt.
const DAMAGED_REPLIES_MIN: u32 = 3;

/// Why the rest of a reply is rejected.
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

/// What earlier replies have shown about a partition.
#[derive(Default)]
pub(crate) struct OffsetCheck {
    may_have_gaps: bool,
    /// The end of the last trusted batch.
    boundary: Option<i64>,
    /// For each batch of the last rejected reply, the offset that was expected and the one that
    /// came. A reply's size bounds it.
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

    /// The prefix of `bytes` whose offsets can be trusted, for a fetch of the offsets `wanted`.
    pub(crate) fn trusted_prefix<'a>(
        &mut self,
        bytes: &'a [u8],
        wanted: Range<i64>,
        high_watermark: i64,
    ) -> (&'a [u8], Option<Rejection>) {
        let mut rest = bytes;
        let mut due = wanted.start;
        while due < wanted.end {
            let before = &bytes[..bytes.len() - rest.len()];
            // A truncated or malformed batch is left for `split` to report.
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

    /// Whether the next batch, the high watermark or an earlier reply confirms a batch's offsets.
    /// It is used when the batch before does not.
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

    /// The same for a CORRUPT_MESSAGE error. That does not say how far the damage reaches, so each
    /// offset is fetched in turn. An error right after confirmed damage is accepted at once.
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
