//! Asks the cluster for a route's current leaders.

use std::sync::Arc;

use crate::broker::Broker;
use crate::cluster::Cluster;
use crate::error::ClientError;
use crate::route::Route;

impl Route {
    /// Updates the leaders, unless that has just been done. A failure is ignored, since callers see
    /// it when they try the old leaders again. A partition without a leader keeps its last one.
    pub async fn refresh(&self) {
        if !self.claim_refresh() {
            return;
        }
        let Ok(mut cluster) = self.connect_to_next().await else { return };
        let Ok(metadata) =
            cluster.metadata(self.topics.iter().map(|topic| topic.name.as_str())).await
        else {
            return;
        };
        self.update(&metadata);
    }

    pub(crate) async fn connect_to_next(&self) -> Result<Cluster, ClientError> {
        self.connect_to(self.next_broker()).await
    }

    pub(crate) async fn connect_to(&self, broker: Arc<Broker>) -> Result<Cluster, ClientError> {
        Cluster::connect_via(broker, &self.bootstrap).await
    }
}
