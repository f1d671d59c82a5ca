//! Asks a group's coordinator what the group has committed.

use linerate_client::{ClientError, Connection, Reply, Route};
use linerate_wire::messages::{OffsetFetchRequest, OffsetFetchTopic};

/// The committed offset of each of `slots` that has one. They must be in ascending order.
pub(crate) async fn committed_offsets(
    coordinator: &mut Connection,
    group: &str,
    route: &Route,
    slots: impl Iterator<Item = usize>,
) -> Result<Vec<(usize, i64)>, ClientError> {
    const ACTION: &str = "tell the offsets of the group";
    let topics = route.by_topic(slots.map(|slot| (slot, |index| index)));
    let topics =
        Some(topics.map(|(name, partitions)| OffsetFetchTopic { name, partitions }).collect());
    let (mut reply, mut offsets) = (Reply::default(), Vec::new());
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
