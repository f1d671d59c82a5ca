//! Whether a run's topics are still the ones that it began with. One that is deleted and made
//! again has the same name and, soon, the same offsets.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use linerate_wire::ErrorCode;
use linerate_wire::messages::{IdentifiedMetadata, MetadataRequest};

use crate::back_off::BackOff;
use crate::cluster::metadata_request;
use crate::error::ClientError;
use crate::route::Route;
use crate::timers::sleep;

impl Route {
    /// `None` if the cluster has no topic ids, as before Kafka 2.8.
    pub fn topic_id(&self, topic: usize) -> Option<u128> {
        Some(self.topic_ids[topic]).filter(|id| *id != 0)
    }

    /// The request whose reply [`Self::check_ids`] checks, or `None` if the topics have no ids.
    pub fn id_request(&self) -> Option<MetadataRequest<'_>> {
        let has_ids = self.topic_ids.iter().any(|id| *id != 0);
        has_ids.then(|| metadata_request(self.topics.iter().map(|topic| topic.name.as_str())))
    }

    /// Fails if a topic has been deleted or recreated. Ids are never reused, so a match also covers
    /// everything that the broker sent before `metadata`.
    pub fn check_ids(&self, metadata: &IdentifiedMetadata<'_>) -> Result<(), ClientError> {
        let described =
            BTreeMap::from_iter(metadata.topics.iter().map(|topic| (topic.name, topic)));
        for (topic, known_id) in self.topics.iter().zip(&self.topic_ids) {
            let name = topic.name.as_str();
            match described.get(name).map(|topic| (topic.error, topic.id)) {
                Some((ErrorCode::NONE, id)) if id == *known_id || id == 0 || *known_id == 0 => {}
                Some((ErrorCode::NONE, _)) => return Err(ClientError::recreated(name)),
                Some((error, _)) => return Err(ClientError::refused("describe", name, error)),
                None => {
                    let error = ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;
                    return Err(ClientError::refused("describe", name, error));
                }
            }
        }
        Ok(())
    }

    /// Checks the topic ids with a leader first, since other known addresses may be dead. Then it
    /// retries with any broker until `timeout` has passed.
    pub async fn confirm_ids(&self, timeout: Duration) -> Result<(), ClientError> {
        let (began, mut back_off) = (Instant::now(), BackOff::default());
        let Some(request) = self.id_request() else { return Ok(()) };
        let mut leader = self.leaders().first().cloned();
        loop {
            let asking = async {
                let mut cluster = match leader.take() {
                    Some(leader) => self.connect_to(leader).await?,
                    None => self.connect_to_next().await?,
                };
                self.check_ids(&cluster.request_metadata(&request).await?)
            };
            match asking.await {
                Err(error) if error.is_retriable() && began.elapsed() < timeout => {
                    sleep(back_off.next_wait()).await
                }
                outcome => return outcome,
            }
        }
    }
}
