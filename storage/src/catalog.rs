//! The topics of a data directory, and the lanes in which their partitions live.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ids::{PartitionId, PartitionKey};

pub const TOPICS_MAX: usize = 10_000;
/// Over all topics.
pub const PARTITIONS_MAX: usize = 50_000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Catalog {
    next_topic_id: u32,
    topics: BTreeMap<String, Topic>,
}

/// Partitions go round `lanes` lanes, starting at `first_lane`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Topic {
    id: u32,
    partitions: u32,
    first_lane: u32,
    lanes: std::num::NonZeroU32,
}

impl Topic {
    pub fn id(&self) -> u32 {
        self.id
    }

    pub fn partition_count(&self) -> usize {
        self.partitions as usize
    }

    pub fn partition(&self, index: i32) -> Option<PartitionId> {
        let index = u32::try_from(index).ok().filter(|index| *index < self.partitions)?;
        let lane = self.first_lane.wrapping_add(index) % self.lanes;
        Some(PartitionId { lane, key: PartitionKey { topic: self.id, index } })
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
        let id = self.next_topic_id;
        self.next_topic_id += 1;
        // Starting each topic one lane further on spreads many small topics.
        self.topics
            .insert(name.to_owned(), Topic { id, partitions, first_lane: id % lanes, lanes });
    }

    pub fn remove(&mut self, name: &str) -> bool {
        self.topics.remove(name).is_some()
    }

    /// How many lanes its topics may use.
    pub fn lanes(&self) -> u32 {
        self.topics.values().map(|topic| topic.lanes.get()).max().unwrap_or(0)
    }

    pub(crate) fn topic_ids(&self) -> rustc_hash::FxHashSet<u32> {
        self.topics.values().map(|topic| topic.id).collect()
    }
}
