//! Opening a connection: TCP, TLS, versions and SASL, in that order.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use linerate_wire::messages::ApiVersionsRequest;

use crate::broker::Broker;
use crate::connection::{Connection, Reply, TcpSampler};
use crate::error::ClientError;
use crate::retry::retry;
use crate::runtime::{self, Boxed, Socket};
use crate::stream::Stream;
use crate::timers::timeout;

/// For one attempt, as Java's `socket.connection.setup.timeout.ms`. It doubles when it runs out.
const SETUP_TIMEOUT: Duration = Duration::from_secs(10);
/// However little time is left, an attempt gets this long.
const ATTEMPT_MIN: Duration = Duration::from_secs(1);

impl Connection {
    /// Makes one attempt.
    pub async fn open(broker: &Arc<Broker>) -> Result<Self, ClientError> {
        Self::open_within(broker, SETUP_TIMEOUT.min(broker.request_timeout())).await
    }

    /// Tries again while the broker is slow, out of reach or hangs up, until the retry timeout.
    pub async fn open_with_retries(broker: &Arc<Broker>) -> Result<Self, ClientError> {
        let timeout = broker.settings.retry_timeout;
        with_retries(broker, timeout, async |broker, limit| Self::open_within(broker, limit).await)
            .await
    }

    /// Replaces it, in one attempt.
    pub async fn reopen(&mut self) -> Result<(), ClientError> {
        *self = Self::open(&self.shared_broker()).await?;
        Ok(())
    }

    /// Brokers close connections that are quiet. Call this before one is used after a pause.
    pub async fn reopen_if_closed(&mut self) -> Result<(), ClientError> {
        if self.is_closed() {
            *self = Self::open_with_retries(&self.shared_broker()).await?;
        }
        Ok(())
    }

    pub(crate) fn open_within(broker: &Arc<Broker>, time_limit: Duration) -> Boxed<'_, Self> {
        Box::pin(async move {
            if let Some(sasl) = &broker.access.sasl {
                let deadline = Instant::now() + broker.settings.retry_timeout.max(time_limit);
                sasl.prepare(deadline).await.map_err(|reason| broker.denied(reason))?;
            }
            let deadline = Instant::now() + time_limit;
            let socket = dial(broker, deadline).await?;
            let opened = timeout(deadline, handshake(broker, socket)).await;
            opened.ok_or_else(|| broker.silent(time_limit))?
        })
    }
}

/// Repeats `attempt`, which is given a time limit, while it fails to connect. A broker that is
/// silent gets the whole retry timeout, and one that fails in another way `refusal_timeout`.
pub(crate) async fn with_retries<T>(
    broker: &Arc<Broker>,
    refusal_timeout: Duration,
    attempt: impl AsyncFn(&Arc<Broker>, Duration) -> Result<T, ClientError>,
) -> Result<T, ClientError> {
    let began = Instant::now();
    let retry_timeout = broker.settings.retry_timeout;
    let is_silence = |error: &ClientError| matches!(error, ClientError::Silent { .. });
    let should_retry = |error: &ClientError, wait| {
        let timeout = if is_silence(error) { retry_timeout } else { refusal_timeout };
        error.is_about_connecting() && began.elapsed() + wait < timeout
    };
    let mut broker = Arc::clone(broker);
    let mut time_limit = SETUP_TIMEOUT;
    let attempt = async |failure: Option<ClientError>| {
        if let Some(failure) = failure {
            broker = broker.afresh();
            if is_silence(&failure) {
                time_limit *= 2;
            }
        }
        let time_left = retry_timeout.saturating_sub(began.elapsed()).max(ATTEMPT_MIN);
        attempt(&broker, time_limit.min(time_left)).await
    };
    match retry(should_retry, attempt).await {
        Err(error) if is_silence(&error) => Err(broker.silent(began.elapsed())),
        outcome => outcome,
    }
}

async fn dial(broker: &Arc<Broker>, deadline: Instant) -> Result<Socket, ClientError> {
    let addresses = broker.addresses(deadline).await?;
    let mut failure = io::ErrorKind::NotFound.into();
    let time_limit =
        deadline.saturating_duration_since(Instant::now()) / addresses.len().max(1) as u32;
    for address in addresses {
        match runtime::connect(*address, &broker.settings, Instant::now() + time_limit).await {
            Ok(socket) => return Ok(socket),
            Err(cause) => failure = cause,
        }
    }
    Err(broker.unreachable(failure))
}

async fn handshake(broker: &Arc<Broker>, socket: Socket) -> Result<Connection, ClientError> {
    let arrival = socket.arrival();
    let ledger = &broker.tcp_ledger;
    let sampler = broker.node_id.map(|id| TcpSampler::new(socket.descriptor(), id, ledger));
    if sampler.is_some()
        && ledger.path().is_none()
        && let Some(path) = socket.path()
    {
        _ = ledger.path.set(path);
    }
    let stream: Box<dyn Stream> = match &broker.access.tls {
        Some(tls) => {
            Box::new(tls.connect(&broker.host, socket).await.map_err(|cause| broker.broken(cause))?)
        }
        None => Box::new(socket),
    };
    let mut connection = Connection::new(broker, stream, arrival);
    if let Some(sampler) = sampler {
        connection.sample_with(sampler);
    }
    let mut reply = Reply::default();
    let offered = connection.call(&ApiVersionsRequest::default(), &mut reply).await?.apis;
    connection.negotiate_versions(&offered);
    if let Some(sasl) = &broker.access.sasl {
        connection.log_in(sasl).await?;
    }
    Ok(connection)
}
