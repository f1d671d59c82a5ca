//! Metadata, which also creates a topic on first use.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use linerate_storage::Topic;
use linerate_wire::messages::*;
use linerate_wire::{ErrorCode, RequestHeader};

use super::{Controller, frame};
use crate::CLUSTER_ID;

impl Controller {
    pub(super) fn metadata(
        &self,
        header: RequestHeader,
        request: &MetadataRequest<'_>,
        local_ip: IpAddr,
    ) -> Vec<u8> {
        // A set, so that repeating a name cannot multiply the reply.
        let asked: Option<BTreeSet<&str>> = match &request.topics {
            Some(names) if header.version > 0 || !names.is_empty() => {
                Some(names.iter().copied().collect())
            }
            _ => None,
        };
        let creation_errors = match &asked {
            Some(names) if request.allow_auto_topic_creation => self.create_missing(names),
            _ => BTreeMap::new(),
        };
        let catalog = self.cluster.catalog();
        let topics = asked.unwrap_or_else(|| catalog.names().collect()).into_iter().map(|name| {
            let (error, partitions) = match catalog.get(name) {
                Some(topic) => (ErrorCode::NONE, self.partitions_of(topic)),
                None => (
                    *creation_errors.get(name).unwrap_or(&ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
                    Vec::new(),
                ),
            };
            TopicMetadata { error, name, partitions, ..Default::default() }
        });
        let host = local_ip.to_canonical().to_string();
        let brokers = (0..).zip(&self.cluster.ports).map(|(node_id, port)| BrokerMetadata {
            node_id,
            host: &host,
            port: i32::from(*port),
            rack: None,
        });
        let response = MetadataResponse {
            brokers: brokers.collect(),
            cluster_id: Some(CLUSTER_ID),
            controller_id: 0,
            topics: topics.collect(),
            ..Default::default()
        };
        frame(header, &response)
    }

    fn create_missing<'a>(&self, names: &BTreeSet<&'a str>) -> BTreeMap<&'a str, ErrorCode> {
        let catalog = self.cluster.catalog();
        let missing = names.iter().filter(|name| catalog.get(name).is_none());
        let topics: Vec<_> = missing.map(|name| NewTopic { name, ..Default::default() }).collect();
        if topics.is_empty() {
            return BTreeMap::new();
        }
        let created = self.create_topics(&CreateTopicsRequest { topics, ..Default::default() });
        created.topics.iter().map(|topic| (topic.name, topic.error)).collect()
    }

    fn partitions_of(&self, topic: &Topic) -> Vec<PartitionMetadata> {
        let describe = |index| {
            let leader_id = topic.partition(index)?.shard(self.cluster.shards()) as i32;
            Some(PartitionMetadata {
                index,
                leader_id,
                replicas: vec![leader_id],
                in_sync_replicas: vec![leader_id],
                ..Default::default()
            })
        };
        (0..).map_while(describe).collect()
    }
}
