//! OffsetCommit, OffsetFetch and DeleteGroups.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::time::Instant;

use linerate_storage::{Catalog, Committed, StorageError};
use linerate_wire::ErrorCode;
use linerate_wire::messages::*;

use super::controller::Controller;
use super::coordinator::is_group_id;

/// Over all groups.
const OFFSETS_MAX: usize = 200_000;
const GROUPS_MAX: usize = 10_000;
const TEXT_BYTES_MAX: usize = 16 << 20;
/// The limit for one committed offset's metadata.
const METADATA_BYTES_MAX: usize = 512;

impl Controller {
    pub(super) fn commit_offsets<'a>(
        &mut self,
        request: &OffsetCommitRequest<'a>,
        now: Instant,
    ) -> OffsetCommitResponse<'a> {
        let catalog = self.cluster.catalog();
        let permission = self.coordinator.permit_commit(request, now);
        let mut accepted = Vec::new();
        let mut room = OFFSETS_MAX.saturating_sub(self.offsets.count());
        let mut text_room = TEXT_BYTES_MAX.saturating_sub(self.offsets.text_bytes());
        if self.offsets.groups().len() >= GROUPS_MAX && !self.offsets.has_group(request.group_id) {
            room = 0;
        }
        let mut admit = |name: &str, asked: &CommitPartition<'_>| {
            permission?;
            let topic = catalog.get(name).filter(|topic| topic.partition(asked.index).is_some());
            let topic = topic.ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?.id();
            let metadata = Some(asked.metadata.unwrap_or_default())
                .filter(|metadata| metadata.len() <= METADATA_BYTES_MAX);
            let metadata = metadata.ok_or(ErrorCode::OFFSET_METADATA_TOO_LARGE)?.to_owned();
            if self.offsets.get(request.group_id, topic, asked.index).is_none() {
                room = room.checked_sub(1).ok_or(ErrorCode::INVALID_COMMIT_OFFSET_SIZE)?;
            }
            let committed =
                Committed { topic, partition: asked.index, offset: asked.offset, metadata };
            text_room = text_room
                .checked_sub(committed.text_bytes())
                .ok_or(ErrorCode::OFFSET_METADATA_TOO_LARGE)?;
            accepted.push(committed);
            Ok(())
        };
        let mut topics = Vec::from_iter(request.topics.iter().map(|topic| {
            let outcome = |asked: &CommitPartition<'_>| CommittedPartition {
                index: asked.index,
                error: ErrorCode::of(admit(topic.name, asked)),
            };
            CommittedTopic {
                name: topic.name,
                partitions: topic.partitions.iter().map(outcome).collect(),
            }
        }));
        if !accepted.is_empty() {
            let saved = self.offsets.commit(&*self.directory, request.group_id, accepted);
            let error = self.outcome_of(saved);
            let partitions = topics.iter_mut().flat_map(|topic| &mut topic.partitions);
            partitions
                .filter(|partition| partition.error == ErrorCode::NONE)
                .for_each(|partition| partition.error = error);
        }
        OffsetCommitResponse { throttle_time_ms: 0, topics }
    }

    pub(super) fn fetch_offsets<'a>(
        &'a self,
        request: &OffsetFetchRequest<'a>,
        catalog: &'a Catalog,
    ) -> OffsetFetchResponse<'a> {
        let found = |committed: &'a Committed| PartitionOffset {
            index: committed.partition,
            offset: committed.offset,
            metadata: Some(&committed.metadata),
            ..Default::default()
        };
        let topics = match &request.topics {
            Some(asked) => {
                let mut seen = BTreeSet::new();
                Vec::from_iter(asked.iter().map(|asked| {
                    let topic = catalog
                        .get(asked.name)
                        .map(|topic| topic.id())
                        .filter(|_| is_group_id(request.group_id));
                    let offset_of = |&index: &i32| {
                        let committed = topic
                            .and_then(|topic| self.offsets.get(request.group_id, topic, index));
                        committed.map_or(PartitionOffset { index, ..Default::default() }, found)
                    };
                    // Each once, so that repeating a partition cannot multiply the reply.
                    let partitions = asked
                        .partitions
                        .iter()
                        .filter(|index| topic.is_none() || seen.insert((topic, **index)));
                    TopicOffsets {
                        name: asked.name,
                        partitions: partitions.map(offset_of).collect(),
                    }
                }))
            }
            None => Vec::from_iter(catalog.names().filter_map(|name| {
                let partitions = Vec::from_iter(
                    self.offsets.of_topic(request.group_id, catalog.get(name)?.id()).map(found),
                );
                (!partitions.is_empty()).then_some(TopicOffsets { name, partitions })
            })),
        };
        OffsetFetchResponse { topics, ..Default::default() }
    }

    pub(super) fn delete_groups<'a>(
        &mut self,
        request: &DeleteGroupsRequest<'a>,
    ) -> DeleteGroupsResponse<'a> {
        let groups = request.group_ids.iter().map(|&group_id| {
            let error = if self.coordinator.has_members(group_id) {
                ErrorCode::NON_EMPTY_GROUP
            } else if self.offsets.has_group(group_id) {
                let saved = self.offsets.delete(&*self.directory, group_id);
                self.outcome_of(saved)
            } else {
                ErrorCode::GROUP_ID_NOT_FOUND
            };
            DeletedGroup { group_id, error }
        });
        DeleteGroupsResponse { throttle_time_ms: 0, groups: groups.collect() }
    }

    /// As in Kafka, a coordinator that cannot write is one that is not available.
    fn outcome_of(&self, saved: Result<(), StorageError>) -> ErrorCode {
        self.cluster.journal_line.store(self.offsets.synced_line(), Ordering::Relaxed);
        saved
            .inspect_err(self.cluster.report)
            .map_or(ErrorCode::COORDINATOR_NOT_AVAILABLE, |()| ErrorCode::NONE)
    }
}
