//! Where the replicas of a run's partitions are, at one moment.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::broker::Broker;

#[derive(Clone)]
pub struct Layout {
    /// Those that the cluster lists, by id.
    pub brokers: BTreeMap<i32, Arc<Broker>>,
    /// By slot.
    pub partitions: Vec<PartitionState>,
}

#[derive(Clone)]
pub struct PartitionState {
    /// -1 if it has none.
    pub leader_id: i32,
    pub(crate) leader_epoch: i32,
    /// Shared by the partitions that have the same.
    pub replicas: Arc<Replicas>,
}

/// The ids of the brokers that hold a partition, its leader included.
pub struct Replicas {
    pub all: Vec<i32>,
    pub in_sync: Vec<i32>,
}

impl PartitionState {
    /// Some services that speak Kafka's protocol never name a replica as in sync.
    pub fn out_of_sync(&self) -> impl Iterator<Item = i32> {
        let Replicas { all, in_sync } = &*self.replicas;
        all.iter().copied().filter(|id| !in_sync.is_empty() && !in_sync.contains(id))
    }
}
