//! What the shards and the control thread send each other, and the bounds on those queues.

use std::net::IpAddr;
use std::time::Instant;

use linerate_wire::DecodeError;

use crate::connection::ConnectionId;

pub(crate) const JOBS_MAX: usize = 64;
pub(crate) const ANSWERS_MAX: usize = 16;
/// Room for 100,000 new topics. Each such request saves the whole catalog, so fewer are quicker.
pub(crate) const REQUEST_BYTES_MAX: usize = 8 << 20;
const SHORT_BYTES: usize = 64 << 10;
const MEDIUM_BYTES: usize = 1 << 20;

/// The longer a request, the fewer may wait before it, so that the queue stays within 16 MiB.
pub(crate) fn has_room(jobs: usize, request_bytes: usize) -> bool {
    if request_bytes > MEDIUM_BYTES {
        return jobs == 0;
    }
    jobs < if request_bytes > SHORT_BYTES { 4 } else { JOBS_MAX }
}

/// A whole request, from a connection that does nothing else until it has its answer.
pub(crate) struct Job {
    pub(crate) shard: usize,
    pub(crate) connection: ConnectionId,
    /// The address at which the client reached this server.
    pub(crate) local_ip: IpAddr,
    pub(crate) peer_ip: IpAddr,
    pub(crate) queued: Instant,
    pub(crate) frame: Vec<u8>,
}

pub(crate) struct Answer {
    pub(crate) connection: ConnectionId,
    pub(crate) frame: Result<Vec<u8>, DecodeError>,
}
