//! Asks the cluster for a route's current leaders.

use std::sync::Arc;

use crate::broker::Broker;
use crate::cluster::Cluster;
use crate::connection::Connection;
use crate::error::ClientError;
use crate::layout::Layout;
use crate::route::Route;

impl Route {
    /// Updates the leaders, unless that has just been done. A failure is ignored, since callers see
    /// it when they try the old leaders again. A partition without a leader keeps its last one.
    pub async fn refresh(&self) {
        if !self.claim_refresh() {
            return;
        }
        let Ok(mut cluster) = self.connect_to_next().await else { return };
        if let Ok(description) = cluster.describe(&self.names()).await {
            self.update(description);
        }
    }

    /// How many partitions each of these topics has now. One that does not exist has none.
    pub async fn partition_counts(&self, topics: &[&str]) -> Result<Vec<usize>, ClientError> {
        let described = self.connect_to_next().await?.describe(topics).await?.topics;
        Ok(described
            .into_iter()
            .map(|topic| topic.map_or(0, |topic| topic.partitions.len()))
            .collect())
    }

    /// A route to other topics of the same cluster.
    pub async fn to_topics(&self, topics: &[String]) -> Result<Self, ClientError> {
        self.connect_to_next().await?.route(topics).await
    }

    /// As `cluster` describes it now. `None` if that leaves out one of the run's partitions.
    pub async fn layout(&self, cluster: &mut Cluster) -> Result<Option<Layout>, ClientError> {
        let description = cluster.describe(&self.names()).await?;
        let of_topics =
            self.topics.iter().zip(description.topics).flat_map(|(topic, described)| {
                let mut partitions = described.map_or(Vec::new(), |described| described.partitions);
                partitions.resize(topic.slots.len(), None);
                partitions
            });
        let partitions = of_topics.collect::<Option<_>>();
        Ok(partitions.map(|partitions| Layout { brokers: description.brokers, partitions }))
    }

    /// Each call tries another broker.
    pub async fn connect_to_next(&self) -> Result<Cluster, ClientError> {
        self.connect_to(self.next_broker()).await
    }

    pub(crate) async fn connect_to(&self, broker: Arc<Broker>) -> Result<Cluster, ClientError> {
        Cluster::over(Connection::open(&broker).await?, &self.bootstrap).await
    }
}
