//! Submitting operations and reaping their completions, whichever way they are carried out.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::io::Errno;

use crate::epoll::Epoll;
use crate::io::{Io, Unavailable};
use crate::op::{Completion, Fd, InFlight, Op};
use crate::uring::Uring;

/// Whether this process may use io_uring as this crate does.
pub fn check_available() -> Result<(), Unavailable> {
    Ring::<()>::new(Some(Io::IoUring)).map(drop)
}

/// One thread's ring. `T` is the token that ties a completion to its cause.
pub struct Ring<T> {
    driver: Driver<T>,
    fallback_cause: Option<Unavailable>,
}

enum Driver<T> {
    Uring(Box<Uring<T>>),
    Epoll(Box<Epoll<T>>),
}

macro_rules! either {
    ($driver:expr, $name:ident => $call:expr) => {
        match $driver {
            Driver::Uring($name) => $call,
            Driver::Epoll($name) => $call,
        }
    };
}

impl<T> Ring<T> {
    /// Uses `wanted` or fails. `None` takes io_uring where that is available, and otherwise epoll.
    pub fn new(wanted: Option<Io>) -> Result<Self, Unavailable> {
        let set_up = |io| {
            let driver = match io {
                Io::IoUring => Uring::new().map(Box::new).map(Driver::Uring),
                Io::Epoll => Epoll::new().map(Box::new).map(Driver::Epoll),
            };
            driver.map_err(|cause| Unavailable { io, cause })
        };
        Ok(match set_up(wanted.unwrap_or(Io::IoUring)) {
            Err(cause) if wanted.is_none() => {
                Self { driver: set_up(Io::Epoll)?, fallback_cause: Some(cause) }
            }
            driver => Self { driver: driver?, fallback_cause: None },
        })
    }

    pub fn io(&self) -> Io {
        match self.driver {
            Driver::Uring(_) => Io::IoUring,
            Driver::Epoll(_) => Io::Epoll,
        }
    }

    /// Why it fell back to epoll. `None` if it did not fall back.
    pub fn fallback_cause(&self) -> Option<&Unavailable> {
        self.fallback_cause.as_ref()
    }

    /// Pins the threads that do its blocking work to `core`, so that a shard uses no other core.
    pub fn pin_workers(&self, core: usize) -> io::Result<()> {
        if core >= libc::CPU_SETSIZE as usize {
            return Err(Errno::INVAL.into());
        }
        // SAFETY: a `cpu_set_t` is an array of bits, so all zeros is valid, and `core` is in it.
        let set = unsafe {
            let mut set = std::mem::zeroed();
            libc::CPU_SET(core, &mut set);
            set
        };
        either!(&self.driver, driver => driver.pin_workers(&set))
    }

    /// Keeps `file` open until the kernel has finished all of this ring's operations, which after
    /// `kill -9` can be later than the end of the process. A ring holds one file.
    pub fn hold(&self, file: BorrowedFd<'_>) -> io::Result<()> {
        either!(&self.driver, driver => driver.hold(file))
    }

    /// Makes operations on `socket` cheaper, and keeps it open until [`Self::unregister`].
    pub fn register(&mut self, socket: &Fd) {
        if let Driver::Uring(driver) = &mut self.driver {
            driver.register(socket);
        }
    }

    /// Its operations that have yet to start may fail.
    pub fn unregister(&mut self, socket: &Fd) {
        if let Driver::Uring(driver) = &mut self.driver {
            driver.unregister(socket);
        }
    }

    /// Receive buffers that are not leased.
    pub fn receive_buffers(&self) -> usize {
        either!(&self.driver, driver => driver.receive_buffers())
    }

    /// Queues `op`. It starts at the next [`Self::enter`], or sooner.
    pub fn submit(&mut self, token: T, op: Op) {
        let in_flight = InFlight::new(token, op);
        either!(&mut self.driver, driver => driver.submit(in_flight))
    }

    /// Starts what is queued, and waits up to `timeout` for a completion.
    pub fn enter(&mut self, timeout: Duration) {
        self.enter_for(1, timeout);
    }

    /// The same, but io_uring sleeps on until there are `completions` beside those of sends, which
    /// mostly end at once. epoll cannot, and wakes for the first.
    pub fn enter_for(&mut self, completions: usize, timeout: Duration) {
        match &mut self.driver {
            Driver::Uring(driver) => driver.enter_for(completions, timeout),
            Driver::Epoll(driver) => driver.enter(timeout),
        }
    }

    /// Whether more sockets were ready than the last `enter` took.
    pub fn has_more(&mut self) -> bool {
        either!(&mut self.driver, driver => driver.has_more())
    }

    pub fn reap(&mut self) -> Option<Completion<T>> {
        either!(&mut self.driver, driver => driver.reap())
    }
}
