//! The runtime on io_uring: all that the project uses of glommio.

use std::io::{self, IoSlice};
use std::os::fd::{AsRawFd, RawFd};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Instant;

use futures_lite::{AsyncRead, AsyncWrite};
use futures_util::FutureExt;
use glommio::net::TcpStream;
use glommio::timer::Timer;
use glommio::{LocalExecutorBuilder, Placement};
use rustix::process::{Resource, getrlimit};

use super::socket::SocketDriver;

/// For file I/O, of which there is none. The default would not fit an 8 MiB memlock limit.
const IO_MEMORY_BYTES: usize = 64 << 10;

/// glommio refuses to start with less.
const LOCKED_BYTES_MIN: u64 = 512 << 10;

/// The error gives the cause and how to fix it.
pub(super) fn check_available() -> Result<(), String> {
    linerate_ring::check_available().map_err(|error| error.to_string())?;
    match getrlimit(Resource::Memlock).current {
        Some(limit @ ..LOCKED_BYTES_MIN) => Err(format!(
            "clients on io_uring need {least} KiB of locked memory, and the limit is {}; raise it with `ulimit -l {least}`",
            limit >> 10,
            least = LOCKED_BYTES_MIN >> 10
        )),
        _ => Ok(()),
    }
}

pub(super) fn block_on<T>(future: impl Future<Output = T>) -> io::Result<T> {
    let executor = LocalExecutorBuilder::new(Placement::Unbound).io_memory(IO_MEMORY_BYTES).make();
    Ok(executor.map_err(|error| io::Error::other(error.to_string()))?.run(future))
}

pub(super) fn spawn<T: 'static>(
    future: impl Future<Output = T> + 'static,
) -> impl Future<Output = T> {
    glommio::spawn_local(future)
}

pub(super) fn alarm(deadline: Instant) -> impl Future<Output = ()> + Unpin {
    Timer::new(deadline.saturating_duration_since(Instant::now())).map(drop)
}

pub(super) struct Stream(TcpStream);

impl Stream {
    pub(super) fn new(socket: socket2::Socket) -> Self {
        Self(socket.into())
    }
}

impl AsRawFd for Stream {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

/// glommio tells of readiness only by reading or writing, so these do that with no bytes.
impl SocketDriver for Stream {
    fn poll_readable(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, &mut []).map_ok(drop)
    }

    fn drained(&mut self) {}

    fn poll_send(
        &mut self,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write_vectored(context, parts)
    }

    fn poll_connected(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_write(context, &[]).map_ok(drop)
    }
}
