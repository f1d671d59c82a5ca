//! One try at an operation on a socket, which never blocks.

use std::os::fd::{AsRawFd, IntoRawFd};
use std::rc::Rc;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, SocketFlags, accept_with, recv, send};

use crate::op::{Op, code_of_call};
use crate::provided::{Lease, Provided};

pub(super) enum Attempt {
    WouldBlock,
    Done {
        /// A count or a descriptor, or an error number negated.
        code: i32,
        lease: Option<Lease>,
        /// It read less than it had room for, so the next read would block.
        has_drained: bool,
    },
}

pub(super) fn attempt(op: &mut Op, provided: &Rc<Provided>) -> Attempt {
    const SEND: SendFlags = SendFlags::DONTWAIT.union(SendFlags::NOSIGNAL);
    let mut lease = None;
    let mut room = 0;
    let outcome = match op {
        Op::Accept { listener } => {
            accept_with(listener, SocketFlags::CLOEXEC).map(|socket| socket.into_raw_fd() as usize)
        }
        Op::Receive { socket } => {
            let filled = provided.fill(|buffer| {
                room = buffer.len();
                Ok(recv(socket, buffer, RecvFlags::DONTWAIT)?.0)
            });
            filled.map(|filled| lease.insert(filled).len())
        }
        Op::ReceiveInto { socket, bytes } => {
            room = bytes.capacity() - bytes.len();
            recv(socket, bytes.spare_capacity_mut(), RecvFlags::DONTWAIT).map(|(_, count)| count)
        }
        Op::Send { socket, outgoing } => match outgoing.as_one_piece() {
            Some(bytes) => send(socket, bytes, SEND),
            None => {
                let message = outgoing.message();
                let flags = SEND.bits() as i32;
                // SAFETY: the message points into `outgoing`, and both outlive the call.
                let sent = unsafe { libc::sendmsg(socket.as_raw_fd(), message.header(), flags) };
                let code = code_of_call(sent);
                usize::try_from(code).map_err(|_| Errno::from_raw_os_error(-code))
            }
        },
        Op::Poll { source } => {
            let mut polled = [PollFd::new(source, PollFlags::IN)];
            match rustix::event::poll(&mut polled, Some(&Timespec::default())) {
                Ok(0) | Err(Errno::INTR) => Err(Errno::AGAIN),
                outcome => outcome.map(|_| usize::from(polled[0].revents().bits())),
            }
        }
        _ => unreachable!("an operation on a file goes to a thread"),
    };
    match outcome {
        Err(Errno::AGAIN) => Attempt::WouldBlock,
        Err(errno) => Attempt::Done { code: -errno.raw_os_error(), lease, has_drained: false },
        // One call moves less than 2 GiB.
        Ok(count) => {
            Attempt::Done { code: count as i32, lease, has_drained: (1..room).contains(&count) }
        }
    }
}
