//! Operations on io_uring.

use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::time::Duration;
use std::{io, ptr};

use io_uring::types::{CancelBuilder, SubmitArgs, Timespec};
use io_uring::{EnterFlags, IoUring, cqueue, opcode, squeue, types};
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use slab::Slab;

use crate::op::{Completion, Fd, InFlight, Op};
use crate::provided::{self, Provided};

/// Submission and completion entries. Dozens of such rings fit the usual 8 MiB of locked memory.
/// When completions outnumber their queue, the kernel keeps the rest aside.
const ENTRIES: (u32, u32) = (512, 4096);
/// With its receive buffers' list this takes three pages, so five rings fit 64 KiB.
const ENTRIES_FEW: (u32, u32) = (64, 128);
const LOCKED_BYTES_FEW: u64 = 1 << 20;
/// Marks the one entry that has no slot: the cancellation of all others.
const CANCEL_ALL: u64 = u64::MAX;

pub(crate) struct Uring<T> {
    uring: IoUring,
    provided: Rc<Provided>,
    in_flight: Slab<InFlight<T>>,
    disk_operations: usize,
    /// Before Linux 6.15 a wait in the ring always counts as iowait, so an idle thread polls this
    /// eventfd instead. Polling the ring itself would miss deferred completions there.
    completion_event: Option<OwnedFd>,
}

impl<T> Uring<T> {
    pub(crate) fn new() -> io::Result<Self> {
        let is_short = |limit| limit < LOCKED_BYTES_FEW;
        let (submissions, completions) = match getrlimit(Resource::Memlock).current {
            limit if limit.is_some_and(is_short) => ENTRIES_FEW,
            _ => ENTRIES,
        };
        let uring = IoUring::builder()
            .setup_cqsize(completions)
            .setup_submit_all()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .setup_taskrun_flag()
            .build(submissions)?;
        // SAFETY: the ring holds `provided`, and is drained before its fields are dropped.
        let provided = unsafe { Provided::register(&uring.submitter())? };
        let mut ring = Self {
            uring,
            provided,
            in_flight: Slab::new(),
            disk_operations: 0,
            completion_event: None,
        };
        if !ring.uring.params().is_feature_no_iowait() {
            ring.add_completion_event()?;
        }
        Ok(ring)
    }

    fn add_completion_event(&mut self) -> io::Result<()> {
        let event = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        self.uring.submitter().register_eventfd(self.completion_event.insert(event).as_raw_fd())
    }

    pub(crate) fn pin_workers(&self, cores: &libc::cpu_set_t) -> io::Result<()> {
        self.uring.submitter().register_iowq_aff(cores)
    }

    pub(crate) fn hold(&self, file: BorrowedFd<'_>) -> io::Result<()> {
        self.uring.submitter().register_files(&[file.as_raw_fd()])
    }

    pub(crate) fn receive_buffers(&self) -> usize {
        self.provided.available()
    }

    pub(crate) fn submit(&mut self, mut in_flight: InFlight<T>) {
        let entry = entry(&mut in_flight).user_data(self.in_flight.vacant_key() as u64);
        // SAFETY: the kernel first sees the entry at a later `enter`. From here until `reap` sees
        // its completion, its slot owns all that it points to. Dropping the ring drains it first.
        unsafe { self.push(&entry) };
        self.disk_operations += usize::from(in_flight.op.is_on_disk());
        self.in_flight.insert(in_flight);
    }

    /// # Safety
    ///
    /// What `entry` refers to must stay valid until its completion.
    unsafe fn push(&mut self, entry: &squeue::Entry) {
        // SAFETY: the caller's promise is the one that `push` asks for.
        while unsafe { self.uring.submission().push(entry) }.is_err() {
            self.enter(Duration::ZERO);
        }
    }

    /// The kernel accounts any wait in the ring as iowait, unless it is told otherwise. That is
    /// right only while disk operations are in flight, so other waits opt out.
    pub(crate) fn enter(&mut self, timeout: Duration) {
        if timeout.is_zero() || self.disk_operations > 0 {
            return self.wait_in_ring(timeout, EnterFlags::empty());
        }
        let Some(event) = &self.completion_event else {
            return self.wait_in_ring(timeout, EnterFlags::NO_IOWAIT);
        };
        self.wait_in_ring(Duration::ZERO, EnterFlags::empty());
        if self.uring.completion().is_empty() {
            let mut polled = [PollFd::new(event, PollFlags::IN)];
            // A signal only ends the wait early, and after a time-out there is nothing to read.
            let _ = rustix::event::poll(&mut polled, timeout.try_into().ok().as_ref());
            let _ = rustix::io::read(event, &mut [0; 8]);
            self.wait_in_ring(Duration::ZERO, EnterFlags::empty());
        }
    }

    fn wait_in_ring(&self, timeout: Duration, flags: EnterFlags) {
        let timespec = Timespec::from(timeout);
        let arguments = SubmitArgs::new().timespec(&timespec);
        let submitter = self.uring.submitter();
        let wanted = usize::from(!timeout.is_zero());
        if let Err(error) = submitter.submit_with_args_and_flags(wanted, &arguments, flags) {
            let passing = [Errno::TIME, Errno::INTR, Errno::BUSY, Errno::AGAIN, Errno::NOMEM];
            let passes = Errno::from_io_error(&error).is_some_and(|errno| passing.contains(&errno));
            assert!(passes, "io_uring_enter failed: {error}");
        }
    }

    pub(crate) fn reap(&mut self) -> Option<Completion<T>> {
        let entry = self.uring.completion().find(|entry| entry.user_data() != CANCEL_ALL)?;
        let in_flight = self.in_flight.remove(entry.user_data() as usize);
        self.disk_operations -= usize::from(in_flight.op.is_on_disk());
        let lease = cqueue::buffer_select(entry.flags()).map(|id| {
            // SAFETY: this completion reports the buffer, and is handled once.
            unsafe { self.provided.lease(id, entry.result().max(0) as usize) }
        });
        // SAFETY: a slot has one entry and that has one completion, which carries its number.
        Some(unsafe { in_flight.finish(entry.result(), lease) })
    }

    fn drain(&mut self) {
        while !self.in_flight.is_empty() {
            let cancel = opcode::AsyncCancel2::new(CancelBuilder::any()).build();
            // SAFETY: a cancellation refers to no memory.
            unsafe { self.push(&cancel.user_data(CANCEL_ALL)) };
            self.enter(Duration::ZERO);
            while self.reap().is_some() {}
            if !self.in_flight.is_empty() {
                // Disk I/O cannot be cancelled, only waited for.
                self.enter(Duration::from_millis(100));
            }
        }
    }
}

impl<T> Drop for Uring<T> {
    fn drop(&mut self) {
        // Unwinding out of here would free buffers that the kernel may still write to.
        if panic::catch_unwind(AssertUnwindSafe(|| self.drain())).is_err() {
            std::process::abort();
        }
    }
}

fn entry<T>(InFlight { op, message, .. }: &mut InFlight<T>) -> squeue::Entry {
    let raw = |fd: &Fd| types::Fd(fd.as_raw_fd());
    let narrow = |length: usize| u32::try_from(length).unwrap_or(u32::MAX);
    match op {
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
            opcode::Recv::new(raw(socket), spare.as_mut_ptr().cast(), narrow(spare.len())).build()
        }
        Op::Send { socket, outgoing } => match outgoing.as_one_piece() {
            Some(bytes) => opcode::Send::new(raw(socket), bytes.as_ptr(), narrow(bytes.len()))
                .flags(libc::MSG_NOSIGNAL)
                .build(),
            None => opcode::SendMsg::new(raw(socket), message.insert(outgoing.message()).header())
                .flags(libc::MSG_NOSIGNAL as u32)
                .build(),
        },
        Op::Read { file, position, length, page } => {
            opcode::Read::new(raw(file), page.unfilled(), narrow(*length)).offset(*position).build()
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

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::net::UnixStream;

    use super::*;
    use crate::op::Returned;

    #[test]
    fn a_wait_beside_the_ring_ends_with_a_completion() {
        // Where io_uring is blocked, there is no ring to wait beside.
        let bare: io::Result<IoUring> =
            IoUring::builder().setup_single_issuer().setup_defer_taskrun().build(2);
        let Ok(mut ring) = bare.map(|_| Uring::new().unwrap()) else { return };
        if ring.completion_event.is_none() {
            ring.add_completion_event().unwrap();
        }
        let (ours, mut theirs) = UnixStream::pair().unwrap();
        ring.submit(InFlight::new((), Op::Receive { socket: Rc::new(ours.into()) }));
        ring.enter(Duration::from_millis(1));
        assert!(ring.reap().is_none());
        let writer = std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(20));
            theirs.write_all(b"late")
        });
        let began = std::time::Instant::now();
        let timeout = Duration::from_secs(60);
        ring.enter(timeout);
        assert!(began.elapsed() < timeout);
        let Returned::Lease(lease) = ring.reap().unwrap().returned else { panic!() };
        assert_eq!(&*lease, b"late");
        writer.join().unwrap().unwrap();
    }
}
