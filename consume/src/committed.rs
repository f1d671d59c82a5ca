//! Asks a group's coordinator what the group has committed.

use std::collections::BTreeMap;

use linerate_client::{ClientError, Connection, Reply, Route};
use linerate_wire::messages::{OffsetFetchRequest, OffsetFetchTopic};

const ACTION: &str = "tell the offsets of the group";
/// The metadata of linerate's commits, in a group that is its own.
pub(crate) const OWN_COMMIT: &str = "linerate";

/// The committed offset of each of `slots` that has one. They must be in ascending order.
pub(crate) async fn committed_offsets(
    coordinator: &mut Connection,
    group: &str,
    route: &Route,
    slots: impl Iterator<Item = usize>,
) -> Result<Vec<(usize, i64)>, ClientError> {
    let topics = route.by_topic(slots.map(|slot| (slot, |index| index)));
    let topics =
        Some(topics.map(|(name, partitions)| OffsetFetchTopic { name, partitions }).collect());
    let mut reply = Reply::default();
    let mut offsets = Vec::new();
    let response =
        coordinator.call(&OffsetFetchRequest { group_id: group, topics }, &mut reply).await?;
    ClientError::check(ACTION, group, response.error)?;
    for topic in &response.topics {
        for partition in &topic.partitions {
            ClientError::check(ACTION, group, partition.error)?;
            let slot = route.slot_of(topic.name, partition.index).filter(|_| partition.offset >= 0);
            offsets.extend(slot.map(|slot| (slot, partition.offset)));
        }
    }
    Ok(offsets)
}

/// Each topic in which the group has committed, with whether all those commits are linerate's.
pub(crate) async fn committed_topics(
    coordinator: &mut Connection,
    group: &str,
) -> Result<BTreeMap<String, bool>, ClientError> {
    let mut reply = Reply::default();
    let request = OffsetFetchRequest { group_id: group, topics: None };
    let response = coordinator.call(&request, &mut reply).await?;
    ClientError::check(ACTION, group, response.error)?;
    let mut topics = BTreeMap::new();
    for topic in &response.topics {
        for partition in topic.partitions.iter().filter(|partition| partition.offset >= 0) {
            let is_own = topics.entry(topic.name.to_owned()).or_insert(true);
            *is_own &= partition.metadata == Some(OWN_COMMIT);
        }
    }
    Ok(topics)
}
