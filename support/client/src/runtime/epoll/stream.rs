use std::io::{self, IoSlice};
use std::os::fd::{AsRawFd, RawFd};
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use rustix::io::Errno;
use rustix::net::{SendAncillaryBuffer, SendFlags, send, sendmsg};

use super::reactor::{Direction, Reactor};
use crate::runtime::socket::SocketDriver;

/// A socket that a reactor watches for as long as it lives.
pub(in crate::runtime) struct Stream {
    socket: socket2::Socket,
    reactor: Rc<Reactor>,
    key: usize,
}

impl Stream {
    pub(super) fn new(socket: socket2::Socket, reactor: Rc<Reactor>) -> io::Result<Self> {
        Ok(Self { key: reactor.add(&socket)?, socket, reactor })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.reactor.remove(&self.socket, self.key);
    }
}

impl AsRawFd for Stream {
    fn as_raw_fd(&self) -> RawFd {
        self.socket.as_raw_fd()
    }
}

impl SocketDriver for Stream {
    fn poll_readable(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.reactor.poll_ready(self.key, Direction::Read, context).map(Ok)
    }

    fn drained(&mut self) {
        self.reactor.clear_ready(self.key, Direction::Read);
    }

    fn poll_send(
        &mut self,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        loop {
            ready!(self.reactor.poll_ready(self.key, Direction::Write, context));
            let no_control = &mut SendAncillaryBuffer::default();
            let sent = match parts {
                [only] => send(&self.socket, only, SendFlags::NOSIGNAL),
                _ => sendmsg(&self.socket, parts, no_control, SendFlags::NOSIGNAL),
            };
            match sent {
                Err(Errno::AGAIN) => self.reactor.clear_ready(self.key, Direction::Write),
                sent => return Poll::Ready(sent.map_err(Into::into)),
            }
        }
    }

    fn poll_connected(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.reactor.poll_ready(self.key, Direction::Write, context));
        Poll::Ready(self.socket.take_error()?.map_or(Ok(()), Err))
    }
}
