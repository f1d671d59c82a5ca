//! The same operations without io_uring. One on a socket is tried when epoll says that it can go
//! on, and one on a file is handed to a thread.

mod disk_threads;
mod socket_calls;

use std::cell::Cell;
use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::rc::{Rc, Weak};
use std::time::Duration;

use disk_threads::DiskThreads;
use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, Event, EventData, EventFlags};
use rustix::io::Errno;
use slab::Slab;
use socket_calls::{Attempt, attempt};

use crate::op::{Completion, Direction, Fd, InFlight, Op};
use crate::provided::{Lease, Provided};

/// Few, so that what is received is still in the CPU's cache when it is handled.
const EVENTS_PER_ENTER: usize = 16;
/// No descriptor has this number.
const DISK_KEY: u64 = u64::MAX;
const ENDED: EventFlags = EventFlags::RDHUP.union(EventFlags::HUP).union(EventFlags::ERR);

/// A descriptor that epoll watches. Events are edge-triggered, so each is remembered until a call
/// finds that it no longer holds.
#[derive(Default)]
struct Watched {
    /// Distinguishes it from an earlier descriptor with the same number.
    source: Weak<OwnedFd>,
    /// By direction.
    is_blocked: [bool; 2],
    /// The peer has closed. No event follows that, so a short read must no longer count as blocked.
    has_ended: bool,
    /// The slots of the operations that wait, by direction.
    waiting: [VecDeque<usize>; 2],
}

/// Each queue holds slots of `in_flight`, and a slot is in one queue at a time.
pub(crate) struct Epoll<T> {
    /// The first to be dropped, which waits until no thread uses the buffers in flight.
    disk: DiskThreads,
    epoll: OwnedFd,
    events: Vec<Event>,
    /// The last wait filled `events`.
    has_more: bool,
    provided: Rc<Provided>,
    in_flight: Slab<InFlight<T>>,
    queued: VecDeque<usize>,
    /// By descriptor number.
    watched: Vec<Watched>,
    /// Finished slots, each with its result in io_uring's form.
    completed: VecDeque<(usize, i32, Option<Lease>)>,
    held: Cell<Option<OwnedFd>>,
}

impl<T> Epoll<T> {
    pub(crate) fn new() -> io::Result<Self> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let disk = DiskThreads::new()?;
        let key = EventData::new_u64(DISK_KEY);
        epoll::add(&epoll, disk.event(), key, EventFlags::IN | EventFlags::ET)?;
        Ok(Self {
            disk,
            epoll,
            events: Vec::with_capacity(EVENTS_PER_ENTER),
            has_more: false,
            provided: Provided::unregistered()?,
            in_flight: Slab::new(),
            queued: VecDeque::new(),
            watched: Vec::new(),
            completed: VecDeque::new(),
            held: Cell::new(None),
        })
    }

    pub(crate) fn pin_workers(&self, cores: &libc::cpu_set_t) -> io::Result<()> {
        self.disk.pin(cores)
    }

    /// A killed process keeps its descriptors until its last thread has left the kernel.
    pub(crate) fn hold(&self, file: BorrowedFd<'_>) -> io::Result<()> {
        self.held.set(Some(file.try_clone_to_owned()?));
        Ok(())
    }

    pub(crate) fn receive_buffers(&self) -> usize {
        self.provided.available()
    }

    pub(crate) fn submit(&mut self, in_flight: InFlight<T>) {
        self.queued.push_back(self.in_flight.insert(in_flight));
    }

    pub(crate) fn enter(&mut self, timeout: Duration) {
        while let Some(slot) = self.queued.pop_front() {
            self.start(slot);
        }
        let timeout = if self.completed.is_empty() { timeout } else { Duration::ZERO };
        let timeout = timeout.min(Duration::from_millis(i32::MAX as u64)).try_into().ok();
        match epoll::wait(&self.epoll, spare_capacity(&mut self.events), timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(errno) => panic!("epoll_wait failed: {errno}"),
        }
        self.disk.collect(|slot, code| self.completed.push_back((slot, code, None)));
        self.has_more = self.events.len() == EVENTS_PER_ENTER;
        self.events.reverse();
        while let Some(Event { flags, data, .. }) = self.events.pop() {
            let number = data.u64() as usize;
            let Some(watched) = self.watched.get_mut(number) else { continue };
            watched.has_ended |= flags.intersects(ENDED);
            for (direction, flag) in
                [(Direction::Read, EventFlags::IN), (Direction::Write, EventFlags::OUT)]
            {
                if flags.intersects(flag | ENDED) {
                    self.watched[number].is_blocked[direction as usize] = false;
                    self.resume(number, direction);
                }
            }
        }
    }

    fn start(&mut self, slot: usize) {
        let op = &mut self.in_flight[slot].op;
        let Some((source, direction)) = op.polled_source() else {
            // SAFETY: the slot keeps `op` until its result is collected, or the threads have ended.
            return unsafe { self.disk.start(slot, op) };
        };
        let source = Rc::clone(source);
        let is_listener = matches!(op, Op::Accept { .. });
        match self.watch(&source, is_listener) {
            Ok(number) => {
                self.watched[number].waiting[direction as usize].push_back(slot);
                self.resume(number, direction);
            }
            Err(errno) => self.completed.push_back((slot, -errno.raw_os_error(), None)),
        }
    }

    /// Adds `source` to epoll if it is new, and returns its descriptor number.
    fn watch(&mut self, source: &Fd, is_listener: bool) -> Result<usize, Errno> {
        let number = source.as_raw_fd() as usize;
        if self.watched.len() <= number {
            self.watched.resize_with(number + 1, Watched::default);
        }
        if self.watched[number].source.as_ptr() != Rc::as_ptr(source) {
            if is_listener {
                // Unlike a receive or a send, an accept has no flag for this.
                rustix::io::ioctl_fionbio(source, true)?;
            }
            let interest = EventFlags::IN | EventFlags::OUT | EventFlags::RDHUP | EventFlags::ET;
            match epoll::add(&self.epoll, source, EventData::new_u64(number as u64), interest) {
                // An earlier duplicate of the same file had this number.
                Ok(()) | Err(Errno::EXIST) => {}
                Err(errno) => return Err(errno),
            }
            self.watched[number] = Watched { source: Rc::downgrade(source), ..Watched::default() };
        }
        Ok(number)
    }

    /// Tries a descriptor's waiting operations in order, until one would block.
    fn resume(&mut self, number: usize, direction: Direction) {
        let Watched { is_blocked, has_ended, waiting, .. } = &mut self.watched[number];
        let is_blocked = &mut is_blocked[direction as usize];
        let waiting = &mut waiting[direction as usize];
        while let Some(&slot) = waiting.front().filter(|_| !*is_blocked) {
            match attempt(&mut self.in_flight[slot].op, &self.provided) {
                Attempt::WouldBlock => *is_blocked = true,
                Attempt::Done { code, lease, has_drained } => {
                    *is_blocked = has_drained && !*has_ended;
                    waiting.pop_front();
                    self.completed.push_back((slot, code, lease));
                }
            }
        }
    }

    pub(crate) fn has_more(&self) -> bool {
        self.has_more
    }

    pub(crate) fn reap(&mut self) -> Option<Completion<T>> {
        let (slot, code, lease) = self.completed.pop_front()?;
        // SAFETY: `code` is what the one call that was made for this slot returned.
        Some(unsafe { self.in_flight.remove(slot).finish(code, lease) })
    }
}

impl<T> Drop for Epoll<T> {
    fn drop(&mut self) {
        // An accepted socket is only a number until it is reaped.
        while self.reap().is_some() {}
    }
}
