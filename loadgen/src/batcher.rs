//! One producer's batching. It looks ahead in the schedule to learn when its next batch is due,
//! so a producer wakes once for each batch and not once for each record.

use linerate_wire::{BatchBuilder, Stamp};

use crate::plan::{Extent, Plan};
use crate::schedule::Schedule;

/// A batch that has been built.
pub(crate) struct Sent {
    pub(crate) sequences: std::ops::Range<u64>,
    pub(crate) payload_bytes: u64,
    /// Each scheduled time, with how many records have it.
    pub(crate) times: Vec<(u64, u32)>,
}

pub(crate) struct Batcher<'a> {
    plan: &'a Plan,
    producer: u32,
    schedule: Option<Schedule>,
    end_us: u64,
    records_left: u64,
    linger_us: u64,
    next_sequence: u64,
    /// The payload of the open batch's first record, and the one after its last.
    first_payload: usize,
    next_payload: usize,
    times: Vec<(u64, u32)>,
    bytes: usize,
    /// When the open batch closes, once that has been worked out.
    due_us: Option<u64>,
}

impl<'a> Batcher<'a> {
    pub(crate) fn new(plan: &'a Plan, producer: u32, start_us: u64) -> Self {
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
        let random =
            fastrand::Rng::with_seed(fastrand::Rng::with_seed(plan.seed).u64(..) ^ index).fork();
        Self {
            plan,
            producer,
            schedule: plan
                .pace
                .map(|pace| Schedule::new(pace, producer, plan.producers, start_us, random)),
            end_us,
            records_left,
            // Real front ends did not all start at once. A shorter first linger spreads them out.
            linger_us: plan.linger_us * (index + 1) / producers,
            next_sequence: 0,
            first_payload: first_payload as usize,
            next_payload: first_payload as usize,
            times: Vec::new(),
            bytes: BatchBuilder::HEADER_BYTES,
            due_us: None,
        }
    }

    /// When the next batch should leave, unless there are no more.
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

    /// Adds the records that are scheduled up to `until_us`. If the batch can take no more
    /// before then, returns when that happens.
    fn fill(&mut self, until_us: u64) -> Option<u64> {
        while self.records_left > 0 {
            let (time_us, at_that_time) = match &self.schedule {
                Some(schedule) => (schedule.next_us(), 1),
                None => (until_us, self.records_left),
            };
            if time_us > until_us || time_us >= self.end_us {
                return None;
            }
            let count = self.take_payloads(at_that_time);
            if count == 0 {
                return Some(time_us);
            }
            self.times.push((time_us, count));
            self.schedule.iter_mut().for_each(Schedule::advance);
        }
        self.times.last().map(|(time_us, _)| *time_us)
    }

    /// Takes up to `wanted` for the open batch, and returns how many fitted.
    #[inline]
    fn take_payloads(&mut self, wanted: u64) -> u32 {
        let (payloads, mut count) = (&self.plan.payloads, 0);
        let (mut next, mut bytes) = (self.next_payload, self.bytes);
        while u64::from(count) < wanted {
            let with_it = bytes + BatchBuilder::record_bytes_max(payloads.get(next).len());
            if with_it > self.plan.batch_bytes && bytes > BatchBuilder::HEADER_BYTES {
                break;
            }
            (next, bytes, count) = (payloads.after(next), with_it, count + 1);
        }
        (self.next_payload, self.bytes) = (next, bytes);
        self.records_left -= u64::from(count);
        count
    }

    /// Builds the batch that is due. As in Kafka's producer, a late one takes what has come since.
    pub(crate) fn build(&mut self, now_us: u64, builder: &mut BatchBuilder) -> Sent {
        self.fill(now_us);
        let (first_sequence, mut payload_bytes) = (self.next_sequence, 0);
        for &(scheduled_us, count) in &self.times {
            for _ in 0..count {
                let payload = self.plan.payloads.get(self.first_payload);
                builder.push(
                    payload,
                    Stamp {
                        run: self.plan.run,
                        producer: self.producer,
                        sequence: self.next_sequence,
                        scheduled_us,
                    },
                );
                payload_bytes += payload.len() as u64;
                self.next_sequence += 1;
                self.first_payload = self.plan.payloads.after(self.first_payload);
            }
        }
        (self.bytes, self.due_us, self.linger_us) =
            (BatchBuilder::HEADER_BYTES, None, self.plan.linger_us);
        let next_times = Vec::with_capacity(self.times.len());
        Sent {
            sequences: first_sequence..self.next_sequence,
            payload_bytes,
            times: std::mem::replace(&mut self.times, next_times),
        }
    }

    /// Records that were scheduled before `now_us` and have not been built.
    pub(crate) fn overdue(&self, now_us: u64) -> u64 {
        let open = self
            .times
            .iter()
            .filter(|(time_us, _)| *time_us < now_us)
            .map(|(_, count)| u64::from(*count));
        let beyond = self
            .schedule
            .as_ref()
            .map_or(0, |schedule| schedule.records_before(now_us.min(self.end_us)));
        open.sum::<u64>() + beyond.min(self.records_left)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Arrivals, Pace, Payloads};

    /// A record a millisecond, from time 0.
    fn plan(producers: u32, extent: Extent) -> Plan {
        Plan {
            run: 1,
            producers,
            pace: Some(Pace { records_per_second: 1000.0, arrivals: Arrivals::Constant }),
            extent,
            linger_us: 2500,
            batch_bytes: 1 << 16,
            compression: Default::default(),
            in_flight: 1,
            acks: 1,
            seed: 0,
            payloads: Payloads::lines(b"a\nb\nc\nd\ne\nf\ng"),
        }
    }

    /// Each batch's due time and its records' times in milliseconds, when none leaves before
    /// `blocked_until_us`. Also every payload.
    fn batches(
        plan: &Plan,
        producer: u32,
        blocked_until_us: u64,
    ) -> (Vec<(u64, Vec<u64>)>, Vec<u8>) {
        let (mut batcher, mut builder) = (Batcher::new(plan, producer, 0), BatchBuilder::default());
        let (mut batches, mut payloads) = (Vec::new(), Vec::new());
        while let Some(due_us) = batcher.due_us(0) {
            batcher.build(due_us.max(blocked_until_us), &mut builder);
            let batch = linerate_wire::CheckedBatch::new(builder.finish()).unwrap().batch();
            assert!(batch.bytes().len() <= plan.batch_bytes || batch.record_count() == 1);
            let mut times = Vec::new();
            let walk = batch.for_each_record(|record| {
                let stamp = Stamp::decode(record.stamp.unwrap()).unwrap();
                assert_eq!(stamp.sequence, payloads.len() as u64);
                times.push(stamp.scheduled_us / 1000);
                payloads.extend(record.value);
            });
            walk.unwrap();
            batches.push((due_us, times));
        }
        (batches, payloads)
    }

    #[test]
    fn a_batch_leaves_when_its_linger_or_the_run_ends() {
        let (batches, _) = batches(&plan(1, Extent::Microseconds(7000)), 0, 0);
        assert_eq!(batches, [(2500, vec![0, 1, 2]), (5500, vec![3, 4, 5]), (7000, vec![6])]);
    }

    #[test]
    fn a_full_batch_leaves_early_and_an_oversized_record_leaves_alone() {
        let mut plan = plan(1, Extent::Records(4));
        plan.batch_bytes = 61 + 2 * BatchBuilder::record_bytes_max(1);
        assert_eq!(batches(&plan, 0, 0).0, [(2000, vec![0, 1]), (3000, vec![2, 3])]);
        plan.batch_bytes = 1;
        assert_eq!(batches(&plan, 0, 0).0.len(), 4);
    }

    #[test]
    fn a_stall_changes_no_record_s_time() {
        let (batches, _) = batches(&plan(1, Extent::Microseconds(8000)), 0, 5200);
        assert_eq!(batches, [(2500, vec![0, 1, 2, 3, 4, 5]), (8000, vec![6, 7])]);
        assert_eq!(Batcher::new(&plan(1, Extent::Microseconds(8000)), 0, 0).overdue(9000), 8);
    }

    #[test]
    fn producers_share_a_record_count_and_a_file_exactly() {
        for producers in [1, 3, 7, 20] {
            let plan = Plan { pace: None, ..plan(producers, Extent::Records(9)) };
            let sent =
                Vec::from_iter((0..producers).flat_map(|producer| batches(&plan, producer, 0).1));
            assert_eq!(sent, b"abcdefgab", "{producers} producers");
        }
    }
}
