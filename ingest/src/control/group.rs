//! One classic consumer group. It is handed requests and the time, and hands back answers.
//!
//! ```text
//!            a member joins, leaves or falls silent
//!   Stable ------------------------------------------> Joining
//!     ^                                                   | all have joined, or time is up
//!     `------------- the leader assigns ------------- Syncing
//! ```

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use linerate_wire::ErrorCode;
use linerate_wire::messages::*;

use super::outbox::{Caller, Outbox};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Stable,
    Joining {
        deadline: Instant,
    },
    Syncing {
        deadline: Instant,
    },
}

struct Member {
    instance_id: Option<String>,
    client_id: String,
    client_host: String,
    session_timeout: Duration,
    rebalance_timeout: Duration,
    /// Each protocol's name and metadata, in order of preference.
    protocols: Vec<(String, Vec<u8>)>,
    assignment: Vec<u8>,
    last_heard: Instant,
    /// Its JoinGroup or SyncGroup request, while that waits for an answer.
    waiting: Option<Caller>,
}

impl Member {
    fn metadata(&self, protocol: &str) -> Option<&[u8]> {
        self.protocols.iter().find(|(name, _)| name == protocol).map(|(_, metadata)| &metadata[..])
    }
}

/// Who sent a request.
pub(super) struct Client<'a> {
    pub(super) id: &'a str,
    pub(super) host: String,
}

#[derive(Default)]
pub(super) struct Group {
    phase: Phase,
    generation: i32,
    pub(super) protocol_type: String,
    protocol: String,
    leader_id: String,
    members: BTreeMap<String, Member>,
}

impl Group {
    pub(super) fn member_count(&self) -> usize {
        self.members.len()
    }

    /// The memory that its members' metadata and assignments take.
    pub(super) fn bytes(&self) -> usize {
        let protocols = |member: &Member| {
            member
                .protocols
                .iter()
                .map(|(name, metadata)| name.len() + metadata.len())
                .sum::<usize>()
        };
        self.members
            .values()
            .map(|member| member.client_id.len() + member.assignment.len() + protocols(member))
            .sum()
    }

    fn holder_of(&self, instance_id: Option<&str>) -> Option<&String> {
        let instance_id = Some(instance_id?);
        self.members
            .iter()
            .find(|(_, member)| member.instance_id.as_deref() == instance_id)
            .map(|(id, _)| id)
    }

    fn member(&mut self, id: &str, instance_id: Option<&str>) -> Result<&mut Member, ErrorCode> {
        if self.holder_of(instance_id).is_some_and(|holder| holder != id) {
            return Err(ErrorCode::FENCED_INSTANCE_ID);
        }
        self.members.get_mut(id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)
    }

    /// Renews a member's session, and checks that it is of the current generation.
    fn note_heartbeat(
        &mut self,
        id: &str,
        instance_id: Option<&str>,
        generation: i32,
        now: Instant,
    ) -> Result<(), ErrorCode> {
        self.member(id, instance_id)?.last_heard = now;
        if generation == self.generation { Ok(()) } else { Err(ErrorCode::ILLEGAL_GENERATION) }
    }

    /// `new_id` is for a member that has none yet. Unless this fails, the answer comes later.
    pub(super) fn join(
        &mut self,
        request: &JoinGroupRequest<'_>,
        new_id: String,
        client: Client<'_>,
        caller: Caller,
        now: Instant,
        outbox: &mut Outbox,
    ) -> Result<(), ErrorCode> {
        let (id, replaced) = match request.member_id {
            "" => (new_id, self.holder_of(request.instance_id).cloned()),
            id => {
                (self.member(id, request.instance_id).map(|_| id.to_owned())?, Some(id.to_owned()))
            }
        };
        let others = || self.members.iter().filter(|(id, _)| Some(*id) != replaced.as_ref());
        let is_common = |protocol: &GroupProtocol<'_>| {
            others().all(|(_, other)| other.metadata(protocol.name).is_some())
        };
        if !request.protocols.iter().any(is_common)
            || (others().next().is_some() && request.protocol_type != self.protocol_type)
        {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        let milliseconds = |field: i32| u64::try_from(field).ok().map(Duration::from_millis);
        let session_timeout = milliseconds(request.session_timeout_ms).unwrap_or_default();
        let member = Member {
            instance_id: request.instance_id.map(str::to_owned),
            client_id: client.id.to_owned(),
            client_host: client.host,
            session_timeout,
            rebalance_timeout: milliseconds(request.rebalance_timeout_ms)
                .unwrap_or(session_timeout),
            protocols: request
                .protocols
                .iter()
                .map(|protocol| (protocol.name.to_owned(), protocol.metadata.to_vec()))
                .collect(),
            assignment: Vec::new(),
            last_heard: now,
            waiting: None,
        };
        self.protocol_type = request.protocol_type.to_owned();
        if let Some(replaced) = replaced {
            let error = if replaced == id {
                ErrorCode::REBALANCE_IN_PROGRESS
            } else {
                ErrorCode::FENCED_INSTANCE_ID
            };
            self.remove(&replaced, error, outbox);
        }
        self.members.insert(id.clone(), member);
        self.begin_rebalance(now, outbox);
        self.member(&id, None)?.waiting = Some(caller);
        self.finish_joining(now, outbox);
        Ok(())
    }

    /// Unless this fails, the answer comes once the leader has assigned.
    pub(super) fn sync(
        &mut self,
        request: &SyncGroupRequest<'_>,
        caller: Caller,
        now: Instant,
        outbox: &mut Outbox,
    ) -> Result<(), ErrorCode> {
        self.heartbeat(request.member_id, request.instance_id, request.generation, now)?;
        if let Some(earlier) = self.member(request.member_id, None)?.waiting.replace(caller) {
            outbox.refuse_member(earlier, ErrorCode::REBALANCE_IN_PROGRESS);
        }
        if self.phase != Phase::Stable && request.member_id == self.leader_id {
            for assigned in &request.assignments {
                if let Some(member) = self.members.get_mut(assigned.member_id) {
                    member.assignment = assigned.assignment.to_vec();
                }
            }
            self.phase = Phase::Stable;
        }
        for member in self.members.values_mut().filter(|_| self.phase == Phase::Stable) {
            if let Some(caller) = member.waiting.take() {
                member.last_heard = now;
                outbox.answer(
                    caller,
                    &SyncGroupResponse { assignment: &member.assignment, ..Default::default() },
                );
            }
        }
        Ok(())
    }

    pub(super) fn heartbeat(
        &mut self,
        id: &str,
        instance_id: Option<&str>,
        generation: i32,
        now: Instant,
    ) -> Result<(), ErrorCode> {
        self.note_heartbeat(id, instance_id, generation, now)?;
        if matches!(self.phase, Phase::Joining { .. }) {
            Err(ErrorCode::REBALANCE_IN_PROGRESS)
        } else {
            Ok(())
        }
    }

    /// Members may commit while they rejoin, but not while they wait for their new assignment.
    pub(super) fn permit_commit(
        &mut self,
        request: &OffsetCommitRequest<'_>,
        now: Instant,
    ) -> Result<(), ErrorCode> {
        self.note_heartbeat(request.member_id, request.instance_id, request.generation, now)?;
        if matches!(self.phase, Phase::Syncing { .. }) {
            Err(ErrorCode::REBALANCE_IN_PROGRESS)
        } else {
            Ok(())
        }
    }

    /// An admin client may name a static member by its instance id alone.
    pub(super) fn leave(
        &mut self,
        leaving: &LeavingMember<'_>,
        now: Instant,
        outbox: &mut Outbox,
    ) -> Result<(), ErrorCode> {
        let holder = self.holder_of(leaving.instance_id).filter(|_| leaving.member_id.is_empty());
        let id = holder.map_or(leaving.member_id, String::as_str).to_owned();
        self.member(&id, leaving.instance_id)?;
        self.remove_and_rebalance(&[id], now, outbox);
        Ok(())
    }

    /// Drops members that have fallen silent, or that hold up a rebalance beyond its deadline.
    pub(super) fn expire(&mut self, now: Instant, outbox: &mut Outbox) {
        let is_overdue = matches!(self.phase, Phase::Joining { deadline } | Phase::Syncing { deadline } if now >= deadline);
        let is_gone = |member: &Member| {
            member.waiting.is_none()
                && (is_overdue || now >= member.last_heard + member.session_timeout)
        };
        let gone = Vec::from_iter(
            self.members.iter().filter(|(_, member)| is_gone(member)).map(|(id, _)| id.clone()),
        );
        if !gone.is_empty() {
            self.remove_and_rebalance(&gone, now, outbox);
        }
    }

    fn remove_and_rebalance(&mut self, ids: &[String], now: Instant, outbox: &mut Outbox) {
        ids.iter().for_each(|id| self.remove(id, ErrorCode::UNKNOWN_MEMBER_ID, outbox));
        self.begin_rebalance(now, outbox);
        self.finish_joining(now, outbox);
    }

    fn remove(&mut self, id: &str, error: ErrorCode, outbox: &mut Outbox) {
        if let Some(caller) = self.members.remove(id).and_then(|member| member.waiting) {
            outbox.refuse_member(caller, error);
        }
    }

    fn begin_rebalance(&mut self, now: Instant, outbox: &mut Outbox) {
        if !matches!(self.phase, Phase::Joining { .. }) {
            self.refuse_waiting(ErrorCode::REBALANCE_IN_PROGRESS, now, outbox);
            self.phase = Phase::Joining { deadline: self.deadline(now) };
        }
    }

    /// Fails the waiting requests. Those members' sessions are renewed, since they could not send
    /// heartbeats while they waited.
    pub(super) fn refuse_waiting(&mut self, error: ErrorCode, now: Instant, outbox: &mut Outbox) {
        for member in self.members.values_mut() {
            if let Some(caller) = member.waiting.take() {
                member.last_heard = now;
                outbox.refuse_member(caller, error);
            }
        }
    }

    fn deadline(&self, now: Instant) -> Instant {
        now + self.members.values().map(|member| member.rebalance_timeout).max().unwrap_or_default()
    }

    /// Starts the next generation, if every member has joined.
    fn finish_joining(&mut self, now: Instant, outbox: &mut Outbox) {
        let leader = self.members.get_key_value(&self.leader_id).or(self.members.first_key_value());
        let Some((leader_id, leader)) =
            leader.filter(|_| self.members.values().all(|member| member.waiting.is_some()))
        else {
            return;
        };
        let is_common =
            |name: &&String| self.members.values().all(|member| member.metadata(name).is_some());
        let protocol = leader.protocols.iter().map(|(name, _)| name).find(is_common);
        self.protocol = protocol.expect("a member is admitted only with a common protocol").clone();
        self.leader_id = leader_id.clone();
        self.generation = self.generation.wrapping_add(1).max(1);
        self.phase = Phase::Syncing { deadline: self.deadline(now) };
        for (member_id, caller) in
            self.members.iter().filter_map(|(id, member)| Some((id, member.waiting?)))
        {
            let members = self.members.iter().filter(|_| *member_id == self.leader_id).map(
                |(member_id, member)| JoinedMember {
                    member_id,
                    instance_id: member.instance_id.as_deref(),
                    metadata: member.metadata(&self.protocol).unwrap_or_default(),
                },
            );
            let generation = self.generation;
            let protocol = &self.protocol;
            let leader_id = &self.leader_id;
            outbox.answer(
                caller,
                &JoinGroupResponse {
                    generation,
                    protocol,
                    leader_id,
                    member_id,
                    members: members.collect(),
                    ..Default::default()
                },
            );
        }
        for member in self.members.values_mut() {
            member.waiting = None;
            member.last_heard = now;
            member.assignment = Vec::new();
        }
    }

    pub(super) fn describe<'a>(&'a self, group_id: &'a str) -> DescribedGroup<'a> {
        let members = self.members.iter().map(|(member_id, member)| DescribedMember {
            member_id,
            instance_id: member.instance_id.as_deref(),
            client_id: &member.client_id,
            client_host: &member.client_host,
            metadata: member.metadata(&self.protocol).unwrap_or_default(),
            assignment: &member.assignment,
        });
        let state = match self.phase {
            Phase::Stable => "Stable",
            Phase::Joining { .. } => "PreparingRebalance",
            Phase::Syncing { .. } => "CompletingRebalance",
        };
        DescribedGroup {
            group_id,
            state,
            protocol_type: &self.protocol_type,
            protocol: &self.protocol,
            members: members.collect(),
            ..Default::default()
        }
    }
}
