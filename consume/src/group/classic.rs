//! The classic protocol, in which all members join in rounds and one of them assigns.

use std::collections::{BTreeMap, BTreeSet};

use linerate_client::{ClientError, Connection, Reply, Route};
use linerate_wire::ErrorCode;
use linerate_wire::messages::*;

use super::member::{Member, milliseconds};
use crate::assignors::{self, Key, Subscriber};
use crate::plan;

/// The group has moved on, or has forgotten the member.
fn is_about_membership(error: ErrorCode) -> bool {
    matches!(
        error,
        ErrorCode::REBALANCE_IN_PROGRESS
            | ErrorCode::ILLEGAL_GENERATION
            | ErrorCode::UNKNOWN_MEMBER_ID
            | ErrorCode::MEMBER_ID_REQUIRED
    )
}

/// Fails on any error that is not about membership.
fn check(action: &'static str, group: &str, error: ErrorCode) -> Result<ErrorCode, ClientError> {
    if is_about_membership(error) {
        Ok(error)
    } else {
        ClientError::check(action, group, error).map(|()| error)
    }
}

/// A round that the member has joined.
struct Round {
    /// For its leader, each member's id and subscription. Otherwise empty.
    subscriptions: BTreeMap<String, Vec<u8>>,
}

impl Member<'_> {
    /// It ends only with an error.
    pub(super) async fn take_part_classically(&mut self) -> Result<(), ClientError> {
        loop {
            self.set_rebalancing(true);
            if self.settings.assignor == plan::Assignor::Range {
                self.keep_only(&BTreeSet::new()).await?;
            }
            let Some(round) = self.join().await? else { continue };
            let Some(assigned) = self.sync(round).await? else { continue };
            let has_lost_some = self.owned.keys().any(|slot| !assigned.contains(slot));
            self.keep_only(&assigned).await?;
            self.take_on(&assigned).await?;
            // What it has given up is assigned in another round.
            if !has_lost_some {
                self.set_rebalancing(false);
                self.stay().await?;
            }
        }
    }

    async fn keep_only(&mut self, kept: &BTreeSet<usize>) -> Result<(), ClientError> {
        while !self.stop_reading(kept).await {
            self.heartbeat().await?;
        }
        self.give_up(kept, true).await
    }

    /// Until the next rebalance.
    async fn stay(&mut self) -> Result<(), ClientError> {
        loop {
            self.commit_until_heartbeat().await?;
            match self.heartbeat().await? {
                ErrorCode::NONE => {}
                error => return self.react_to(error).await,
            }
        }
    }

    async fn react_to(&mut self, error: ErrorCode) -> Result<(), ClientError> {
        let id = self.id.clone();
        match error {
            ErrorCode::UNKNOWN_MEMBER_ID => self.forget_membership().await,
            ErrorCode::ILLEGAL_GENERATION => self.forget_membership().await.map(|()| self.id = id),
            _ => Ok(()),
        }
    }

    async fn heartbeat(&mut self) -> Result<ErrorCode, ClientError> {
        let group_id = self.pool.group.as_str();
        let request = HeartbeatRequest {
            group_id,
            generation: self.generation,
            member_id: &self.id,
            instance_id: None,
        };
        let ask = async |to: &mut Connection| {
            check(
                "keep a member in the group",
                group_id,
                to.call(&request, &mut Reply::default()).await?.error,
            )
        };
        self.coordinator.ask(&self.common.route, ask).await
    }

    /// `None` if it has to join again.
    async fn join(&mut self) -> Result<Option<Round>, ClientError> {
        let route = &*self.common.route;
        let group_id = self.pool.group.as_str();
        let settings = self.settings;
        let owned = route.by_topic(self.owned.keys().map(|slot| (*slot, |index| index)));
        let subscription = Subscription {
            topics: self.topic_names(),
            user_data: &[],
            owned: owned.map(|(name, partitions)| TopicPartitions { name, partitions }).collect(),
            generation: if self.owned.is_empty() { -1 } else { self.generation },
        };
        let metadata = subscription.encode();
        let request = JoinGroupRequest {
            group_id,
            session_timeout_ms: milliseconds(settings.session_timeout),
            rebalance_timeout_ms: milliseconds(settings.rebalance_timeout),
            member_id: &self.id,
            instance_id: None,
            protocol_type: "consumer",
            protocols: vec![GroupProtocol { name: settings.assignor.name(), metadata: &metadata }],
        };
        let ask = async |to: &mut Connection| {
            let mut reply = Reply::default();
            let joined = to.call_and_wait(&request, &mut reply, settings.rebalance_timeout).await?;
            let subscriptions = joined
                .members
                .iter()
                .map(|member| (member.member_id.to_owned(), member.metadata.to_vec()))
                .collect();
            Ok((
                check("admit a member to the group", group_id, joined.error)?,
                joined.member_id.to_owned(),
                joined.generation,
                Round { subscriptions },
            ))
        };
        let (error, id, generation, round) = self.coordinator.ask(route, ask).await?;
        match error {
            ErrorCode::NONE => (self.id, self.generation) = (id, generation),
            ErrorCode::MEMBER_ID_REQUIRED => self.id = id,
            error => self.react_to(error).await?,
        }
        Ok((error == ErrorCode::NONE).then_some(round))
    }

    /// Its partitions, or `None` if it has to join again.
    async fn sync(&mut self, round: Round) -> Result<Option<BTreeSet<usize>>, ClientError> {
        let route = &*self.common.route;
        let group_id = self.pool.group.as_str();
        let settings = self.settings;
        let assignments = assign(&round, settings.assignor, route).await?;
        let assignments = round
            .subscriptions
            .keys()
            .zip(&assignments)
            .map(|(member_id, assignment)| MemberAssignment { member_id, assignment });
        let request = SyncGroupRequest {
            group_id,
            generation: self.generation,
            member_id: &self.id,
            instance_id: None,
            assignments: assignments.collect(),
        };
        let ask = async |to: &mut Connection| {
            let mut reply = Reply::default();
            let synced = to.call_and_wait(&request, &mut reply, settings.rebalance_timeout).await?;
            let assigned = Assignment::decode(synced.assignment)
                .map_err(|error| to.broker().not_kafka(error))?
                .topics;
            let slots = assigned.iter().flat_map(|topic| {
                topic.partitions.iter().filter_map(|index| route.slot_of(topic.name, *index))
            });
            Ok((check("admit a member to the group", group_id, synced.error)?, slots.collect()))
        };
        let (error, assigned) = self.coordinator.ask(route, ask).await?;
        self.react_to(error).await?;
        Ok((error == ErrorCode::NONE).then_some(assigned))
    }

    pub(super) async fn leave_classically(&mut self) -> Result<(), ClientError> {
        let members = vec![LeavingMember { member_id: &self.id, instance_id: None }];
        let request =
            LeaveGroupRequest { group_id: &self.pool.group, member_id: &self.id, members };
        let ask =
            async |to: &mut Connection| to.call(&request, &mut Reply::default()).await.map(drop);
        self.coordinator.ask_once(&self.common.route, ask).await
    }
}

/// Each member's assignment, in the order of their ids.
async fn assign(
    round: &Round,
    protocol: plan::Assignor,
    route: &Route,
) -> Result<Vec<Vec<u8>>, ClientError> {
    let subscriber = |bytes| {
        let Subscription { topics, owned, generation, .. } =
            Subscription::decode(bytes).unwrap_or_default();
        let owned = owned
            .iter()
            .flat_map(|topic| topic.partitions.iter().map(|index| (topic.name, *index)));
        Subscriber { topics: topics.into_iter().collect(), owned: owned.collect(), generation }
    };
    let members = Vec::from_iter(round.subscriptions.values().map(Vec::as_slice).map(subscriber));
    let mut counts = BTreeMap::from_iter(
        route.topics.iter().map(|topic| (topic.name.as_str(), topic.slots.len())),
    );
    // Members that are not linerate's may read other topics too.
    let others = Vec::from_iter(BTreeSet::from_iter(
        members
            .iter()
            .flat_map(|member| &member.topics)
            .copied()
            .filter(|topic| !counts.contains_key(topic)),
    ));
    if !others.is_empty() {
        counts.extend(others.iter().copied().zip(route.partition_counts(&others).await?));
    }
    let assigned = match protocol {
        plan::Assignor::Range => assignors::range(&members, &counts),
        _ => assignors::cooperative_sticky(&members, &counts),
    };
    let topic = |keys: &[Key<'_>]| {
        (keys[0].0.to_owned(), Vec::from_iter(keys.iter().map(|(_, index)| *index)))
    };
    let encode = |keys: &Vec<Key<'_>>| {
        let topics = Vec::from_iter(keys.chunk_by(|a, b| a.0 == b.0).map(topic));
        let topics = topics
            .iter()
            .map(|(name, partitions)| TopicPartitions { name, partitions: partitions.clone() });
        Assignment { topics: topics.collect(), user_data: &[] }.encode()
    };
    Ok(assigned.iter().map(encode).collect())
}
