//! Asks the cluster for a route's current leaders.

use std::sync::Arc;

use crate::broker::Broker;
use crate::cluster::Cluster;
use crate::connection::Connection;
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
        if let Ok(description) = cluster.describe(&self.names()).await {
            self.update(description);
        }
    }

    pub(crate) async fn connect_to_next(&self) -> Result<Cluster, ClientError> {
        self.connect_to(self.next_broker()).await
    }

    pub(crate) async fn connect_to(&self, broker: Arc<Broker>) -> Result<Cluster, ClientError> {
        Cluster::over(Connection::open(&broker).await?, &self.bootstrap).await
    }
}
