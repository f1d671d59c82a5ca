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

/// For the name and TCP, and again for the rest: a wrong address is known within 10 s.
const PATIENCE: Duration = Duration::from_secs(4);

impl Connection {
    pub async fn open(broker: &Arc<Broker>) -> Result<Self, ClientError> {
        let patience = PATIENCE.min(broker.request_timeout());
        let socket = dial(broker, Instant::now() + patience).await?;
        match timeout(Instant::now() + patience, greet(broker, socket)).await {
            Some(Err(ClientError::Broken { .. })) if broker.access.tls.is_some() => Err(broker.denied(
                "hung up while TLS was being set up; check that this port is a Kafka listener with TLS, \
                 and whether it wants a client certificate (ssl.keystore.location)",
            )),
            Some(outcome) => outcome,
            None => Err(broker.silent(patience)),
        }
    }
}

async fn dial(broker: &Arc<Broker>, deadline: Instant) -> Result<Socket, ClientError> {
    let (addresses, mut failure) =
        (broker.addresses(deadline).await?, io::ErrorKind::NotFound.into());
    let patience =
        deadline.saturating_duration_since(Instant::now()) / addresses.len().max(1) as u32;
    for address in addresses {
        match runtime::connect(*address, Instant::now() + patience).await {
            Ok(socket) => return Ok(socket),
            Err(cause) => failure = cause,
        }
    }
    Err(broker.unreachable(failure))
}

async fn greet(broker: &Arc<Broker>, socket: Socket) -> Result<Connection, ClientError> {
    let arrival = socket.arrival();
    let stream: Box<dyn Stream> = match &broker.access.tls {
        Some(tls) => {
            Box::new(tls.connect(&broker.host, socket).await.map_err(|cause| broker.broken(cause))?)
        }
        None => Box::new(socket),
    };
    let (mut connection, mut reply) = (Connection::new(broker, stream, arrival), Reply::default());
    let offered = connection.call(&ApiVersionsRequest::default(), &mut reply).await?.apis;
    connection.agree_on(&offered);
    if let Some(sasl) = &broker.access.sasl {
        sasl.log_in(&mut connection).await?;
    }
    Ok(connection)
}
