//! The topics of a data directory, and the lanes in which their partitions live.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use bytes::BufMut;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::ids::{PartitionId, PartitionKey};

pub const TOPICS_MAX: usize = 1_000_000;
/// The limit over all topics.
pub const PARTITIONS_MAX: usize = 1_000_000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Catalog {
    /// Distinguishes it from another directory's catalog. It is 0 until a topic is made.
    #[serde(default)]
    directory_id: u32,
    next_topic_id: u32,
    topics: BTreeMap<String, Topic>,
    /// Ranges of deleted topic ids, in order. Records are freed only for these, and never merely
    /// because a topic is absent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    deleted: Vec<[u32; 2]>,
    /// It was read from a file without a checksum, as an early build wrote them.
    #[serde(skip)]
    pub(crate) is_unchecked: bool,
}

/// Partitions are spread round-robin over `lanes` lanes, starting at `first_lane`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Topic {
    id: u32,
    partitions: u32,
    first_lane: u32,
    lanes: NonZeroU32,
    /// Distinguishes it from the topic with the same id in another data directory.
    #[serde(default)]
    nonce: u32,
}

impl Topic {
    pub(crate) fn new(id: u32, partitions: u32, lanes: NonZeroU32) -> Self {
        // Starting each topic one lane further on spreads many small topics.
        Self { id, partitions, first_lane: id % lanes, lanes, nonce: fastrand::u32(..) }
    }

    pub fn id(&self) -> u32 {
        self.id
    }

    /// Its topic id in the Kafka protocol, which reserves 0 and 1.
    pub fn uuid(&self) -> u128 {
        (u128::from(self.nonce) << 96) | (1 << 64) | u128::from(self.id)
    }

    pub fn partition_count(&self) -> usize {
        self.partitions as usize
    }

    pub fn partition(&self, index: i32) -> Option<PartitionId> {
        let index = u32::try_from(index).ok().filter(|index| *index < self.partitions)?;
        let lane = self.first_lane.wrapping_add(index) % self.lanes;
        Some(PartitionId { lane, key: PartitionKey { topic: self.id, index } })
    }

    /// Whether it has this partition, and in this lane.
    pub(crate) fn has(&self, partition: PartitionId) -> bool {
        self.partition(partition.key.index as i32) == Some(partition)
    }

    pub(crate) fn lanes(&self) -> u32 {
        self.lanes.get()
    }
}

impl Catalog {
    pub fn get(&self, name: &str) -> Option<&Topic> {
        self.topics.get(name)
    }

    pub fn name_of(&self, id: u32) -> Option<&str> {
        self.topics.iter().find(|(_, topic)| topic.id == id).map(|(name, _)| name.as_str())
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.topics.keys().map(String::as_str)
    }

    pub fn partition_count(&self) -> usize {
        self.topics.values().map(Topic::partition_count).sum()
    }

    /// Adds a topic whose partitions share `lanes` lanes.
    pub fn insert(&mut self, name: &str, partitions: u32, lanes: u32) {
        let lanes = lanes.try_into().expect("a layout has at least one lane");
        self.remove(name);
        if self.directory_id == 0 {
            self.directory_id = fastrand::u32(1..);
        }
        self.topics.insert(name.to_owned(), Topic::new(self.next_topic_id, partitions, lanes));
        self.next_topic_id += 1;
    }

    pub fn remove(&mut self, name: &str) -> bool {
        let Some(Topic { id, .. }) = self.topics.remove(name) else { return false };
        self.deleted.insert(self.deleted.partition_point(|[first, _]| *first < id), [id, id]);
        self.deleted.dedup_by(|[first, last], [_, earlier_last]| {
            let is_joined = *first == *earlier_last + 1;
            *earlier_last = if is_joined { *last } else { *earlier_last };
            is_joined
        });
        true
    }

    /// How many lanes its topics may use.
    pub fn lanes(&self) -> u32 {
        self.topics.values().map(Topic::lanes).max().unwrap_or(0)
    }

    /// Whether it should be saved again, so that it gets its checksum.
    pub fn lacks_checksum(&self) -> bool {
        self.is_unchecked
    }

    pub(crate) fn directory_id(&self) -> u32 {
        self.directory_id
    }

    pub(crate) fn forget_deletions(&mut self) {
        self.deleted.clear();
    }

    pub(crate) fn by_id(&self) -> FxHashMap<u32, &Topic> {
        self.topics.values().map(|topic| (topic.id, topic)).collect()
    }

    pub(crate) fn is_deleted(&self, id: u32) -> bool {
        let after = self.deleted.partition_point(|[first, _]| *first <= id);
        self.deleted[..after].last().is_some_and(|[_, last]| id <= *last)
    }

    /// Whether the topic was made after this catalog was saved.
    pub(crate) fn predates(&self, id: u32) -> bool {
        id >= self.next_topic_id
    }

    /// How many topics have been made, plus how many deleted.
    pub(crate) fn revision(&self) -> u64 {
        (2 * u64::from(self.next_topic_id)).saturating_sub(self.topics.len() as u64)
    }

    pub(crate) fn checksum(&self) -> u32 {
        let mut bytes = [self.directory_id, self.next_topic_id].map(u32::to_le_bytes).concat();
        for (name, &Topic { id, partitions, first_lane, lanes, nonce }) in &self.topics {
            bytes.put_slice(name.as_bytes());
            bytes.put_u8(0);
            [id, partitions, first_lane, lanes.get(), nonce]
                .into_iter()
                .for_each(|field| bytes.put_u32_le(field));
        }
        self.deleted.as_flattened().iter().for_each(|id| bytes.put_u32_le(*id));
        crc_fast::crc32_iscsi(&bytes)
    }

    /// The topics that no sequence of insertions and removals could have left as they are.
    pub(crate) fn impossible_topics(&self) -> FxHashSet<&str> {
        let mut uses = FxHashMap::<u32, u32>::default();
        self.topics.values().for_each(|topic| *uses.entry(topic.id).or_default() += 1);
        let is_possible = |&Topic { id, first_lane, lanes, .. }: &Topic| {
            uses[&id] == 1 && !self.predates(id) && !self.is_deleted(id) && first_lane == id % lanes
        };
        let impossible = self.topics.iter().filter(|(_, topic)| !is_possible(topic));
        impossible.map(|(name, _)| name.as_str()).collect()
    }

    /// For a repair: one that has `topics`, gives out no id below `first_free_id`, and is newer
    /// than `revision`.
    pub(crate) fn rebuilt(
        topics: BTreeMap<String, Topic>,
        first_free_id: u32,
        revision: u64,
        directory_id: u32,
    ) -> Self {
        let past_revision = ((revision + topics.len() as u64) / 2 + 1) as u32;
        let past_topics = topics.values().map(|topic| topic.id + 1).max().unwrap_or(0);
        let next_topic_id = first_free_id.max(past_revision).max(past_topics);
        Self { directory_id, next_topic_id, topics, ..Self::default() }
    }
}
