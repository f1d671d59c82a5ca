//! Operations on io_uring.
//!
//! Those on the disk have a ring of their own. The kernel completes a ring's operations in the order
//! in which they became ready, so a write would otherwise wait for every socket that has bytes.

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
use crate::registered::Registered;

/// Submission and completion entries. Dozens of such rings fit the usual 8 MiB of locked memory.
/// When completions outnumber their queue, the kernel keeps the rest aside.
const ENTRIES: (u32, u32) = (512, 4096);
/// With its receive buffers' list this takes three pages, so five rings fit 64 KiB.
const ENTRIES_FEW: (u32, u32) = (64, 128);
const DISK_ENTRIES: u32 = 64;
const LOCKED_BYTES_FEW: u64 = 1 << 20;
// Two entries have no slot: the cancellation of all others, and the poll of the disk's ring.
const CANCEL_ALL: u64 = u64::MAX;
const DISK_POLL: u64 = u64::MAX - 1;

pub(crate) struct Uring<T> {
    uring: IoUring,
    /// Where locked memory is short, the disk shares `uring`.
    disk: Option<IoUring>,
    /// `uring` is woken when `disk` has a completion.
    is_disk_polled: bool,
    provided: Rc<Provided>,
    registered: Registered,
    in_flight: Slab<InFlight<T>>,
    disk_operations: usize,
    /// Since the last `enter`.
    new_sends: usize,
    /// Before Linux 6.15 a wait in the ring always counts as iowait, so an idle thread polls this
    /// eventfd instead. Polling the ring itself would miss deferred completions there.
    completion_event: Option<OwnedFd>,
}

impl<T> Uring<T> {
    pub(crate) fn new() -> io::Result<Self> {
        let is_short =
            getrlimit(Resource::Memlock).current.is_some_and(|limit| limit < LOCKED_BYTES_FEW);
        let (submissions, completions) = if is_short { ENTRIES_FEW } else { ENTRIES };
        let uring = IoUring::builder()
            .setup_cqsize(completions)
            .setup_submit_all()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .setup_taskrun_flag()
            .build(submissions)?;
        // Its completions are not deferred, since a poll would miss those.
        let disk = || {
            IoUring::builder()
                .setup_submit_all()
                .setup_single_issuer()
                .setup_coop_taskrun()
                .build(DISK_ENTRIES)
        };
        let disk = (!is_short).then(disk).transpose()?;
        // SAFETY: the ring holds `provided`, and is drained before its fields are dropped.
        let provided = unsafe { Provided::register(&uring.submitter())? };
        let mut ring = Self {
            uring,
            disk,
            is_disk_polled: false,
            provided,
            registered: Registered::default(),
            in_flight: Slab::new(),
            disk_operations: 0,
            new_sends: 0,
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
        self.disk.as_ref().unwrap_or(&self.uring).submitter().register_iowq_aff(cores)
    }

    pub(crate) fn hold(&self, file: BorrowedFd<'_>) -> io::Result<()> {
        self.disk.as_ref().unwrap_or(&self.uring).submitter().register_files(&[file.as_raw_fd()])
    }

    /// A ring has one table, and without a ring for the disk that is kept for [`Self::hold`].
    pub(crate) fn register(&mut self, socket: &Fd) {
        if self.disk.is_some() {
            self.registered.add(socket, &self.uring.submitter());
        }
    }

    pub(crate) fn unregister(&mut self, socket: &Fd) {
        self.registered.remove(socket, &self.uring.submitter());
    }

    pub(crate) fn receive_buffers(&self) -> usize {
        self.provided.available()
    }

    pub(crate) fn submit(&mut self, mut in_flight: InFlight<T>) {
        let mut entry = entry(&mut in_flight).user_data(self.in_flight.vacant_key() as u64);
        if in_flight.op.polled_source().is_some_and(|(socket, _)| self.registered.has(socket)) {
            entry = entry.flags(squeue::Flags::FIXED_FILE);
        }
        let is_on_disk = in_flight.op.is_on_disk();
        let ring = self.disk.as_mut().filter(|_| is_on_disk).unwrap_or(&mut self.uring);
        // SAFETY: the kernel first sees the entry at a later `enter`. From here until `reap` sees
        // its completion, its slot owns all that it points to. Dropping the ring drains it first.
        unsafe { push(ring, &entry) };
        self.disk_operations += usize::from(is_on_disk);
        self.new_sends += usize::from(matches!(in_flight.op, Op::Send { .. }));
        self.in_flight.insert(in_flight);
    }

    pub(crate) fn enter_for(&mut self, completions: usize, timeout: Duration) {
        let sends = std::mem::take(&mut self.new_sends);
        self.start_disk_operations();
        if timeout.is_zero() || self.disk.as_mut().is_some_and(|disk| !disk.completion().is_empty())
        {
            return submit(&self.uring);
        }
        let wanted = if completions > 1 { completions + sends } else { 1 };
        // The kernel accounts any wait in the ring as iowait, unless it is told otherwise. That is
        // right only while disk operations are in flight, so other waits opt out.
        match &self.completion_event {
            _ if self.disk_operations > 0 => {
                wait(&self.uring, wanted, timeout, EnterFlags::empty())
            }
            None => wait(&self.uring, wanted, timeout, EnterFlags::NO_IOWAIT),
            Some(event) => {
                submit(&self.uring);
                if self.uring.completion().is_empty() {
                    let mut polled = [PollFd::new(event, PollFlags::IN)];
                    // A signal only ends the wait early, and after a time-out there is nothing to read.
                    let _ = rustix::event::poll(&mut polled, timeout.try_into().ok().as_ref());
                    let _ = rustix::io::read(event, &mut [0; 8]);
                    submit(&self.uring);
                }
            }
        }
    }

    fn start_disk_operations(&mut self) {
        let Some(disk) = &mut self.disk else { return };
        let queue = disk.submission();
        let has_work = !queue.is_empty() || queue.cq_overflow();
        drop(queue);
        if has_work {
            submit(disk);
        }
        if self.disk_operations > 0 && !std::mem::replace(&mut self.is_disk_polled, true) {
            let poll = opcode::PollAdd::new(types::Fd(disk.as_raw_fd()), libc::POLLIN as u32);
            // SAFETY: a poll refers to no memory.
            unsafe { push(&mut self.uring, &poll.build().user_data(DISK_POLL)) };
        }
    }

    pub(crate) fn has_more(&mut self) -> bool {
        self.uring.submission().taskrun()
    }

    pub(crate) fn reap(&mut self) -> Option<Completion<T>> {
        let entry = self.disk.as_mut().and_then(|disk| disk.completion().next()).or_else(|| {
            self.uring.completion().find(|entry| {
                self.is_disk_polled &= entry.user_data() != DISK_POLL;
                entry.user_data() < DISK_POLL
            })
        })?;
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
            unsafe { push(&mut self.uring, &cancel.user_data(CANCEL_ALL)) };
            self.enter_for(1, Duration::ZERO);
            while self.reap().is_some() {}
            if !self.in_flight.is_empty() {
                // Disk I/O cannot be cancelled, only waited for.
                self.enter_for(1, Duration::from_millis(100));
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

/// # Safety
///
/// What `entry` refers to must stay valid until its completion.
unsafe fn push(ring: &mut IoUring, entry: &squeue::Entry) {
    // SAFETY: the caller's promise is the one that `push` asks for.
    while unsafe { ring.submission().push(entry) }.is_err() {
        submit(ring);
    }
}

/// Starts what is queued, and collects what has ended.
fn submit(ring: &IoUring) {
    wait(ring, 0, Duration::ZERO, EnterFlags::empty());
}

fn wait(ring: &IoUring, completions: usize, timeout: Duration, flags: EnterFlags) {
    let timespec = Timespec::from(timeout);
    let arguments = SubmitArgs::new().timespec(&timespec);
    if let Err(error) = ring.submitter().submit_with_args_and_flags(completions, &arguments, flags)
    {
        let passing = [Errno::TIME, Errno::INTR, Errno::BUSY, Errno::AGAIN, Errno::NOMEM];
        let passes = Errno::from_io_error(&error).is_some_and(|errno| passing.contains(&errno));
        assert!(passes, "io_uring_enter failed: {error}");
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
        ring.enter_for(1, Duration::from_millis(1));
        assert!(ring.reap().is_none());
        let writer = std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(20));
            theirs.write_all(b"late")
        });
        let began = std::time::Instant::now();
        let timeout = Duration::from_secs(60);
        ring.enter_for(1, timeout);
        assert!(began.elapsed() < timeout);
        let Returned::Lease(lease) = ring.reap().unwrap().returned else { panic!() };
        assert_eq!(&*lease, b"late");
        writer.join().unwrap().unwrap();
    }
}
