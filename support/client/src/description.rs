//! What one or more Metadata replies say about a cluster and some of its topics.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use linerate_wire::ErrorCode;
use linerate_wire::messages::{IdentifiedMetadata, IdentifiedTopic, MetadataRequest};

use crate::broker::Broker;
use crate::layout::{PartitionState, Replicas};

#[derive(Default)]
pub(crate) struct Description {
    pub(crate) cluster_id: Option<String>,
    pub(crate) controller_id: i32,
    pub(crate) brokers: BTreeMap<i32, Arc<Broker>>,
    /// In the order in which they were asked for.
    pub(crate) topics: Vec<Result<TopicState, ErrorCode>>,
}

pub(crate) struct TopicState {
    /// 0 if the cluster gives none.
    pub(crate) id: u128,
    /// By index. `None` for one that the reply leaves out.
    pub(crate) partitions: Vec<Option<PartitionState>>,
}

/// By the ids of all replicas, and of those in sync.
type KnownReplicas<'a> = HashMap<(&'a [i32], &'a [i32]), Arc<Replicas>>;

impl Description {
    /// Adds the reply that `broker` gave about `names`. Returns the most partitions that one has.
    pub(crate) fn add(
        &mut self,
        metadata: &IdentifiedMetadata<'_>,
        names: &[&str],
        broker: &Broker,
    ) -> usize {
        self.cluster_id = metadata.cluster_id.map(str::to_owned);
        self.controller_id = metadata.controller_id;
        self.brokers
            .extend(metadata.brokers.iter().map(|other| (other.node_id, broker.advertised(other))));
        self.topics.extend(topics_in(metadata, names.iter().copied()));
        metadata.topics.iter().map(|topic| topic.partitions.len()).max().unwrap_or(0)
    }
}

/// The state of each of `names`.
pub(crate) fn topics_in<'n>(
    metadata: &IdentifiedMetadata<'_>,
    names: impl Iterator<Item = &'n str>,
) -> Vec<Result<TopicState, ErrorCode>> {
    let by_name = BTreeMap::from_iter(metadata.topics.iter().map(|topic| (topic.name, topic)));
    let mut known = KnownReplicas::new();
    let state = |name| {
        by_name
            .get(name)
            .map_or(Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION), |topic| state_of(topic, &mut known))
    };
    names.map(state).collect()
}

fn state_of<'a>(
    topic: &'a IdentifiedTopic<'_>,
    known: &mut KnownReplicas<'a>,
) -> Result<TopicState, ErrorCode> {
    if topic.error != ErrorCode::NONE {
        return Err(topic.error);
    }
    let mut partitions = vec![None; topic.partitions.len().max(1)];
    for partition in &topic.partitions {
        if let Some(state) = partitions.get_mut(partition.index as usize) {
            let (all, in_sync) = (&partition.replicas[..], &partition.in_sync_replicas[..]);
            let replicas = known.entry((all, in_sync)).or_insert_with(|| {
                Arc::new(Replicas { all: all.to_vec(), in_sync: in_sync.to_vec() })
            });
            *state = Some(PartitionState {
                leader_id: partition.leader_id,
                leader_epoch: partition.leader_epoch,
                replicas: Arc::clone(replicas),
            });
        }
    }
    Ok(TopicState { id: topic.id, partitions })
}

pub(crate) fn metadata_request<'a>(
    topics: impl IntoIterator<Item = &'a str>,
) -> MetadataRequest<'a> {
    MetadataRequest {
        topics: Some(Vec::from_iter(topics)),
        allow_auto_topic_creation: false,
        ..Default::default()
    }
}
