//! The groups that have members. Membership is not stored: after a restart, members join again.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use linerate_storage::GroupOffsets;
use linerate_wire::ErrorCode;
use linerate_wire::messages::*;

use super::group::{Client, Group};
use super::outbox::{Caller, Outbox};

/// Over all groups.
const MEMBERS_MAX: usize = 10_000;
const MEMBER_BYTES_MAX: usize = 16 << 20;
const PROTOCOLS_MAX: usize = 16;
const NAME_BYTES_MAX: usize = 255;
/// In one request.
const LEAVERS_MAX: usize = 1000;
const SESSION_TIMEOUT_MS: RangeInclusive<i32> = 100..=30 * 60 * 1000;
/// The protocol type reported for a group that has offsets and no members.
const CONSUMER: &str = "consumer";

#[derive(Default)]
pub(super) struct Coordinator {
    groups: BTreeMap<String, Group>,
    /// Member ids that have been handed out and not used yet, each with its expiry.
    offered_ids: BTreeMap<String, Instant>,
}

pub(super) fn is_group_id(id: &str) -> bool {
    (1..=NAME_BYTES_MAX).contains(&id.len())
}

fn new_id(client_id: &str) -> String {
    format!("{client_id:.100}-{:032x}", fastrand::u128(..))
}

impl Coordinator {
    fn group(&mut self, id: &str) -> Result<&mut Group, ErrorCode> {
        self.groups.get_mut(id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)
    }

    fn has_room(&self, more_bytes: usize) -> bool {
        more_bytes == 0
            || self.groups.values().map(Group::bytes).sum::<usize>() + more_bytes
                <= MEMBER_BYTES_MAX
    }

    pub(super) fn has_members(&self, id: &str) -> bool {
        self.groups.get(id).is_some_and(|group| group.member_count() > 0)
    }

    pub(super) fn join(
        &mut self,
        request: &JoinGroupRequest<'_>,
        client: Client<'_>,
        caller: Caller,
        now: Instant,
        outbox: &mut Outbox,
    ) {
        let members: usize = self.groups.values().map(Group::member_count).sum();
        let mut names = (request.protocols.iter().map(|protocol| protocol.name))
            .chain([request.protocol_type])
            .chain(request.instance_id);
        let bytes =
            request.protocols.iter().map(|protocol| protocol.name.len() + protocol.metadata.len());
        let outcome = if !is_group_id(request.group_id) {
            Err(ErrorCode::INVALID_GROUP_ID)
        } else if !SESSION_TIMEOUT_MS.contains(&request.session_timeout_ms) {
            Err(ErrorCode::INVALID_SESSION_TIMEOUT)
        } else if request.protocols.len() > PROTOCOLS_MAX
            || names.any(|name| name.len() > NAME_BYTES_MAX)
        {
            Err(ErrorCode::INVALID_REQUEST)
        } else if (request.member_id.is_empty() && members + self.offered_ids.len() >= MEMBERS_MAX)
            || !self.has_room(client.id.len() + bytes.sum::<usize>())
        {
            Err(ErrorCode::GROUP_MAX_SIZE_REACHED)
        } else if request.member_id.is_empty()
            && request.instance_id.is_none()
            && caller.header.version >= 4
        {
            // A new member gets its id before it joins (KIP-394), so its retries add no dead
            // members.
            let member_id = &new_id(client.id);
            self.offered_ids.insert(
                member_id.clone(),
                now + Duration::from_millis(request.session_timeout_ms as u64),
            );
            return outbox.answer(
                caller,
                &JoinGroupResponse {
                    error: ErrorCode::MEMBER_ID_REQUIRED,
                    member_id,
                    ..Default::default()
                },
            );
        } else {
            let (id, request) = match self.offered_ids.remove_entry(request.member_id) {
                Some((id, _)) => (id, JoinGroupRequest { member_id: "", ..request.clone() }),
                None => (new_id(client.id), request.clone()),
            };
            self.groups
                .entry(request.group_id.to_owned())
                .or_default()
                .join(&request, id, client, caller, now, outbox)
        };
        outcome.unwrap_or_else(|error| outbox.refuse_member(caller, error));
    }

    pub(super) fn sync(
        &mut self,
        request: &SyncGroupRequest<'_>,
        caller: Caller,
        now: Instant,
        outbox: &mut Outbox,
    ) {
        let bytes = request.assignments.iter().map(|assigned| assigned.assignment.len()).sum();
        let outcome = if self.has_room(bytes) {
            self.group(request.group_id).and_then(|group| group.sync(request, caller, now, outbox))
        } else {
            Err(ErrorCode::GROUP_MAX_SIZE_REACHED)
        };
        outcome.unwrap_or_else(|error| outbox.refuse_member(caller, error));
    }

    pub(super) fn heartbeat(
        &mut self,
        request: &HeartbeatRequest<'_>,
        now: Instant,
    ) -> HeartbeatResponse {
        let &HeartbeatRequest { group_id, generation, member_id, instance_id } = request;
        let outcome = self
            .group(group_id)
            .and_then(|group| group.heartbeat(member_id, instance_id, generation, now));
        HeartbeatResponse { throttle_time_ms: 0, error: ErrorCode::of(outcome) }
    }

    pub(super) fn leave<'a>(
        &mut self,
        request: &LeaveGroupRequest<'a>,
        now: Instant,
        outbox: &mut Outbox,
    ) -> LeaveGroupResponse<'a> {
        if request.members.len() > LEAVERS_MAX {
            return LeaveGroupResponse { error: ErrorCode::INVALID_REQUEST, ..Default::default() };
        }
        let mut leave = |leaving: &LeavingMember<'_>| {
            ErrorCode::of(
                self.group(request.group_id).and_then(|group| group.leave(leaving, now, outbox)),
            )
        };
        // Before version 3, a request names one member and has one error.
        let error = match request.members[..] {
            [] => leave(&LeavingMember { member_id: request.member_id, instance_id: None }),
            _ => ErrorCode::NONE,
        };
        let members = request.members.iter().map(|leaving| LeftMember {
            member_id: leaving.member_id,
            instance_id: leaving.instance_id,
            error: leave(leaving),
        });
        LeaveGroupResponse { throttle_time_ms: 0, error, members: members.collect() }
    }

    pub(super) fn permit_commit(
        &mut self,
        request: &OffsetCommitRequest<'_>,
        now: Instant,
    ) -> Result<(), ErrorCode> {
        if !is_group_id(request.group_id) {
            Err(ErrorCode::INVALID_GROUP_ID)
        } else if request.generation < 0 && !self.has_members(request.group_id) {
            Ok(())
        } else {
            self.group(request.group_id)?.permit_commit(request, now)
        }
    }

    /// Fails every waiting JoinGroup and SyncGroup, because the server is stopping.
    pub(super) fn refuse_all_waiting(&mut self, outbox: &mut Outbox) {
        for group in self.groups.values_mut() {
            group.refuse_waiting(ErrorCode::COORDINATOR_NOT_AVAILABLE, Instant::now(), outbox);
        }
    }

    pub(super) fn expire(&mut self, now: Instant, outbox: &mut Outbox) {
        self.offered_ids.retain(|_, lapses| now < *lapses);
        self.groups.retain(|_, group| {
            group.expire(now, outbox);
            group.member_count() > 0
        });
    }

    pub(super) fn list<'a>(&'a self, offsets: &'a GroupOffsets) -> ListGroupsResponse<'a> {
        let mut types = BTreeMap::from_iter(offsets.groups().map(|id| (id, CONSUMER)));
        types.extend(
            self.groups
                .iter()
                .filter(|(id, _)| self.has_members(id))
                .map(|(id, group)| (id.as_str(), group.protocol_type.as_str())),
        );
        let groups = types
            .into_iter()
            .map(|(group_id, protocol_type)| ListedGroup { group_id, protocol_type });
        ListGroupsResponse { groups: groups.collect(), ..Default::default() }
    }

    pub(super) fn describe<'a>(
        &'a self,
        request: &DescribeGroupsRequest<'a>,
        offsets: &GroupOffsets,
    ) -> DescribeGroupsResponse<'a> {
        let describe = |group_id: &'a str| match self.groups.get(group_id) {
            Some(group) if group.member_count() > 0 => group.describe(group_id),
            _ if offsets.has_group(group_id) => DescribedGroup {
                group_id,
                state: "Empty",
                protocol_type: CONSUMER,
                ..Default::default()
            },
            _ => DescribedGroup { group_id, state: "Dead", ..Default::default() },
        };
        let asked = BTreeSet::from_iter(request.group_ids.iter().copied());
        DescribeGroupsResponse {
            throttle_time_ms: 0,
            groups: asked.into_iter().map(describe).collect(),
        }
    }
}
