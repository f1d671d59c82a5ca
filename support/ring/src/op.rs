//! Operations, what they own while in flight, and what they hand back.

use std::ffi::CString;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};
use std::rc::Rc;

use crate::outgoing::{Message, Outgoing};
use crate::page::{PAGE_BYTES, Page, Slice};
use crate::provided::Lease;

/// Shared with each operation on it, so that its number cannot be reused under one.
pub type Fd = Rc<OwnedFd>;

pub enum Op {
    /// Returns [`Returned::Socket`].
    Accept {
        listener: Fd,
    },
    /// Returns [`Returned::Lease`], or fails with `ENOBUFS` when all buffers are leased.
    Receive {
        socket: Fd,
    },
    /// Appends to `bytes`, up to its capacity. Returns [`Returned::Bytes`].
    ReceiveInto {
        socket: Fd,
        bytes: Vec<u8>,
    },
    /// Returns [`Returned::Outgoing`] with whatever is left to send.
    Send {
        socket: Fd,
        outgoing: Outgoing,
    },
    /// Appends up to `length` bytes to `page`. Returns [`Returned::Page`].
    Read {
        file: Fd,
        position: u64,
        length: usize,
        page: Page,
    },
    Write {
        file: Fd,
        position: u64,
        data: Slice,
    },
    /// Makes data durable, with the metadata that is needed to read it.
    Sync {
        file: Fd,
    },
    /// Reserves blocks. On a file system that cannot, it succeeds and the file stays sparse.
    Allocate {
        file: Fd,
        length: u64,
    },
    Remove {
        directory: Fd,
        name: CString,
    },
    /// Completes once `source` is readable.
    Poll {
        source: Fd,
    },
}

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    Read,
    Write,
}

impl Op {
    /// The descriptor whose readiness it waits for, or `None` for an operation on a file.
    pub(crate) fn polled_source(&self) -> Option<(&Fd, Direction)> {
        match self {
            Self::Accept { listener: source }
            | Self::Receive { socket: source }
            | Self::ReceiveInto { socket: source, .. }
            | Self::Poll { source } => Some((source, Direction::Read)),
            Self::Send { socket, .. } => Some((socket, Direction::Write)),
            Self::Read { .. }
            | Self::Write { .. }
            | Self::Sync { .. }
            | Self::Allocate { .. }
            | Self::Remove { .. } => None,
        }
    }

    pub(crate) fn is_on_disk(&self) -> bool {
        self.polled_source().is_none()
    }
}

pub enum Returned {
    Nothing,
    Socket(OwnedFd),
    Lease(Lease),
    Bytes(Vec<u8>),
    Outgoing(Outgoing),
    Page(Page),
}

pub struct Completion<T> {
    pub token: T,
    /// The bytes moved, for an operation that moves any.
    pub result: io::Result<usize>,
    pub returned: Returned,
}

/// An operation that has been submitted. It may be moved, since every pointer that the kernel is
/// given leads to the heap or a mapping.
pub(crate) struct InFlight<T> {
    token: T,
    pub(crate) op: Op,
    pub(crate) message: Option<Box<Message>>,
}

/// What a C library call has just returned, as io_uring gives it: an error is its number negated.
pub(crate) fn code_of_call(returned: isize) -> i32 {
    match returned {
        ..0 => -io::Error::last_os_error().raw_os_error().unwrap_or(libc::EIO),
        // One call moves less than 2 GiB.
        count => count as i32,
    }
}

impl<T> InFlight<T> {
    pub(crate) fn new(token: T, op: Op) -> Self {
        if let Op::Read { length, page, .. } = &op {
            assert!(*length <= PAGE_BYTES - page.len(), "a read fits its page");
        }
        Self { token, op, message: None }
    }

    /// # Safety
    ///
    /// `code` must be what the kernel returned for this operation, which has ended.
    pub(crate) unsafe fn finish(self, code: i32, lease: Option<Lease>) -> Completion<T> {
        let code = match (&self.op, code) {
            (Op::Allocate { .. }, code) if code == -libc::EOPNOTSUPP => 0,
            (_, code) => code,
        };
        let result = usize::try_from(code).map_err(|_| io::Error::from_raw_os_error(-code));
        let moved = *result.as_ref().unwrap_or(&0);
        let returned = match self.op {
            Op::Accept { .. } if result.is_ok() => {
                // SAFETY: the kernel has just opened this descriptor for us.
                Returned::Socket(unsafe { OwnedFd::from_raw_fd(code) })
            }
            Op::Receive { .. } => lease.map_or(Returned::Nothing, Returned::Lease),
            Op::ReceiveInto { mut bytes, .. } => {
                // SAFETY: the kernel initialised `moved` bytes of the spare capacity.
                unsafe { bytes.set_len(bytes.len() + moved) };
                Returned::Bytes(bytes)
            }
            Op::Send { mut outgoing, .. } => {
                outgoing.advance(moved);
                Returned::Outgoing(outgoing)
            }
            Op::Read { mut page, .. } => {
                page.extend(moved);
                Returned::Page(page)
            }
            _ => Returned::Nothing,
        };
        Completion { token: self.token, result, returned }
    }
}
