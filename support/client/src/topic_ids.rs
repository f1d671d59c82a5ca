//! Whether a run's topics are still the ones that it began with. One that is deleted and made
//! again has the same name and, soon, the same offsets.

use std::time::Duration;

use linerate_wire::ErrorCode;
use linerate_wire::messages::{IdentifiedMetadata, MetadataRequest};

use crate::description::{TopicState, metadata_request, topics_in};
use crate::error::ClientError;
use crate::retry::{for_up_to, retry};
use crate::route::Route;
use crate::runtime::Boxed;

impl Route {
    /// `None` if the cluster has no topic ids, as before Kafka 2.8.
    pub fn topic_id(&self, topic: usize) -> Option<u128> {
        Some(self.topic_ids[topic]).filter(|id| *id != 0)
    }

    /// The request whose reply [`Self::check_ids`] checks, or `None` if the topics have no ids.
    pub fn id_request(&self) -> Option<MetadataRequest<'_>> {
        self.has_ids().then(|| metadata_request(self.names()))
    }

    fn has_ids(&self) -> bool {
        self.topic_ids.iter().any(|id| *id != 0)
    }

    /// Fails if a topic has been deleted or recreated. Ids are never reused, so a match also covers
    /// everything that the broker sent before `metadata`.
    pub fn check_ids(&self, metadata: &IdentifiedMetadata<'_>) -> Result<(), ClientError> {
        self.check_states(topics_in(metadata, self.names().into_iter()))
    }

    fn check_states(&self, states: Vec<Result<TopicState, ErrorCode>>) -> Result<(), ClientError> {
        for ((topic, known_id), state) in self.topics.iter().zip(&self.topic_ids).zip(states) {
            let id =
                state.map_err(|error| ClientError::refused("describe", &topic.name, error))?.id;
            if id != *known_id && id != 0 && *known_id != 0 {
                return Err(ClientError::recreated(&topic.name));
            }
        }
        Ok(())
    }

    /// Checks the topic ids with a leader first, since other known addresses may be dead. Then it
    /// retries with any broker until `timeout` has passed.
    pub fn confirm_ids(&self, timeout: Duration) -> Boxed<'_, ()> {
        Box::pin(async move {
            if !self.has_ids() {
                return Ok(());
            }
            let mut leader = self.leaders().first().cloned();
            let attempt = async |_| {
                let mut cluster = match leader.take() {
                    Some(leader) => self.connect_to(leader).await?,
                    None => self.connect_to_next().await?,
                };
                self.check_states(cluster.describe(&self.names()).await?.topics)
            };
            retry(for_up_to(timeout), attempt).await
        })
    }
}
