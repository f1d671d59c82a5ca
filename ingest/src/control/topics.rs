//! CreateTopics, DeleteTopics and DescribeConfigs.

use std::collections::BTreeSet;

use linerate_storage::{Catalog, PARTITIONS_MAX, TOPICS_MAX};
use linerate_wire::messages::*;
use linerate_wire::{ErrorCode, TOPIC_NAME_RULE, is_topic_name};

use super::controller::Controller;
use super::outbox::{Caller, Outbox};

/// So that clients can decode the Metadata reply for any one topic.
const TOPIC_PARTITIONS_MAX: usize = 50_000;

type Refusal = (ErrorCode, &'static str);

impl Controller {
    pub(super) fn create_topics<'a>(
        &self,
        request: &CreateTopicsRequest<'a>,
    ) -> CreateTopicsResponse<'a> {
        let mut catalog = Catalog::clone(&self.cluster.catalog());
        let mut partitions_left = PARTITIONS_MAX.saturating_sub(catalog.partition_count());
        let mut outcomes = Vec::new();
        for topic in &request.topics {
            outcomes.push(admit(topic, &catalog, partitions_left).map(|partitions| {
                partitions_left -= partitions as usize;
                catalog.insert(topic.name, partitions, self.layout.new_topic_lanes());
            }));
        }
        let is_change = !request.validate_only && outcomes.iter().any(Result::is_ok);
        let saved = if is_change { self.replace_catalog(catalog) } else { Ok(()) };
        let topics = request.topics.iter().zip(outcomes).map(|(topic, outcome)| {
            let (error, error_message) = outcome.and(saved).err().unzip();
            CreatedTopic {
                name: topic.name,
                error: error.unwrap_or(ErrorCode::NONE),
                error_message,
            }
        });
        CreateTopicsResponse { throttle_time_ms: 0, topics: topics.collect() }
    }

    pub(super) fn delete_topics<'a>(
        &mut self,
        request: &DeleteTopicsRequest<'a>,
    ) -> DeleteTopicsResponse<'a> {
        let mut catalog = Catalog::clone(&self.cluster.catalog());
        let existed: Vec<bool> = request.names.iter().map(|name| catalog.remove(name)).collect();
        let saved = if existed.contains(&true) { self.replace_catalog(catalog) } else { Ok(()) };
        self.offsets.keep_topics(&self.cluster.catalog());
        let topics = request.names.iter().zip(existed).map(|(name, existed)| {
            let error = match saved {
                _ if !existed => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
                Ok(()) => ErrorCode::NONE,
                Err((error, _)) => error,
            };
            DeletedTopic { name, error }
        });
        DeleteTopicsResponse { throttle_time_ms: 0, topics: topics.collect() }
    }

    /// Every topic has the same settings, and none can be changed. Brokers show none.
    pub(super) fn describe_configs(
        &self,
        request: &DescribeConfigsRequest<'_>,
        caller: Caller,
        outbox: &mut Outbox,
    ) {
        const TOPIC: i8 = 2;
        let catalog = self.cluster.catalog();
        let batch_bytes_max = self.layout.batch_bytes_max().to_string();
        let settings = [
            ("cleanup.policy", "delete"),
            ("max.message.bytes", &batch_bytes_max),
            ("message.timestamp.type", "CreateTime"),
        ];
        // Each once, so that repeating a name cannot multiply the reply.
        let mut seen = BTreeSet::new();
        let distinct =
            request.resources.iter().filter(|asked| seen.insert((asked.kind, asked.name)));
        let resources = distinct.map(|&ConfigResource { kind, name, ref keys }| {
            let mut described = DescribedResource { kind, name, ..Default::default() };
            if kind == TOPIC && catalog.get(name).is_none() {
                described.error = ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;
            } else if kind == TOPIC {
                let asked = settings.into_iter().filter(|(key, _)| {
                    keys.as_ref().is_none_or(|keys| keys.is_empty() || keys.contains(key))
                });
                described.configs.extend(asked.map(|(name, value)| DescribedConfig {
                    name,
                    value: Some(value),
                    is_read_only: true,
                    ..Default::default()
                }));
            }
            described
        });
        outbox.answer(
            caller,
            &DescribeConfigsResponse { throttle_time_ms: 0, resources: resources.collect() },
        );
    }

    /// Shards hear of a change only once it is durable.
    fn replace_catalog(&self, catalog: Catalog) -> Result<(), Refusal> {
        self.directory.save(&catalog).map_err(|error| {
            (self.cluster.report)(&error);
            (ErrorCode::KAFKA_STORAGE_ERROR, "the server could not save its catalog")
        })?;
        self.cluster.publish(catalog);
        Ok(())
    }
}

/// Returns the topic's partition count.
fn admit(topic: &NewTopic<'_>, catalog: &Catalog, partitions_left: usize) -> Result<u32, Refusal> {
    let partitions = if topic.partitions == -1 { 1 } else { topic.partitions };
    Err(if !is_topic_name(topic.name) {
        (ErrorCode::INVALID_TOPIC_EXCEPTION, TOPIC_NAME_RULE)
    } else if catalog.get(topic.name).is_some() {
        (ErrorCode::TOPIC_ALREADY_EXISTS, "the topic exists")
    } else if partitions < 1 {
        (ErrorCode::INVALID_PARTITIONS, "a topic needs at least one partition")
    } else if !matches!(topic.replication_factor, -1 | 1) {
        (ErrorCode::INVALID_REPLICATION_FACTOR, "this server does not replicate")
    } else if !topic.assignments.is_empty() {
        (ErrorCode::INVALID_REPLICA_ASSIGNMENT, "this server places partitions itself")
    } else if !topic.configs.is_empty() {
        (ErrorCode::INVALID_CONFIG, "this server has no per-topic settings")
    } else if catalog.names().len() >= TOPICS_MAX
        || partitions as usize > partitions_left.min(TOPIC_PARTITIONS_MAX)
    {
        (
            ErrorCode::POLICY_VIOLATION,
            "this server holds up to 1,000,000 partitions, and 50,000 in a topic",
        )
    } else {
        return Ok(partitions as u32);
    })
}
