use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Once, OnceLock};
use std::time::{Duration, Instant};
use std::{io, thread};

use linerate_wire::messages::BrokerMetadata;

use crate::error::ClientError;
use crate::security::{Sasl, Tls};
use crate::settings::ConnectionSettings;
use crate::tcp_ledger::TcpLedger;
use crate::timers::sleep;

/// How every connection to a cluster is made. It holds secrets, and so is not `Debug`.
pub struct Access {
    /// Brokers apply quotas by it.
    pub client_id: String,
    pub tls: Option<Tls>,
    pub sasl: Option<Sasl>,
}

impl Default for Access {
    fn default() -> Self {
        Self { client_id: "linerate".to_owned(), tls: None, sasl: None }
    }
}

impl Access {
    /// The security protocol and mechanism as Kafka names them, like `SASL_SSL, SCRAM-SHA-512`.
    pub fn describe(&self) -> String {
        let transport = if self.tls.is_some() { "SSL" } else { "PLAINTEXT" };
        match &self.sasl {
            Some(sasl) => format!("SASL_{transport}, {}", sasl.mechanism()),
            None => transport.to_owned(),
        }
    }
}

pub struct Broker {
    /// `None` for a bootstrap broker, whose id is not known.
    pub node_id: Option<i32>,
    pub rack: Option<String>,
    pub(crate) host: String,
    port: u16,
    pub(crate) access: Arc<Access>,
    pub(crate) settings: ConnectionSettings,
    /// Shared with every broker that is found through this one.
    pub(crate) tcp_ledger: Arc<TcpLedger>,
    lookup: Once,
    addresses: OnceLock<Result<Vec<SocketAddr>, String>>,
}

impl Broker {
    /// `name` is `HOST:PORT`.
    pub(crate) fn named(
        name: &str,
        access: &Arc<Access>,
        settings: ConnectionSettings,
    ) -> Arc<Self> {
        let (host, port) = split_name(name);
        Arc::new(Self {
            node_id: None,
            rack: None,
            host: host.to_owned(),
            port,
            access: Arc::clone(access),
            settings,
            tcp_ledger: Arc::default(),
            lookup: Once::new(),
            addresses: OnceLock::new(),
        })
    }

    /// Another broker of the same cluster, reached with the same settings.
    pub(crate) fn advertised(&self, other: &BrokerMetadata<'_>) -> Arc<Self> {
        self.sibling(Some(other.node_id), other.rack, (other.host, other.port as u16))
    }

    /// The same for one that the user gave as `HOST:PORT`.
    pub(crate) fn bootstrap(&self, name: &str) -> Arc<Self> {
        self.sibling(None, None, split_name(name))
    }

    fn sibling(
        &self,
        node_id: Option<i32>,
        rack: Option<&str>,
        (host, port): (&str, u16),
    ) -> Arc<Self> {
        Arc::new(Self {
            node_id,
            rack: rack.map(str::to_owned),
            host: host.to_owned(),
            port,
            access: Arc::clone(&self.access),
            settings: self.settings,
            tcp_ledger: Arc::clone(&self.tcp_ledger),
            lookup: Once::new(),
            addresses: OnceLock::new(),
        })
    }

    /// -1 for a bootstrap broker, as in Kafka.
    pub fn id(&self) -> i32 {
        self.node_id.unwrap_or(-1)
    }

    /// The longest wait for one of its replies.
    pub fn request_timeout(&self) -> Duration {
        self.settings.request_timeout
    }

    /// The same broker, with its name yet to be looked up.
    pub fn afresh(&self) -> Arc<Self> {
        self.sibling(self.node_id, self.rack.as_deref(), (&self.host, self.port))
    }

    /// `HOST:PORT`
    pub fn name(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }

    /// Looked up once, on a thread of its own, since a resolver can take any time. Each refresh of
    /// the metadata makes new brokers, which are looked up anew.
    pub(crate) async fn addresses(
        self: &Arc<Self>,
        deadline: Instant,
    ) -> Result<&[SocketAddr], ClientError> {
        self.lookup.call_once(|| {
            let broker = Arc::clone(self);
            thread::spawn(move || {
                let found = (broker.host.as_str(), broker.port).to_socket_addrs();
                broker.addresses.set(found.map(Vec::from_iter).map_err(|error| error.to_string()))
            });
        });
        while self.addresses.get().is_none() && Instant::now() < deadline {
            sleep(Duration::from_millis(1)).await;
        }
        let cause = match self.addresses.get() {
            Some(Ok(addresses)) => return Ok(addresses),
            Some(Err(reason)) => io::Error::other(reason.clone()),
            None => io::Error::other("the lookup of its name timed out"),
        };
        Err(match self.node_id {
            Some(_) => self.unreachable(cause),
            None => ClientError::Resolve { broker: self.name(), cause },
        })
    }

    pub(crate) fn unreachable(&self, cause: io::Error) -> ClientError {
        let broker = self.name();
        match self.node_id {
            _ if cause.kind() == io::ErrorKind::AddrNotAvailable => ClientError::NoPorts { broker },
            Some(node_id) => ClientError::Advertised { broker, node_id, cause },
            None => ClientError::Connect { broker, cause },
        }
    }

    pub(crate) fn broken(&self, cause: io::Error) -> ClientError {
        match Tls::explain(&cause) {
            Some(reason) => self.denied(reason),
            None => ClientError::Broken { broker: self.name(), cause },
        }
    }

    pub(crate) fn denied(&self, reason: impl ToString) -> ClientError {
        ClientError::Denied { broker: self.name(), reason: reason.to_string() }
    }

    pub(crate) fn missing_error(&self, api: linerate_wire::Api) -> ClientError {
        ClientError::NoCommonVersion { broker: self.name(), api }
    }

    pub fn silent(&self, timeout: Duration) -> ClientError {
        ClientError::Silent {
            broker: self.name(),
            seconds: timeout.as_secs_f64().round().max(1.0) as u64,
        }
    }

    pub fn not_kafka(&self, reason: impl ToString) -> ClientError {
        ClientError::NotKafka { broker: self.name(), reason: reason.to_string() }
    }
}

fn split_name(name: &str) -> (&str, u16) {
    let (host, port) = name.rsplit_once(':').unwrap_or((name, ""));
    (host.trim_matches(['[', ']']), port.parse().unwrap_or(0))
}
