//! A server's settings.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use linerate_storage::StorageError;

/// The address that clients are told to use.
#[derive(Debug, Clone)]
pub struct Advertised {
    pub host: String,
    /// The port of shard 0; the others have the next ones. Without it, the listening ports are
    /// used.
    pub first_port: Option<u16>,
}

pub struct Config {
    pub data_dir: PathBuf,
    /// The address of shard 0. The others take the next ports, or any free ones if this port is 0.
    pub listen: SocketAddr,
    /// Shards other than 0 take any free ports, even if `listen` names a port.
    pub takes_free_ports: bool,
    /// Without it, each client is told the address at which it reached the server.
    pub advertised: Option<Advertised>,
    /// One shard is pinned to each entry.
    pub cores: Vec<usize>,
    /// A budget for the whole data directory.
    pub retention_bytes: Option<u64>,
    /// How long records are kept at least, unless the budget takes them first.
    pub retention_time: Option<Duration>,
    /// `None` takes io_uring where it can, and otherwise epoll.
    pub io: Option<linerate_ring::Io>,
    /// Called with each disk error while serving.
    pub report: fn(&StorageError),
}
