//! The connection to the broker that coordinates a group or a transactional id, wherever that moves.

use std::sync::Arc;
use std::time::Instant;

use linerate_wire::messages::{BrokerMetadata, FindCoordinatorRequest, FindCoordinatorResponse};

use crate::broker::Broker;
use crate::connection::{Connection, Reply};
use crate::error::ClientError;
use crate::retry::retry;
use crate::route::Route;

/// What the client id of a group's member ends with, if it is linerate's.
const MEMBER_MARK: &str = "linerate";

/// Numbered as on the wire.
#[derive(Clone, Copy)]
enum Kind {
    Group,
    Transaction,
}

pub struct Coordinator {
    kind: Kind,
    key: String,
    is_member: bool,
    connection: Option<Connection>,
}

impl Coordinator {
    pub fn of_group(id: &str) -> Self {
        Self { kind: Kind::Group, key: id.to_owned(), is_member: false, connection: None }
    }

    /// For a member of the group. Its client id shows that it is linerate's, even if the client
    /// properties are an application's.
    pub fn for_member(group: &str) -> Self {
        Self { is_member: true, ..Self::of_group(group) }
    }

    pub fn of_transactions(id: &str) -> Self {
        Self { kind: Kind::Transaction, ..Self::of_group(id) }
    }

    pub fn disconnect(&mut self) {
        self.connection = None;
    }

    /// Repeats `ask` while it fails in a way that may pass, for up to the route's retry timeout.
    /// It may be cancelled at any point.
    pub async fn ask<T>(
        &mut self,
        route: &Route,
        ask: impl AsyncFn(&mut Connection) -> Result<T, ClientError>,
    ) -> Result<T, ClientError> {
        let mut failing_since = None;
        let should_retry = |error: &ClientError, _| {
            // The time counts from the first failure, since a coordinator may hold a request for long.
            error.is_retriable()
                && failing_since.get_or_insert_with(Instant::now).elapsed() < route.retry_timeout()
        };
        retry(should_retry, async |_| self.ask_once(route, &ask).await).await
    }

    pub async fn ask_once<T>(
        &mut self,
        route: &Route,
        ask: impl AsyncFn(&mut Connection) -> Result<T, ClientError>,
    ) -> Result<T, ClientError> {
        self.connection.take_if(|connection| connection.is_closed());
        // Taken out, so that one with an unanswered request is never used again.
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.connect(route).await?,
        };
        let outcome = ask(&mut connection).await;
        self.connection = outcome
            .as_ref()
            .err()
            .is_none_or(ClientError::is_about_concurrent_transactions)
            .then_some(connection);
        outcome
    }

    async fn connect(&self, route: &Route) -> Result<Connection, ClientError> {
        let broker = self.find(route).await?;
        let mut connection = Connection::open(&broker).await?;
        let client_id = &broker.access.client_id;
        if self.is_member && !is_linerate_member(client_id) {
            connection.client_id = Some(format!("{client_id}-{MEMBER_MARK}"));
        }
        Ok(connection)
    }

    /// Asks one broker, and another on the next call.
    async fn find(&self, route: &Route) -> Result<Arc<Broker>, ClientError> {
        let broker = route.next_broker();
        let mut reply = Reply::default();
        let request = FindCoordinatorRequest { key: &self.key, key_type: self.kind as i8 };
        let FindCoordinatorResponse { error, node_id, host, port, .. } =
            Connection::open(&broker).await?.call(&request, &mut reply).await?;
        let action = match self.kind {
            Kind::Group => "coordinate the group",
            Kind::Transaction => "coordinate the transactions of",
        };
        ClientError::check(action, &self.key, error)?;
        Ok(broker.advertised(&BrokerMetadata { node_id, host, port, rack: None }))
    }
}

/// Whether a member with this client id joined through [`Coordinator::for_member`].
pub fn is_linerate_member(client_id: &str) -> bool {
    client_id.rsplit('-').next() == Some(MEMBER_MARK)
}
