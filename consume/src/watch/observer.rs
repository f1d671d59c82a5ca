//! Takes the samples of one group. It only reads, and never joins.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use linerate_client::{
    Broker, ClientError, Clock, Connection, Coordinator, Isolation, OffsetQuery, Reply, Route,
};
use linerate_wire::messages::LATEST;

use super::describe::{committed_topics, membership};
use super::sample::{Membership, Oldest, PartitionSample, Sample};
use crate::committed::committed_offsets;
use crate::single_fetch::fetch_batches;

pub(super) struct Observer {
    group: String,
    clock: Clock,
    route: Arc<Route>,
    /// Whether it follows the group to whatever topics that reads.
    finds_topics: bool,
    coordinator: Coordinator,
    /// By node id. They are kept, since brokers limit how often clients connect.
    leaders: BTreeMap<Option<i32>, Connection>,
    /// Whether the route's partitions have had their first sample.
    has_sampled: bool,
}

impl Observer {
    pub(super) fn new(group: &str, route: Arc<Route>, clock: Clock) -> Self {
        let (finds_topics, coordinator) = (route.topics.is_empty(), Coordinator::of_group(group));
        Self {
            group: group.to_owned(),
            clock,
            route,
            finds_topics,
            coordinator,
            leaders: BTreeMap::new(),
            has_sampled: false,
        }
    }

    pub(super) fn partition_count(&self) -> usize {
        self.route.partition_count()
    }

    /// One attempt. After a failure, the next finds the brokers anew.
    pub(super) async fn sample(&mut self) -> Result<Sample, ClientError> {
        let sample = self.try_to_sample().await;
        if sample.is_err() {
            self.leaders.clear();
            self.route.refresh().await;
        }
        sample
    }

    async fn try_to_sample(&mut self) -> Result<Sample, ClientError> {
        let group = self.group.clone();
        let membership =
            self.coordinator.ask_once(&self.route, async |to| membership(to, &group).await).await?;
        if self.finds_topics {
            self.follow_topics(&membership).await?;
        }
        let route = Arc::clone(&self.route);
        let ask = async |to: &mut Connection| {
            committed_offsets(to, &group, &route, 0..route.partition_count()).await
        };
        // Commits come first, so that none can be beyond the ends.
        let committed = BTreeMap::from_iter(self.coordinator.ask_once(&route, ask).await?);
        let (mut partitions, is_first) = (Vec::new(), !self.has_sampled);
        for (leader, slots) in route.slots_by_leader() {
            let connection = self.connection_to(&leader).await?;
            let query = OffsetQuery { timestamp: LATEST, isolation: Isolation::ReadUncommitted };
            for (slot, end) in slots.iter().zip(route.offsets_at(connection, &slots, query).await?)
            {
                let ((topic, index), committed) =
                    (route.locate(*slot), committed.get(slot).copied());
                let oldest = match committed.filter(|offset| is_first && *offset < end) {
                    Some(offset) => oldest_at(connection, &route, (*slot, offset)).await?,
                    None => Oldest::Nothing,
                };
                partitions.push(PartitionSample {
                    key: (route.topics[topic].name.clone(), index),
                    committed,
                    end,
                    oldest,
                });
            }
        }
        self.has_sampled = true;
        Ok(Sample { time_us: self.clock.now_us(), membership, partitions })
    }

    async fn connection_to(
        &mut self,
        leader: &Arc<Broker>,
    ) -> Result<&mut Connection, ClientError> {
        let connection = match self.leaders.entry(leader.node_id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Connection::open(leader).await?),
        };
        connection.reopen_if_closed().await?;
        Ok(connection)
    }

    /// Adds what the members have been assigned. A group without members has only its commits to go by.
    async fn follow_topics(
        &mut self,
        Membership { members, .. }: &Membership,
    ) -> Result<(), ClientError> {
        let mut assigned = members.iter().flat_map(|member| &member.partitions);
        let mut names = BTreeSet::from_iter(assigned.clone().map(|(topic, _)| topic.clone()));
        if names.is_empty() && self.route.topics.is_empty() {
            names = self
                .coordinator
                .ask_once(&self.route, async |to| committed_topics(to, &self.group).await)
                .await?;
        } else if assigned.all(|(topic, index)| self.route.slot_of(topic, *index).is_some()) {
            return Ok(());
        }
        names.extend(self.route.topics.iter().map(|topic| topic.name.clone()));
        if !names.is_empty() {
            (self.route, self.has_sampled) =
                (Arc::new(self.route.to_topics(&Vec::from_iter(names)).await?), false);
        }
        Ok(())
    }
}

/// By the timestamp of the batch that holds the offset.
async fn oldest_at(
    leader: &mut Connection,
    route: &Route,
    at: (usize, i64),
) -> Result<Oldest, ClientError> {
    match fetch_batches(leader, route, at, 1, &mut Reply::default()).await {
        Ok(batches) => {
            let time_us = batches
                .first()
                .and_then(|batch| u64::try_from(batch.base_timestamp()).ok()?.checked_mul(1000));
            Ok(time_us.map_or(Oldest::Nothing, |time_us| Oldest::WrittenAt { time_us }))
        }
        Err(error @ ClientError::Refused { .. }) if !error.is_retriable() => Ok(Oldest::Unreadable),
        Err(error) => Err(error),
    }
}
