//! Where things are: FindCoordinator, and Metadata, which also creates a topic on first use.

use std::collections::{BTreeMap, BTreeSet};

use linerate_storage::Topic;
use linerate_wire::ErrorCode;
use linerate_wire::messages::*;

use super::controller::Controller;
use super::outbox::{Caller, Outbox};
use crate::cluster::CLUSTER_ID;

/// The answer to transactional requests. Of the errors that they may get, clients do not retry this
/// one.
pub(super) const NO_TRANSACTIONS: ErrorCode = ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED;

impl Controller {
    fn broker<'a>(&self, shard: usize, host: &'a str) -> BrokerMetadata<'a> {
        let first_port = self.advertised.as_ref().and_then(|advertised| advertised.first_port);
        let port = first_port
            .map_or(i32::from(self.cluster.ports[shard]), |first| i32::from(first) + shard as i32);
        BrokerMetadata { node_id: shard as i32, host, port, rack: None }
    }

    pub(super) fn find_coordinator<'a>(
        &self,
        request: &FindCoordinatorRequest<'_>,
        host: &'a str,
    ) -> FindCoordinatorResponse<'a> {
        if request.key_type != 0 {
            let error_message = Some("this server has no transactions");
            return FindCoordinatorResponse {
                error: NO_TRANSACTIONS,
                error_message,
                ..Default::default()
            };
        }
        let BrokerMetadata { node_id, port, .. } = self.broker(0, host);
        FindCoordinatorResponse { node_id, host, port, ..Default::default() }
    }

    pub(super) fn metadata(
        &self,
        request: &MetadataRequest<'_>,
        host: &str,
        caller: Caller,
        outbox: &mut Outbox,
    ) {
        // A set, so that repeating a name cannot multiply the reply.
        let asked: Option<BTreeSet<&str>> = match &request.topics {
            Some(names) if caller.header.version > 0 || !names.is_empty() => {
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
            let id = catalog.get(name).map_or(0, Topic::uuid);
            IdentifiedTopic { error, name, id, partitions, ..Default::default() }
        });
        let brokers = (0..self.cluster.shards()).map(|shard| self.broker(shard, host));
        let response = IdentifiedMetadata {
            brokers: brokers.collect(),
            cluster_id: Some(CLUSTER_ID),
            controller_id: 0,
            topics: topics.collect(),
            ..Default::default()
        };
        outbox.answer(caller, &response);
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
