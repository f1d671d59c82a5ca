//! Operations, what they own while in flight, and what they hand back.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr;
use std::rc::Rc;

use io_uring::{cqueue, opcode, squeue, types};

use crate::outgoing::Outgoing;
use crate::page::{PAGE_BYTES, Page, Slice};
use crate::provided::{self, Lease, Provided};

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

/// Every pointer in an entry leads to the heap or a mapping, so this may move while in flight.
pub(crate) struct InFlight<T> {
    token: T,
    op: Op,
    message: Option<Box<Message>>,
}

struct Message {
    header: libc::msghdr,
    vectors: Vec<libc::iovec>,
}

impl Message {
    fn of(outgoing: &Outgoing) -> Box<Self> {
        // SAFETY: a `msghdr` is plain integers and pointers, and all zeros is an empty one.
        let header = unsafe { std::mem::zeroed() };
        let mut message = Box::new(Self { header, vectors: outgoing.vectors() });
        message.header.msg_iov = message.vectors.as_mut_ptr();
        message.header.msg_iovlen = message.vectors.len() as _;
        message
    }
}

impl<T> InFlight<T> {
    pub(crate) fn new(token: T, op: Op) -> Self {
        Self { token, op, message: None }
    }

    pub(crate) fn entry(&mut self) -> squeue::Entry {
        let raw = |fd: &Fd| types::Fd(fd.as_raw_fd());
        let narrow = |length: usize| u32::try_from(length).unwrap_or(u32::MAX);
        match &mut self.op {
            Op::Accept { listener } => {
                opcode::Accept::new(raw(listener), ptr::null_mut(), ptr::null_mut())
                    .flags(libc::SOCK_CLOEXEC)
                    .build()
            }
            Op::Receive { socket } => opcode::Recv::new(raw(socket), ptr::null_mut(), 0)
                .buf_group(provided::GROUP)
                .build()
                .flags(squeue::Flags::BUFFER_SELECT),
            Op::ReceiveInto { socket, bytes } => {
                let spare = bytes.spare_capacity_mut();
                opcode::Recv::new(raw(socket), spare.as_mut_ptr().cast(), narrow(spare.len()))
                    .build()
            }
            Op::Send { socket, outgoing } => match outgoing.as_one_piece() {
                Some(bytes) => opcode::Send::new(raw(socket), bytes.as_ptr(), narrow(bytes.len()))
                    .flags(libc::MSG_NOSIGNAL)
                    .build(),
                None => {
                    let message = self.message.insert(Message::of(outgoing));
                    opcode::SendMsg::new(raw(socket), &raw const message.header)
                        .flags(libc::MSG_NOSIGNAL as u32)
                        .build()
                }
            },
            Op::Read { file, position, length, page } => {
                assert!(*length <= PAGE_BYTES - page.len(), "a read fits its page");
                opcode::Read::new(raw(file), page.unfilled(), narrow(*length))
                    .offset(*position)
                    .build()
            }
            Op::Write { file, position, data } => {
                opcode::Write::new(raw(file), data.as_ptr(), narrow(data.len()))
                    .offset(*position)
                    .build()
            }
            Op::Sync { file } => {
                opcode::Fsync::new(raw(file)).flags(types::FsyncFlags::DATASYNC).build()
            }
            Op::Allocate { file, length } => opcode::Fallocate::new(raw(file), *length).build(),
            Op::Remove { directory, name } => {
                opcode::UnlinkAt::new(raw(directory), name.as_ptr()).build()
            }
            Op::Poll { source } => opcode::PollAdd::new(raw(source), libc::POLLIN as u32).build(),
        }
    }

    /// # Safety
    ///
    /// `entry` must be this operation's completion, from the ring that `provided` serves.
    pub(crate) unsafe fn finish(
        self,
        entry: &cqueue::Entry,
        provided: &Rc<Provided>,
    ) -> Completion<T> {
        let code = match (&self.op, entry.result()) {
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
            Op::Receive { .. } => match cqueue::buffer_select(entry.flags()) {
                // SAFETY: this completion reports the buffer, and is handled once.
                Some(id) => Returned::Lease(unsafe { provided.lease(id, moved) }),
                None => Returned::Nothing,
            },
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
