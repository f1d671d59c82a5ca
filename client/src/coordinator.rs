//! Finds the broker that coordinates a transactional id.

use std::sync::Arc;

use linerate_wire::ErrorCode;
use linerate_wire::messages::{BrokerMetadata, FindCoordinatorRequest, FindCoordinatorResponse};

use crate::broker::Broker;
use crate::connection::{Connection, Reply};
use crate::error::ClientError;
use crate::route::Route;

const TRANSACTION: i8 = 1;

impl Route {
    /// Asks one broker, and another on the next call.
    pub async fn transaction_coordinator(&self, id: &str) -> Result<Arc<Broker>, ClientError> {
        let (broker, mut reply) = (self.next_broker(), Reply::default());
        let request = FindCoordinatorRequest { key: id, key_type: TRANSACTION };
        let FindCoordinatorResponse { error, node_id, host, port, .. } =
            Connection::open(&broker).await?.call(&request, &mut reply).await?;
        match error {
            ErrorCode::NONE => {
                Ok(broker.advertised(&BrokerMetadata { node_id, host, port, rack: None }))
            }
            error => Err(ClientError::refused("coordinate the transactions of", id, error)),
        }
    }
}
