//! The first connection to a cluster, and what its failure is likely to mean.

use std::cell::Cell;
use std::sync::Arc;

use futures_lite::StreamExt;
use futures_util::stream::FuturesUnordered;

use crate::broker::{Access, Broker};
use crate::cluster::Cluster;
use crate::connection::Connection;
use crate::error::ClientError;
use crate::handshake::with_retries;
use crate::runtime::Boxed;
use crate::settings::ConnectionSettings;

impl Cluster {
    /// `brokers` is `HOST:PORT,...`. Every later connection to the cluster has these settings too.
    pub fn connect<'a>(
        brokers: &'a str,
        access: &'a Arc<Access>,
        settings: ConnectionSettings,
    ) -> Boxed<'a, Self> {
        Box::pin(async move {
            let attempt = |name| connect_via(Broker::named(name, access, settings), brokers);
            let mut attempts = FuturesUnordered::from_iter(brokers.split(',').map(attempt));
            let mut errors = Vec::new();
            while let Some(outcome) = attempts.next().await {
                match outcome {
                    Ok(cluster) => return Ok(cluster),
                    Err(error) => errors.push(error),
                }
            }
            // A refusal from a running broker says more about the cause than a broker that is down.
            let most_useful =
                errors.into_iter().min_by_key(|error| !matches!(error, ClientError::Denied { .. }));
            Err(most_useful.expect("at least one broker is given"))
        })
    }
}

async fn connect_via(broker: Arc<Broker>, bootstrap: &str) -> Result<Cluster, ClientError> {
    let has_opened = Cell::new(false);
    let attempt = async |broker: &Arc<Broker>, time_limit| {
        let connection = Connection::open_within(broker, time_limit).await?;
        has_opened.set(true);
        Cluster::over(connection, bootstrap).await
    };
    let outcome = with_retries(&broker, broker.settings.bootstrap_timeout, attempt).await;
    // One hang-up can be a limit on connections. One after another points to the settings.
    outcome.map_err(|error| match (error, has_opened.get()) {
        (ClientError::Broken { .. }, false) if broker.access.tls.is_some() => broker.denied(
            "hung up on every attempt to connect; check that this port is a Kafka listener with TLS, whether \
             it wants a client certificate (ssl.keystore.location), and whether it limits connections",
        ),
        // Kafka closes the connection, with no error, on a client that has not logged in.
        (ClientError::Broken { .. }, true) if broker.access.sasl.is_none() => broker.denied(
            "hung up on the first request, as a listener with SASL does; give a --client-config \
             with security.protocol=SASL_SSL or SASL_PLAINTEXT",
        ),
        (other, _) => other,
    })
}
