//! Which of a plan's producers run on this host, and where each may write.

use std::ops::Range;

use linerate_client::{Share, Topic};

use crate::placement::Placement;
use crate::plan::{Extent, Plan};

/// Producers keep their numbers, and so their schedules and payloads, however a run is shared out.
pub struct Crew {
    /// Each one's number and places.
    pub(crate) members: Vec<(u32, Range<usize>)>,
}

impl Crew {
    /// Producers are dealt out over the topics, and each belongs to the share that has its home
    /// partition. It writes only within that share, so that one host can verify all that it sent.
    pub fn of(plan: &Plan, topics: &[Topic], share: Share) -> Self {
        let own = share.of(0..topics.last().map_or(0, |topic| topic.places.end));
        let member = |producer: u32| {
            let (rank, topic) =
                (producer as usize / topics.len(), producer as usize % topics.len());
            let places = &topics[topic].places;
            let fellows = (plan.producers as usize - topic).div_ceil(topics.len());
            // A few producers are spaced out, or the first share would have them all.
            let home = places.start
                + if fellows < places.len() && share != Share::WHOLE {
                    rank * places.len() / fellows
                } else {
                    rank % places.len()
                };
            let reach = match plan.placement {
                Placement::Fixed => home..home + 1,
                _ => places.start.max(own.start)..places.end.min(own.end),
            };
            own.contains(&home).then_some((producer, reach))
        };
        Self { members: (0..plan.producers).filter_map(member).collect() }
    }

    pub fn producers(&self) -> u32 {
        self.members.len() as u32
    }

    /// How many records it is to send, if the plan has a number.
    pub fn records(&self, plan: &Plan) -> Option<u64> {
        let (Extent::Records(all), producers) = (plan.extent, u64::from(plan.producers)) else {
            return None;
        };
        let of = |producer: u32| all / producers + u64::from(u64::from(producer) < all % producers);
        Some(self.members.iter().map(|(producer, _)| of(*producer)).sum())
    }
}
