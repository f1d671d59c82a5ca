use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::rc::Rc;
use std::time::Duration;

use io_uring::types::{CancelBuilder, SubmitArgs, Timespec};
use io_uring::{IoUring, opcode, squeue};
use rustix::io::Errno;
use slab::Slab;

use crate::op::{Completion, InFlight, Op};
use crate::provided::Provided;

// Small enough that dozens of rings fit an 8 MiB memlock limit. When completions outnumber
// their queue, the kernel keeps the rest aside.
const SUBMISSION_ENTRIES: u32 = 512;
const COMPLETION_ENTRIES: u32 = 4096;
/// Marks the one entry that has no slot: the cancellation of all others.
const CANCEL_ALL: u64 = u64::MAX;

#[derive(Debug, thiserror::Error)]
#[error("io_uring is not available: {cause}; {}", self.cure())]
pub struct Unavailable {
    cause: io::Error,
}

impl Unavailable {
    fn cure(&self) -> &'static str {
        match Errno::from_io_error(&self.cause) {
            Some(Errno::PERM | Errno::ACCESS | Errno::NOSYS) => {
                "in Docker add `--security-opt seccomp=unconfined` or linerate's deploy/seccomp.json, \
                 and on a host set `sysctl kernel.io_uring_disabled=0`"
            }
            Some(Errno::NOMEM) => "raise the locked-memory limit with `ulimit -l`",
            Some(Errno::MFILE) => "raise the open-file limit with `ulimit -n`",
            _ => "use Linux 6.1 or later",
        }
    }
}

/// Whether this process may use io_uring as this crate does.
pub fn check_available() -> Result<(), Unavailable> {
    Ring::<()>::new().map(drop)
}

/// One thread's ring. `T` is the token that ties a completion to its cause.
pub struct Ring<T> {
    uring: IoUring,
    provided: Rc<Provided>,
    in_flight: Slab<InFlight<T>>,
}

impl<T> Ring<T> {
    pub fn new() -> Result<Self, Unavailable> {
        Self::set_up().map_err(|cause| Unavailable { cause })
    }

    fn set_up() -> io::Result<Self> {
        let uring = IoUring::builder()
            .setup_cqsize(COMPLETION_ENTRIES)
            .setup_submit_all()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .setup_taskrun_flag()
            .build(SUBMISSION_ENTRIES)?;
        // SAFETY: the ring holds `provided`, and is drained before its fields are dropped.
        let provided = unsafe { Provided::register(&uring.submitter())? };
        Ok(Self { uring, provided, in_flight: Slab::new() })
    }

    /// Keeps the kernel's helper threads on `core`, so that one core means one core.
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
        self.uring.submitter().register_iowq_aff(&set)
    }

    /// Keeps `file` open until the kernel has finished all of this ring's operations, which after
    /// `kill -9` is later than the end of the process. A ring holds one file.
    pub fn hold(&self, file: BorrowedFd<'_>) -> io::Result<()> {
        self.uring.submitter().register_files(&[file.as_raw_fd()])
    }

    /// Receive buffers that are not leased.
    pub fn receive_buffers(&self) -> usize {
        self.provided.available()
    }

    /// Queues `op`. The kernel sees it at the next [`Self::enter`], or sooner if the queue fills.
    pub fn submit(&mut self, token: T, op: Op) {
        let slot = self.in_flight.insert(InFlight::new(token, op));
        let entry = self.in_flight[slot].entry().user_data(slot as u64);
        // SAFETY: `in_flight[slot]` owns all that the entry points to until `reap` sees its
        // completion. Dropping the ring drains it first.
        unsafe { self.push(&entry) };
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

    /// Submits what is queued, and waits up to `patience` for a completion.
    pub fn enter(&mut self, patience: Duration) {
        let timeout = Timespec::from(patience);
        let arguments = SubmitArgs::new().timespec(&timeout);
        let wanted = usize::from(!patience.is_zero());
        if let Err(error) = self.uring.submitter().submit_with_args(wanted, &arguments) {
            let passing = [Errno::TIME, Errno::INTR, Errno::BUSY, Errno::AGAIN, Errno::NOMEM];
            let passes = Errno::from_io_error(&error).is_some_and(|errno| passing.contains(&errno));
            assert!(passes, "io_uring_enter failed: {error}");
        }
    }

    pub fn reap(&mut self) -> Option<Completion<T>> {
        let entry = self.uring.completion().find(|entry| entry.user_data() != CANCEL_ALL)?;
        let in_flight = self.in_flight.remove(entry.user_data() as usize);
        // SAFETY: a slot has one entry and that has one completion, which carries its number.
        Some(unsafe { in_flight.finish(&entry, &self.provided) })
    }
}

impl<T> Drop for Ring<T> {
    fn drop(&mut self) {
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
