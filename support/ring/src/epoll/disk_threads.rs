//! Threads that make the blocking calls for operations on files.

use std::collections::VecDeque;
use std::ffi::c_char;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::thread::JoinHandleExt;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender};
use rustix::event::{EventfdFlags, eventfd};

use crate::op::{Op, code_of_call};

/// Enough for writes to go on while each of a shard's lanes waits for a sync.
const THREADS: usize = 8;
/// Calls that the threads have, started or not, and so the bound of both channels.
const CALLS_MAX: usize = 64;

/// An operation without what it owns, which stays on the ring's thread.
enum Call {
    Read { file: RawFd, position: u64, target: *mut u8, length: usize },
    Write { file: RawFd, position: u64, source: *const u8, length: usize },
    Sync { file: RawFd },
    Allocate { file: RawFd, length: u64 },
    Remove { directory: RawFd, name: *const c_char },
}

// SAFETY: until a call has ended, the ring's thread changes none of the bytes that it reads, and
// touches none that it writes.
unsafe impl Send for Call {}

impl Call {
    fn of(op: &mut Op) -> Self {
        match op {
            Op::Read { file, position, length, page } => Self::Read {
                file: file.as_raw_fd(),
                position: *position,
                target: page.unfilled(),
                length: *length,
            },
            Op::Write { file, position, data } => Self::Write {
                file: file.as_raw_fd(),
                position: *position,
                source: data.as_ptr(),
                length: data.len(),
            },
            Op::Sync { file } => Self::Sync { file: file.as_raw_fd() },
            Op::Allocate { file, length } => {
                Self::Allocate { file: file.as_raw_fd(), length: *length }
            }
            Op::Remove { directory, name } => {
                Self::Remove { directory: directory.as_raw_fd(), name: name.as_ptr() }
            }
            _ => unreachable!("an operation on a socket stays with epoll"),
        }
    }

    /// # Safety
    ///
    /// The operation that it was made from must still be there.
    unsafe fn make(&self) -> i32 {
        // SAFETY: the operation keeps each descriptor open, and each buffer valid for its length.
        code_of_call(unsafe {
            match *self {
                Self::Read { file, position, target, length } => {
                    libc::pread64(file, target.cast(), length, position as i64)
                }
                Self::Write { file, position, source, length } => {
                    libc::pwrite64(file, source.cast(), length, position as i64)
                }
                Self::Sync { file } => libc::fdatasync(file) as isize,
                Self::Allocate { file, length } => {
                    libc::fallocate64(file, 0, 0, length as i64) as isize
                }
                Self::Remove { directory, name } => libc::unlinkat(directory, name, 0) as isize,
            }
        })
    }
}

pub(super) struct DiskThreads {
    /// Dropping this sender ends the threads.
    calls: Option<Sender<(usize, Call)>>,
    results: Receiver<(usize, i32)>,
    /// An eventfd that is written after each result, to wake epoll.
    event: Arc<OwnedFd>,
    handed_over: usize,
    /// Calls beyond `CALLS_MAX`. The ring's owner bounds how many there are.
    waiting: VecDeque<(usize, Call)>,
    threads: Vec<JoinHandle<()>>,
}

impl DiskThreads {
    pub(super) fn new() -> io::Result<Self> {
        let (calls, call_queue) = crossbeam_channel::bounded(CALLS_MAX);
        let (result_queue, results) = crossbeam_channel::bounded(CALLS_MAX);
        let event = Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
        let spawn = |number| {
            let calls = call_queue.clone();
            let results = result_queue.clone();
            let event = Arc::clone(&event);
            let thread = thread::Builder::new().name(format!("disk-{number}"));
            thread.spawn(move || work(&calls, &results, &event))
        };
        let threads = (0..THREADS).map(spawn).collect::<io::Result<_>>()?;
        Ok(Self {
            calls: Some(calls),
            results,
            event,
            handed_over: 0,
            waiting: VecDeque::new(),
            threads,
        })
    }

    pub(super) fn event(&self) -> BorrowedFd<'_> {
        self.event.as_fd()
    }

    pub(super) fn pin(&self, cores: &libc::cpu_set_t) -> io::Result<()> {
        self.threads.iter().try_for_each(|thread| {
            let thread = thread.as_pthread_t();
            let bytes = size_of::<libc::cpu_set_t>();
            // SAFETY: the thread has not been joined, and `cores` is a whole set.
            match unsafe { libc::pthread_setaffinity_np(thread as _, bytes, cores) } {
                0 => Ok(()),
                errno => Err(io::Error::from_raw_os_error(errno)),
            }
        })
    }

    /// # Safety
    ///
    /// `op` must be kept, and left alone, until its slot is collected or `self` is dropped.
    pub(super) unsafe fn start(&mut self, slot: usize, op: &mut Op) {
        self.waiting.push_back((slot, Call::of(op)));
        self.hand_over();
    }

    /// Calls `ended` with the slot and the result of each call that has finished.
    pub(super) fn collect(&mut self, mut ended: impl FnMut(usize, i32)) {
        for (slot, code) in self.results.try_iter() {
            self.handed_over -= 1;
            ended(slot, code);
        }
        self.hand_over();
    }

    fn hand_over(&mut self) {
        while self.handed_over < CALLS_MAX
            && let Some((calls, call)) = self.calls.as_ref().zip(self.waiting.pop_front())
        {
            self.handed_over += 1;
            calls.send(call).expect("the threads run until they are dropped");
        }
    }
}

impl Drop for DiskThreads {
    fn drop(&mut self) {
        self.calls = None;
        // A thread that has panicked uses no buffer either.
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

fn work(calls: &Receiver<(usize, Call)>, results: &Sender<(usize, i32)>, event: &OwnedFd) {
    for (slot, call) in calls {
        let code = loop {
            // SAFETY: whoever started the call keeps its operation until this result is in.
            let code = unsafe { call.make() };
            // A sync that failed in any way must not be tried again, since it would then succeed.
            if code != -libc::EINTR || matches!(call, Call::Sync { .. }) {
                break code;
            }
        };
        results.send((slot, code)).expect("the ring outlives its threads");
        // It fails only when the count is full, after 2^64 results.
        let _ = rustix::io::write(event, &1u64.to_ne_bytes());
    }
}
