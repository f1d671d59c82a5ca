//! Sockets that the kernel keeps at hand, so that an operation need not look its socket up and
//! count a reference to it. A socket's place in the table is its descriptor's number.

use std::os::fd::AsRawFd;
use std::rc::Rc;

use io_uring::Submitter;
use rustix::process::{Resource, getrlimit};

use crate::op::Fd;

const PLACES_MAX: u64 = 1 << 16;

/// A socket that the kernel declines, or that has a higher number, is only a little slower.
#[derive(Default)]
pub(crate) struct Registered {
    /// Holding a socket keeps its number from being given to another.
    sockets: Vec<Option<Fd>>,
    has_table: bool,
}

impl Registered {
    pub(crate) fn add(&mut self, socket: &Fd, submitter: &Submitter<'_>) {
        if !std::mem::replace(&mut self.has_table, true) {
            let files_max = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
            let _ = submitter.register_files_sparse(files_max.min(PLACES_MAX) as u32);
        }
        let number = socket.as_raw_fd();
        if submitter.register_files_update(number as u32, &[number]).is_ok() {
            self.sockets.resize(self.sockets.len().max(number as usize + 1), None);
            self.sockets[number as usize] = Some(Rc::clone(socket));
        }
    }

    pub(crate) fn remove(&mut self, socket: &Fd, submitter: &Submitter<'_>) {
        const EMPTY: i32 = -1;
        let number = socket.as_raw_fd();
        if self.sockets.get_mut(number as usize).and_then(Option::take).is_some() {
            // At worst the socket stays open until another takes its place.
            let _ = submitter.register_files_update(number as u32, &[EMPTY]);
        }
    }

    pub(crate) fn has(&self, socket: &Fd) -> bool {
        self.sockets.get(socket.as_raw_fd() as usize).is_some_and(Option::is_some)
    }
}
