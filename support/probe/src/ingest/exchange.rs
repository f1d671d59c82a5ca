//! The protocol between the two sides: a batch is a CRC and its records, and a reply has no
//! content.

use std::io;
use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::event::epoll::{self, EventData, EventFlags};

pub(super) const BATCH_BYTES: usize = 32 << 10;
pub(super) const CRC_BYTES: usize = 4;
/// About what Kafka's reply takes.
pub(super) const REPLY_BYTES: usize = 64;

/// Each stream's key is its index.
pub(super) fn watch(streams: &[TcpStream]) -> io::Result<OwnedFd> {
    let poller = epoll::create(epoll::CreateFlags::CLOEXEC)?;
    for (index, stream) in (0..).zip(streams) {
        epoll::add(&poller, stream, EventData::new_u64(index), EventFlags::IN)?;
    }
    Ok(poller)
}

/// Fills `ready`, up to its capacity.
pub(super) fn wait(
    poller: &OwnedFd,
    ready: &mut Vec<epoll::Event>,
    timeout: Duration,
) -> io::Result<()> {
    ready.clear();
    let timeout = timeout.try_into().ok();
    match epoll::wait(poller, rustix::buffer::spare_capacity(ready), timeout.as_ref()) {
        Ok(_) | Err(rustix::io::Errno::INTR) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}

pub(super) fn checksum(body: &[u8]) -> [u8; CRC_BYTES] {
    crc_fast::crc32_iscsi(body).to_le_bytes()
}
