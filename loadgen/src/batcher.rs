//! One producer's batching. It looks ahead in the schedule to learn when its next batches are
//! due, so a producer wakes once for each round of batches and not once for each record.

use std::ops::Range;

use linerate_wire::{BatchBuilder, Stamp};
use rustc_hash::FxHashMap;

use crate::placement::Placer;
use crate::plan::{Extent, Plan};
use crate::schedule::Schedule;

/// Records with one scheduled time and one key, whose payloads follow each other.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) scheduled_us: u64,
    pub(crate) records: u32,
    first_payload: u32,
    key: u32,
}

/// What a batch is built from. Keeping this and not the bytes makes a retry cost no memory.
#[derive(Default)]
pub(crate) struct Draft {
    pub(crate) place: usize,
    pub(crate) entries: Vec<Entry>,
    pub(crate) records: u64,
    pub(crate) payload_bytes: u64,
    /// The most that its records take.
    pub(crate) bytes: usize,
}

pub(crate) struct Batcher<'a> {
    plan: &'a Plan,
    producer: u32,
    schedule: Option<Schedule>,
    placer: Placer<'a>,
    end_us: u64,
    records_left: u64,
    linger_us: u64,
    next_payload: usize,
    /// They all leave once the oldest has lingered or one is full, much as Java's producer sends
    /// all that it has for a broker once anything for it is ready.
    open: Vec<Draft>,
    /// For a keyed producer, where each place is in `open`.
    slots: FxHashMap<usize, usize>,
    round_bytes: usize,
    /// The last batch's number of entries, as a guess at the next one's.
    entries_hint: usize,
    /// When the open batches close, once that has been worked out.
    due_us: Option<u64>,
}

impl<'a> Batcher<'a> {
    pub(crate) fn new(plan: &'a Plan, producer: u32, reach: Range<usize>, start_us: u64) -> Self {
        let (index, producers, payloads) =
            (u64::from(producer), u64::from(plan.producers), plan.payloads.count() as u64);
        let (end_us, records_left, first_payload) = match plan.extent {
            Extent::Microseconds(length) => {
                (start_us + length, u64::MAX, payloads * index / producers)
            }
            // Shares lie end to end, so as many records as a file has lines send each line once.
            Extent::Records(all) => {
                let (share, extra) = (all / producers, all % producers);
                (
                    u64::MAX,
                    share + u64::from(index < extra),
                    (share * index + index.min(extra)) % payloads,
                )
            }
        };
        let mut random =
            fastrand::Rng::with_seed(fastrand::Rng::with_seed(plan.seed).u64(..) ^ index).fork();
        Self {
            plan,
            producer,
            placer: Placer::new(
                &plan.placement,
                reach,
                index as f64 / producers as f64,
                random.fork(),
            ),
            schedule: plan
                .pace
                .map(|pace| Schedule::new(pace, producer, plan.producers, start_us, random)),
            end_us,
            records_left,
            // Real front ends did not all start at once. A shorter first linger spreads them out.
            linger_us: plan.linger_us * (index + 1) / producers,
            next_payload: first_payload as usize,
            open: Vec::new(),
            slots: FxHashMap::default(),
            round_bytes: 0,
            entries_hint: 0,
            due_us: None,
        }
    }

    pub(crate) fn candidates(&self) -> Range<usize> {
        self.placer.candidates()
    }

    /// When the next round should leave, unless there are no more.
    pub(crate) fn due_us(&mut self, now_us: u64) -> Option<u64> {
        let Some(schedule) = &self.schedule else {
            return (self.records_left > 0 && now_us < self.end_us).then_some(now_us);
        };
        if self.due_us.is_none() && self.records_left > 0 && schedule.next_us() < self.end_us {
            let linger_ends_us = schedule.next_us().saturating_add(self.linger_us).min(self.end_us);
            self.due_us = Some(self.fill(linger_ends_us).unwrap_or(linger_ends_us));
        }
        self.due_us
    }

    /// Adds the records that are scheduled up to `until_us`. If the round can take no more
    /// before then, returns when that happens.
    fn fill(&mut self, until_us: u64) -> Option<u64> {
        let mut last_us = None;
        while self.records_left > 0 {
            let (time_us, at_that_time) = match &self.schedule {
                Some(schedule) => (schedule.next_us(), 1),
                None => (until_us, self.records_left),
            };
            if time_us > until_us || time_us >= self.end_us {
                return None;
            }
            if !self.add(time_us, at_that_time) {
                return Some(time_us);
            }
            last_us = Some(time_us);
            self.schedule.iter_mut().for_each(Schedule::advance);
        }
        last_us
    }

    /// Adds up to `wanted` records to the next one's batch, and returns whether any fitted.
    #[inline]
    fn add(&mut self, scheduled_us: u64, wanted: u64) -> bool {
        let (plan, place, key_bytes) =
            (self.plan, self.placer.place, self.plan.placement.key_bytes());
        let (slot, wanted) = match plan.placement.keys() {
            Some(_) => (*self.slots.entry(place).or_insert(self.open.len()), 1),
            None => (0, wanted),
        };
        let held = self.open.get(slot).map(|draft| draft.bytes);
        let header_bytes = if held.is_none() { BatchBuilder::HEADER_BYTES } else { 0 };
        let room =
            (plan.batch_bytes.saturating_sub(BatchBuilder::HEADER_BYTES + held.unwrap_or(0)))
                .min(plan.round_bytes().saturating_sub(self.round_bytes + header_bytes));
        let (mut records, mut bytes, mut payload_bytes) = (0, 0, 0);
        plan.payloads.lengths_from(self.next_payload).all(|length| {
            let with_it = bytes + BatchBuilder::record_bytes_max(key_bytes + length);
            // A record that fits no batch leaves alone.
            let fits = with_it <= room || (records == 0 && self.open.is_empty());
            if fits {
                (records, bytes) = (records + 1, with_it);
                payload_bytes += length as u64;
            }
            fits && records < wanted
        });
        if records == 0 {
            return false;
        }
        if held.is_none() {
            self.open.push(Draft {
                place,
                entries: Vec::with_capacity(self.entries_hint),
                ..Draft::default()
            });
        }
        let (draft, first_payload) = (&mut self.open[slot], self.next_payload as u32);
        draft.entries.push(Entry {
            scheduled_us,
            records: records as u32,
            first_payload,
            key: self.placer.key,
        });
        draft.records += records;
        draft.payload_bytes += payload_bytes;
        draft.bytes += bytes;
        self.round_bytes += header_bytes + bytes;
        self.next_payload = plan.payloads.after_many(self.next_payload, records as usize);
        self.records_left -= records;
        self.placer.record_taken();
        true
    }

    /// Closes the round that is due. As in Kafka's producer, a late one takes what has come since.
    pub(crate) fn take(&mut self, now_us: u64) -> Vec<Draft> {
        self.fill(now_us);
        let next_bytes =
            BatchBuilder::record_bytes_max(self.plan.payloads.get(self.next_payload).len());
        let nearly_full_bytes = self.plan.batch_bytes.saturating_sub(next_bytes);
        self.placer.batch_taken(std::mem::take(&mut self.round_bytes), nearly_full_bytes);
        self.entries_hint = if let [only] = &self.open[..] { only.entries.len() } else { 0 };
        (self.due_us, self.linger_us) = (None, self.plan.linger_us);
        self.slots.clear();
        self.open.sort_unstable_by_key(|draft| draft.place);
        std::mem::take(&mut self.open)
    }

    pub(crate) fn build(&self, draft: &Draft, first_sequence: u64, builder: &mut BatchBuilder) {
        let (plan, mut sequence) = (self.plan, first_sequence);
        for &Entry { scheduled_us, records, first_payload, key } in &draft.entries {
            let (key, mut payload) =
                (plan.placement.keys().map(|keys| keys.text(key)), first_payload as usize);
            for _ in 0..records {
                let stamp =
                    Stamp { run: plan.run, producer: self.producer, sequence, scheduled_us };
                builder.push(key, plan.payloads.get(payload), stamp);
                (sequence, payload) = (sequence + 1, plan.payloads.after(payload));
            }
        }
    }

    /// Records that were scheduled before `now_us` and have not been taken.
    pub(crate) fn overdue(&self, now_us: u64) -> u64 {
        let entries = self.open.iter().flat_map(|draft| &draft.entries);
        let open = entries
            .filter(|entry| entry.scheduled_us < now_us)
            .map(|entry| u64::from(entry.records));
        let beyond = self
            .schedule
            .as_ref()
            .map_or(0, |schedule| schedule.records_before(now_us.min(self.end_us)));
        open.sum::<u64>() + beyond.min(self.records_left)
    }
}

#[cfg(test)]
mod tests;
