//! Opening a connection: TCP, TLS, versions and SASL, in that order.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use linerate_wire::messages::ApiVersionsRequest;

use crate::broker::Broker;
use crate::connection::{Connection, Reply};
use crate::error::ClientError;
use crate::runtime::{self, Socket};
use crate::stream::Stream;
use crate::timers::timeout;

/// Applies once to the name lookup and TCP connect, and again to the handshake, so a wrong address
/// is reported within 10 s.
const TIMEOUT: Duration = Duration::from_secs(4);

impl Connection {
    pub async fn open(broker: &Arc<Broker>) -> Result<Self, ClientError> {
        let time_limit = TIMEOUT.min(broker.request_timeout());
        let socket = dial(broker, Instant::now() + time_limit).await?;
        match timeout(Instant::now() + time_limit, handshake(broker, socket)).await {
            Some(Err(ClientError::Broken { .. })) if broker.access.tls.is_some() => Err(broker.denied(
                "hung up while TLS was being set up; check that this port is a Kafka listener with TLS, \
                 and whether it wants a client certificate (ssl.keystore.location)",
            )),
            Some(outcome) => outcome,
            None => Err(broker.silent(time_limit)),
        }
    }
}

async fn dial(broker: &Arc<Broker>, deadline: Instant) -> Result<Socket, ClientError> {
    let (addresses, mut failure) =
        (broker.addresses(deadline).await?, io::ErrorKind::NotFound.into());
    let time_limit =
        deadline.saturating_duration_since(Instant::now()) / addresses.len().max(1) as u32;
    for address in addresses {
        match runtime::connect(*address, Instant::now() + time_limit).await {
            Ok(socket) => return Ok(socket),
            Err(cause) => failure = cause,
        }
    }
    Err(broker.unreachable(failure))
}

async fn handshake(broker: &Arc<Broker>, socket: Socket) -> Result<Connection, ClientError> {
    let arrival = socket.arrival();
    let stream: Box<dyn Stream> = match &broker.access.tls {
        Some(tls) => {
            Box::new(tls.connect(&broker.host, socket).await.map_err(|cause| broker.broken(cause))?)
        }
        None => Box::new(socket),
    };
    let (mut connection, mut reply) = (Connection::new(broker, stream, arrival), Reply::default());
    let offered = connection.call(&ApiVersionsRequest::default(), &mut reply).await?.apis;
    connection.negotiate_versions(&offered);
    if let Some(sasl) = &broker.access.sasl {
        sasl.log_in(&mut connection).await?;
    }
    Ok(connection)
}
