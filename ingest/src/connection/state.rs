//! A client connection, and what it is waiting for.

use std::io;
use std::net::IpAddr;
use std::time::Instant;

use linerate_ring::Fd;

use super::input::Input;
use super::replies::Replies;

slotmap::new_key_type! {
    /// Never reused, so a late completion cannot reach a newer connection.
    pub(crate) struct ConnectionId;
}

/// An unfinished request must grow by this much to count as progressing. Any socket buffer holds
/// more.
pub(crate) const PROGRESS_BYTES: usize = 32 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    /// Its requests are handled whenever it is driven.
    Active,
    /// In one of the shard's wait queues, or with the control thread.
    Parked,
    /// The ring is waiting for a new request, or will be once it has a buffer.
    Listening,
    /// The ring is waiting for the rest of a request.
    Receiving,
}

pub(crate) struct Connection {
    pub(crate) socket: Fd,
    pub(crate) state: State,
    pub(crate) input: Input,
    pub(crate) replies: Replies,
    /// When the request at the head of the input was first seen.
    pub(crate) received: Option<Instant>,
    /// It has yet to send a whole request.
    pub(crate) is_new: bool,
    pub(crate) admitted_tick: u64,
    /// When it last sent a request, in the periods over which its shard measures the load.
    pub(crate) last_period: u64,
    pub(crate) send_tick: u64,
    /// When the unfinished request began or last made progress, and how much of it was missing
    /// then.
    pub(crate) progress_tick: u64,
    pub(crate) missing_at_progress: usize,
}

impl Connection {
    /// Bytes that wait in the socket's receive buffer.
    pub(crate) fn unread_bytes(&self) -> usize {
        rustix::io::ioctl_fionread(&self.socket).map_or(0, |bytes| bytes as usize)
    }

    /// The local address and the peer's.
    pub(crate) fn socket_ips(&self) -> Option<[IpAddr; 2]> {
        let socket = socket2::SockRef::from(&self.socket);
        let ip = |address: io::Result<socket2::SockAddr>| {
            Some(address.ok()?.as_socket()?.ip().to_canonical())
        };
        Some([ip(socket.local_addr())?, ip(socket.peer_addr())?])
    }
}
