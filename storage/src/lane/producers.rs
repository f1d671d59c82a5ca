//! What a lane remembers of idempotent producers, so that a retried batch is stored once.

use std::ops::Range;

use linerate_wire::Sequenced;
use rustc_hash::FxHashMap;

use crate::format::RememberedBatch;
use crate::ids::PartitionKey;

/// Batches remembered for each producer and partition: as many as it may have in flight.
const BATCHES_MAX: usize = 5;
/// Pairs of a producer and a partition. The one that has been silent longest is forgotten first.
const PAIRS_MAX: usize = 1 << 17;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Admission {
    New,
    /// It was stored before, at these offsets.
    Retry(Range<i64>),
    OutOfSequence,
    StaleEpoch,
}

#[derive(Default)]
struct Recent {
    /// Oldest first, and all of one epoch.
    batches: Vec<RememberedBatch>,
    last_use: u64,
}

#[derive(Default)]
pub(crate) struct Producers {
    pairs: FxHashMap<(PartitionKey, i64), Recent>,
    uses: u64,
}

impl Producers {
    pub(crate) fn admit(
        &self,
        partition: PartitionKey,
        sequenced: Sequenced,
        records: u32,
    ) -> Admission {
        let recent = self
            .pairs
            .get(&(partition, sequenced.producer_id))
            .map_or(&[][..], |recent| &recent.batches);
        // One that is unknown may have been forgotten, so any first sequence will do.
        let Some(last) = recent.last() else { return Admission::New };
        let is_same =
            |batch: &&RememberedBatch| batch.sequenced == sequenced && batch.records == records;
        if let Some(same) = recent.iter().find(is_same) {
            return Admission::Retry(same.base_offset..same.base_offset + i64::from(records));
        }
        let expected = match sequenced.epoch.cmp(&last.sequenced.epoch) {
            std::cmp::Ordering::Less => return Admission::StaleEpoch,
            // Sequences wrap at 2^31.
            std::cmp::Ordering::Equal => {
                last.sequenced.first_sequence.wrapping_add_unsigned(last.records) & i32::MAX
            }
            std::cmp::Ordering::Greater => 0,
        };
        if sequenced.first_sequence == expected { Admission::New } else { Admission::OutOfSequence }
    }

    /// Ignores a batch that is no newer than those it knows, as recovery may meet.
    pub(crate) fn remember(&mut self, batch: RememberedBatch) {
        self.uses += 1;
        let recent = self.pairs.entry((batch.partition, batch.sequenced.producer_id)).or_default();
        recent.last_use = self.uses;
        if recent.batches.last().is_none_or(|last| last.base_offset < batch.base_offset) {
            recent.batches.retain(|known| known.sequenced.epoch == batch.sequenced.epoch);
            recent.batches.drain(..recent.batches.len().saturating_sub(BATCHES_MAX - 1));
            recent.batches.push(batch);
        }
        if self.pairs.len() > PAIRS_MAX {
            let mut uses = Vec::from_iter(self.pairs.values().map(|recent| recent.last_use));
            let oldest_kept = *uses.select_nth_unstable(PAIRS_MAX / 8).1;
            self.pairs.retain(|_, recent| recent.last_use >= oldest_kept);
        }
    }

    pub(crate) fn retain(&mut self, is_kept: impl Fn(&RememberedBatch) -> bool) {
        self.pairs.retain(|_, recent| {
            recent.batches.retain(&is_kept);
            !recent.batches.is_empty()
        });
    }

    /// In an order in which remembering them again gives the same state.
    pub(crate) fn batches(&self) -> Vec<RememberedBatch> {
        let mut pairs = Vec::from_iter(self.pairs.values());
        pairs.sort_unstable_by_key(|recent| recent.last_use);
        pairs.into_iter().flat_map(|recent| &recent.batches).copied().collect()
    }
}
