//! Asks a group's coordinator for its members.

use linerate_client::{ClientError, Connection, Reply};
use linerate_wire::messages::*;
use linerate_wire::{Api, ErrorCode};

const ACTION: &str = "describe the group";

/// A topic's name, and a partition of it.
pub(crate) type Key = (String, i32);

#[derive(Default)]
pub(crate) struct Membership {
    pub(crate) protocol: String,
    /// While it is not, the members' partitions may be unknown.
    pub(crate) is_stable: bool,
    /// Whether its consumers join it. Those that assign themselves partitions only commit.
    pub(crate) is_joined: bool,
    pub(crate) members: Vec<Member>,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Member {
    pub(crate) id: String,
    pub(crate) client_id: String,
    pub(crate) host: String,
    pub(crate) partitions: Vec<Key>,
}

fn keys<'a>(topics: impl Iterator<Item = (&'a str, &'a Vec<i32>)>) -> Vec<Key> {
    let mut keys = Vec::from_iter(
        topics.flat_map(|(name, indices)| indices.iter().map(|index| (name.to_owned(), *index))),
    );
    keys.sort();
    keys
}

/// A group that does not exist has no members.
pub(crate) async fn membership(
    coordinator: &mut Connection,
    group: &str,
) -> Result<Membership, ClientError> {
    let request = DescribeGroupsRequest { group_ids: vec![group], include_operations: false };
    let mut reply = Reply::default();
    let described = coordinator.call(&request, &mut reply).await?.groups.pop().unwrap_or_default();
    // Kafka calls a group dead if it is not a classic one.
    if described.state == "Dead" || described.error == ErrorCode::GROUP_ID_NOT_FOUND {
        return broker_assigned_membership(coordinator, group).await;
    }
    ClientError::check(ACTION, group, described.error)?;
    let member = |member: &DescribedMember<'_>| {
        let assigned = Assignment::decode(member.assignment).unwrap_or_default().topics;
        Member {
            id: member.member_id.to_owned(),
            client_id: member.client_id.to_owned(),
            host: member.client_host.trim_start_matches('/').to_owned(),
            partitions: keys(assigned.iter().map(|topic| (topic.name, &topic.partitions))),
        }
    };
    Ok(Membership {
        protocol: described.protocol.to_owned(),
        is_joined: !described.protocol_type.is_empty(),
        is_stable: matches!(described.state, "Stable" | "Empty"),
        members: described.members.iter().map(member).collect(),
    })
}

async fn broker_assigned_membership(
    coordinator: &mut Connection,
    group: &str,
) -> Result<Membership, ClientError> {
    let nobody = Membership { is_stable: true, ..Membership::default() };
    if !coordinator.speaks(Api::ConsumerGroupDescribe) {
        return Ok(nobody);
    }
    let request =
        ConsumerGroupDescribeRequest { group_ids: vec![group], include_operations: false };
    let mut reply = Reply::default();
    let described = coordinator.call(&request, &mut reply).await?.groups.pop().unwrap_or_default();
    if matches!(described.error, ErrorCode::GROUP_ID_NOT_FOUND | ErrorCode::UNSUPPORTED_VERSION) {
        return Ok(nobody);
    }
    ClientError::check(ACTION, group, described.error)?;
    let member = |member: &ConsumerGroupMember<'_>| Member {
        id: member.member_id.to_owned(),
        client_id: member.client_id.to_owned(),
        host: member.client_host.trim_start_matches('/').to_owned(),
        partitions: keys(
            member.assignment.topics.iter().map(|topic| (topic.name, &topic.partitions)),
        ),
    };
    Ok(Membership {
        protocol: "consumer".to_owned(),
        is_joined: true,
        is_stable: matches!(described.state, "Stable" | "Empty"),
        members: described.members.iter().map(member).collect(),
    })
}
