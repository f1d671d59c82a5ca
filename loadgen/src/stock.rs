//! The ready records that one thread's producers send again and again.
//!
//! A run's first batches hold its payloads in order, and are kept. Once those have covered all
//! payloads, a batch takes the records of an earlier one that had as many, and is not compressed
//! again.

use linerate_ring::prefetch_all;
use linerate_wire::{BatchStamp, ReadyRecords, Stamping};
use rustc_hash::FxHashMap;

use crate::plan::{Extent, Plan};

/// More payloads than these are never repeated, since keeping them all would take too much memory.
const PAYLOAD_BYTES_MAX: f64 = (16 << 20) as f64;
const PAYLOADS_MAX: usize = 1 << 17;
/// A run of up to so many records has little to gain, and its user may count each line.
const EXACT_RECORDS_MAX: u64 = 100_000;
/// Producers that begin at scattered payloads have sent them all once they have sent twice as many.
const FIRST_LAPS_MIN: u64 = 2;
/// Few payloads get more laps, up to this much, so that each is in about as many batches.
const FIRST_BYTES: u64 = 8 << 20;
/// Memory for the kinds of batch that the first laps had too few of.
const LATER_BYTES_MAX: usize = 24 << 20;
/// A kind is repeated only when it has this many variants and records, or when half of that memory
/// is used.
const VARIANTS_MIN: usize = 8;
const KIND_RECORDS_MIN: usize = 4096;
/// Repeats may make a thread's payload bytes differ from those of its drafts by one in so many.
const DRIFT_DIVISOR: u64 = 1000;
/// Beyond this, the CPU sees by itself what a copy will read.
const PREFETCHED_BYTES_MAX: usize = 2048;

#[derive(Clone, Copy)]
pub(crate) struct StockIndex(u32);

/// The ready records that fit stamps of one count and length.
#[derive(Default)]
struct Kind {
    variants: Vec<StockIndex>,
    /// They take turns.
    next: usize,
}

#[derive(Default)]
pub(crate) struct Stock {
    entries: Vec<ReadyRecords>,
    kinds: FxHashMap<(u32, usize), Kind>,
    /// What is left of the first laps.
    first_records: u64,
    later_bytes_left: usize,
    kind_records_min: usize,
    drafted_bytes: u64,
    /// The payload bytes that were sent, less those that were drafted.
    drift_bytes: i64,
}

impl Stock {
    /// Whether the plan's batches repeat each other's payloads.
    pub(crate) fn is_used_by(plan: &Plan) -> bool {
        let count = plan.payloads.count();
        let exact_records = EXACT_RECORDS_MAX.max(FIRST_LAPS_MIN * count as u64);
        plan.stamping == Stamping::Batch
            && count <= PAYLOADS_MAX
            && count as f64 * plan.payloads.mean_bytes() <= PAYLOAD_BYTES_MAX
            && !matches!(plan.extent, Extent::Records(all) if all <= exact_records)
    }

    /// The most that one thread keeps, if the records do not compress.
    pub(crate) fn bytes_max(plan: &Plan) -> u64 {
        let first_bytes = first_records(plan) * plan.record_bytes();
        if Self::is_used_by(plan) { first_bytes + LATER_BYTES_MAX as u64 } else { 0 }
    }

    pub(crate) fn new(plan: &Plan) -> Self {
        if !Self::is_used_by(plan) {
            return Self::default();
        }
        let first_records = first_records(plan);
        // A paced run spends the first laps on its short first lingers, whose kinds do not return.
        let count = plan.payloads.count();
        let kind_records_min =
            if plan.pace.is_some() { count } else { count.min(KIND_RECORDS_MIN) };
        Self {
            first_records,
            kind_records_min,
            later_bytes_left: LATER_BYTES_MAX,
            ..Self::default()
        }
    }

    /// Records to send in place of a draft with this stamp and `payload_bytes`, if it is time to
    /// repeat some.
    pub(crate) fn pick(
        &mut self,
        stamp: &BatchStamp<'_>,
        payload_bytes: u64,
    ) -> Option<StockIndex> {
        self.drafted_bytes += payload_bytes;
        let kind = self.kinds.get_mut(&kind_of(stamp)).filter(|_| self.first_records == 0)?;
        let count = kind.variants.len();
        let are_few =
            count < VARIANTS_MIN || count * (stamp.records as usize) < self.kind_records_min;
        if are_few && self.later_bytes_left > LATER_BYTES_MAX / 2 {
            return None;
        }
        // A few variants may be larger or smaller than the payloads' mean, which would change the
        // rate in bytes. So those that add to a drift are passed over.
        let drift_max = self.drift_bytes.unsigned_abs().max(self.drafted_bytes / DRIFT_DIVISOR);
        let mut in_turn = (0..count.min(VARIANTS_MIN)).map(|_| {
            let index = kind.variants[kind.next];
            kind.next = (kind.next + 1) % count;
            let sent_bytes = self.entries[index.0 as usize].payload_bytes();
            (index, self.drift_bytes + sent_bytes as i64 - payload_bytes as i64)
        });
        let (picked, drift) = in_turn.find(|(_, drift)| drift.unsigned_abs() <= drift_max)?;
        self.drift_bytes = drift;
        // The next batch is likely to be of the same kind.
        let upcoming = self.entries[kind.variants[kind.next].0 as usize].bytes();
        prefetch_all(&upcoming[..upcoming.len().min(PREFETCHED_BYTES_MAX)]);
        Some(picked)
    }

    /// Keeps records that were prepared for `stamp`, or gives them back if there is no room.
    pub(crate) fn keep(
        &mut self,
        records: ReadyRecords,
        stamp: &BatchStamp<'_>,
    ) -> Result<StockIndex, ReadyRecords> {
        match self.later_bytes_left.checked_sub(records.memory_bytes()) {
            _ if self.first_records > 0 => {
                self.first_records = self.first_records.saturating_sub(stamp.records.into())
            }
            Some(left) => self.later_bytes_left = left,
            None => return Err(records),
        }
        let index = StockIndex(self.entries.len() as u32);
        self.entries.push(records);
        self.kinds.entry(kind_of(stamp)).or_default().variants.push(index);
        Ok(index)
    }

    pub(crate) fn get(&self, index: StockIndex) -> &ReadyRecords {
        &self.entries[index.0 as usize]
    }
}

fn first_records(plan: &Plan) -> u64 {
    let count = plan.payloads.count() as u64;
    // Each record may be a batch of its own.
    let lap_bytes = count * (plan.record_bytes() + size_of::<ReadyRecords>() as u64);
    count * FIRST_LAPS_MIN.max(FIRST_BYTES / lap_bytes)
}

fn kind_of(stamp: &BatchStamp<'_>) -> (u32, usize) {
    (stamp.records, stamp.encoded_bytes())
}
