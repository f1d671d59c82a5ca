//! Why a server cannot start, or has stopped.

use std::io;
use std::net::SocketAddr;

use linerate_ring::Unavailable;
use linerate_storage::StorageError;

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error(transparent)]
    Ring(#[from] Unavailable),
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error("cannot listen on {address}: {cause}; {}", listen_cure(cause))]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("cannot run on core {0}; choose among the cores that this process may use")]
    Core(usize),
    #[error(
        "cannot start a shard: {0}; raise the limits in `ulimit -a`, or lower --shards or --retention"
    )]
    Resources(#[from] io::Error),
    #[error("the disk failed while serving, as reported above; check it before starting again")]
    DiskFailed,
}

fn listen_cure(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::AddrInUse => "stop what holds that port, or choose another with --listen",
        _ => "give --listen an address of this machine, with a free port from 1024 for each shard",
    }
}
