//! Which of a plan's producers run on this host, and where each may write.

use std::ops::Range;

use linerate_client::{Share, Topic};

use crate::placement::Placement;
use crate::plan::{Extent, Plan};

/// Producers keep their numbers, and so their schedules and payloads, however a run is shared out.
pub struct ProducerAssignment {
    /// Each producer's number, and the partition slots that it may write to.
    pub(crate) producers: Vec<(u32, Range<usize>)>,
}

impl ProducerAssignment {
    /// Producers are spread round-robin over the topics, and each runs on the host whose share has
    /// its home partition. It writes only within that share, so that one host can verify all that
    /// it sent. With fewer producers than topics, each has a range of topics.
    pub fn of(plan: &Plan, topics: &[Topic], share: Share) -> Self {
        let own = share.of(0..topics.last().map_or(0, |topic| topic.slots.end));
        let member = |producer: u32| {
            let rank = producer as usize / topics.len();
            let topic = producer as usize % topics.len();
            let slots = &topics[topic].slots;
            let topic_producers = (plan.producers as usize - topic).div_ceil(topics.len());
            // With fewer producers than partitions, space them out, or the first share would have
            // them all.
            let home = slots.start
                + if topic_producers < slots.len() && share != Share::WHOLE {
                    rank * slots.len() / topic_producers
                } else {
                    rank % slots.len()
                };
            let writable_slots = match plan.placement {
                Placement::Fixed => home..home + 1,
                _ => slots.start.max(own.start)..slots.end.min(own.end),
            };
            own.contains(&home).then_some((producer, writable_slots))
        };
        let first_slot = |producer: u32| {
            let topic = producer as usize * topics.len() / plan.producers as usize;
            topics.get(topic).map_or(usize::MAX, |topic| topic.slots.start)
        };
        let with_many_topics = |producer: u32| {
            // The share's first producer also takes what another host's leaves at its start.
            let is_first = producer == 0 || first_slot(producer - 1) < own.start;
            let start = if is_first { own.start } else { first_slot(producer) };
            own.contains(&first_slot(producer))
                .then(|| (producer, start..first_slot(producer + 1).min(own.end)))
        };
        let producers = match (plan.producers as usize) < topics.len() {
            true => (0..plan.producers).filter_map(with_many_topics).collect(),
            false => (0..plan.producers).filter_map(member).collect(),
        };
        Self { producers }
    }

    pub fn producers(&self) -> u32 {
        self.producers.len() as u32
    }

    /// How many records it is to send, if the plan has a number.
    pub fn records(&self, plan: &Plan) -> Option<u64> {
        let (Extent::Records(all), producers) = (plan.extent, u64::from(plan.producers)) else {
            return None;
        };
        let of = |producer: u32| all / producers + u64::from(u64::from(producer) < all % producers);
        Some(self.producers.iter().map(|(producer, _)| of(*producer)).sum())
    }
}
