//! Which topics and groups a cluster has now.

use linerate_wire::ErrorCode;
use linerate_wire::messages::ListGroupsRequest;

use crate::connection::{Connection, Reply};
use crate::error::ClientError;
use crate::route::Route;

impl Route {
    /// Those of `topics` that exist, each with its number of partitions.
    pub async fn existing_topics<'t>(
        &self,
        topics: &[&'t str],
    ) -> Result<Vec<(&'t str, usize)>, ClientError> {
        let described = self.connect_to_next().await?.describe(topics).await?.topics;
        let mut existing = Vec::new();
        for (name, topic) in topics.iter().zip(described) {
            match topic {
                Ok(topic) => existing.push((*name, topic.partitions.len())),
                Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {}
                Err(error) => return Err(ClientError::refused("describe", name, error)),
            }
        }
        Ok(existing)
    }

    /// All groups that this user may see. Each broker knows only those that it coordinates.
    pub async fn group_names(&self) -> Result<Vec<String>, ClientError> {
        let brokers = self.connect_to_next().await?.describe(&[]).await?.brokers;
        let mut names = Vec::new();
        for broker in brokers.values() {
            let mut connection = Connection::open_with_retries(broker).await?;
            let mut reply = Reply::default();
            let listed = connection.call(&ListGroupsRequest::default(), &mut reply).await?;
            ClientError::check("list the groups of", "this cluster", listed.error)?;
            names.extend(listed.groups.iter().map(|group| group.group_id.to_owned()));
        }
        Ok(names)
    }
}
