//! The async runtime under the clients: tasks, one timer and sockets, on epoll or on io_uring.
//! Nothing outside this folder knows which.

mod epoll;
mod socket;
mod uring;

use std::cell::Cell;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;
use std::{io, net};

use futures_util::future::Either;
use linerate_ring::Io;
pub(crate) use socket::{Arrival, Socket};

use crate::error::ClientError;
use crate::settings::ConnectionSettings;
use crate::timers;

/// A request that is made seldom. An `async fn` would be compiled again in each crate that awaits
/// it, and would make every task that might await it as large as itself.
pub type Boxed<'a, T> = Pin<Box<dyn Future<Output = Result<T, ClientError>> + 'a>>;

static WANTS_IO_URING: AtomicBool = AtomicBool::new(false);

thread_local! {
    static RUNNING_ON: Cell<Io> = const { Cell::new(Io::Epoll) };
}

/// Chooses what every later [`block_on`] of this process runs on, and returns it. The default is
/// epoll, which `docs/performance.md` shows to be the faster.
pub fn use_io(wanted: Option<Io>) -> io::Result<Io> {
    let io = wanted.unwrap_or(Io::Epoll);
    if io == Io::IoUring {
        uring::check_available()
            .map_err(|why| io::Error::other(format!("{why}, or use --io auto")))?;
    }
    WANTS_IO_URING.store(io == Io::IoUring, Ordering::Relaxed);
    Ok(io)
}

/// Runs `future` on this thread, with the tasks that it spawns.
pub fn block_on<T>(future: impl Future<Output = Result<T, ClientError>>) -> Result<T, ClientError> {
    let wants_io_uring = WANTS_IO_URING.load(Ordering::Relaxed);
    block_on_io(if wants_io_uring { Io::IoUring } else { Io::Epoll }, future)
}

pub(crate) fn block_on_io<T>(
    io: Io,
    future: impl Future<Output = Result<T, ClientError>>,
) -> Result<T, ClientError> {
    let mut outcome = None;
    run(io, pin!(async { outcome = Some(future.await) }))?;
    outcome.expect("the future has ended")
}

/// It is not generic, so that the two executors are compiled once and not for each caller.
fn run(io: Io, future: Pin<&mut dyn Future<Output = ()>>) -> Result<(), ClientError> {
    RUNNING_ON.set(io);
    let with_timers = async {
        let _driver = spawn(timers::drive(alarm));
        future.await
    };
    let outcome = match io {
        Io::Epoll => epoll::block_on(with_timers),
        Io::IoUring => uring::block_on(with_timers),
    };
    timers::reset();
    outcome.map_err(|error| ClientError::Runtime(error.to_string()))
}

/// Starts a task on this thread. Dropping the handle cancels it.
pub fn spawn<T: 'static>(future: impl Future<Output = T> + 'static) -> impl Future<Output = T> {
    match RUNNING_ON.get() {
        Io::Epoll => Either::Left(epoll::spawn(future)),
        Io::IoUring => Either::Right(uring::spawn(future)),
    }
}

/// Ends at `deadline`. A thread waits for only one at a time.
fn alarm(deadline: Instant) -> impl Future<Output = ()> + Unpin {
    match RUNNING_ON.get() {
        Io::Epoll => Either::Left(epoll::alarm(deadline)),
        Io::IoUring => Either::Right(uring::alarm(deadline)),
    }
}

pub(crate) async fn connect(
    address: net::SocketAddr,
    settings: &ConnectionSettings,
    deadline: Instant,
) -> io::Result<Socket> {
    let connecting = Socket::connect(address, settings, |socket| {
        Ok(match RUNNING_ON.get() {
            Io::Epoll => Box::new(epoll::stream(socket)?),
            Io::IoUring => Box::new(uring::Stream::new(socket)),
        })
    });
    timers::timeout(deadline, connecting).await.unwrap_or(Err(io::ErrorKind::TimedOut.into()))
}

#[cfg(test)]
mod tests;
