//! One thread's epoll instance: it turns socket events and the alarm into wakes.

use std::cell::{Cell, RefCell};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use linerate_ring::prefetch;
use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, Event, EventData, EventFlags};
use rustix::event::{EventfdFlags, Timespec, eventfd};
use rustix::io::Errno;
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};
use slab::Slab;

const EVENTS_PER_TURN: usize = 64;
/// The key of the timer and the interrupter, whose events only end the wait.
const NO_SOCKET: u64 = u64::MAX;
const ENDED: EventFlags = EventFlags::RDHUP.union(EventFlags::HUP).union(EventFlags::ERR);

#[derive(Clone, Copy)]
pub(super) enum Direction {
    Read,
    Write,
}

/// Events are edge-triggered, so each is remembered until a call finds that it no longer holds.
struct Readiness {
    flags: EventFlags,
    wakers: [Option<Waker>; 2],
}

impl Direction {
    fn flag(self) -> EventFlags {
        match self {
            Self::Read => EventFlags::IN,
            Self::Write => EventFlags::OUT,
        }
    }

    fn is_ready(self, flags: EventFlags) -> bool {
        // A peer that has only stopped sending makes no room for writes.
        let ended = match self {
            Self::Read => ENDED,
            Self::Write => ENDED.difference(EventFlags::RDHUP),
        };
        flags.intersects(self.flag() | ended)
    }
}

/// Ends the reactor's wait, from any thread.
#[derive(Clone)]
pub(super) struct Interrupter(Arc<(AtomicBool, OwnedFd)>);

impl Interrupter {
    pub(super) fn interrupt(&self) {
        let (is_waiting, event) = &*self.0;
        if is_waiting.load(Ordering::SeqCst) {
            // It fails only when the count is full, after 2^64 interruptions.
            let _ = rustix::io::write(event, &1u64.to_ne_bytes());
        }
    }

    fn set_waiting(&self, is_waiting: bool) {
        self.0.0.store(is_waiting, Ordering::SeqCst);
    }
}

pub(super) struct Reactor {
    epoll: OwnedFd,
    events: RefCell<Vec<Event>>,
    sockets: RefCell<Slab<Readiness>>,
    interrupter: Interrupter,
    /// Unlike epoll's own timeout, it is neither rounded to a millisecond nor put off by slack.
    timer: OwnedFd,
    timer_deadline: Cell<Option<Instant>>,
    alarm: RefCell<Option<(Instant, Waker)>>,
}

impl Reactor {
    pub(super) fn new() -> io::Result<Self> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        let event = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        for source in [&timer, &event] {
            let key = EventData::new_u64(NO_SOCKET);
            epoll::add(&epoll, source, key, EventFlags::IN | EventFlags::ET)?;
        }
        Ok(Self {
            epoll,
            events: RefCell::new(Vec::with_capacity(EVENTS_PER_TURN)),
            sockets: RefCell::default(),
            interrupter: Interrupter(Arc::new((AtomicBool::new(false), event))),
            timer,
            timer_deadline: Cell::new(None),
            alarm: RefCell::new(None),
        })
    }

    pub(super) fn interrupter(&self) -> Interrupter {
        self.interrupter.clone()
    }

    /// Registers the socket and returns its key.
    pub(super) fn add(&self, socket: impl AsFd) -> io::Result<usize> {
        let mut sockets = self.sockets.borrow_mut();
        let interest = EventFlags::IN | EventFlags::OUT | EventFlags::RDHUP | EventFlags::ET;
        epoll::add(&self.epoll, socket, EventData::new_u64(sockets.vacant_key() as u64), interest)?;
        Ok(sockets.insert(Readiness { flags: EventFlags::empty(), wakers: [None, None] }))
    }

    pub(super) fn remove(&self, socket: impl AsFd, key: usize) {
        // Closing the socket would not remove it from epoll while a forked child still has a copy.
        let _ = epoll::delete(&self.epoll, socket);
        let _readiness = self.sockets.borrow_mut().remove(key);
    }

    pub(super) fn poll_ready(
        &self,
        key: usize,
        direction: Direction,
        context: &Context<'_>,
    ) -> Poll<()> {
        let readiness = &mut self.sockets.borrow_mut()[key];
        if direction.is_ready(readiness.flags) {
            return Poll::Ready(());
        }
        match &mut readiness.wakers[direction as usize] {
            Some(waker) => waker.clone_from(context.waker()),
            none => *none = Some(context.waker().clone()),
        }
        Poll::Pending
    }

    pub(super) fn clear_ready(&self, key: usize, direction: Direction) {
        self.sockets.borrow_mut()[key].flags.remove(direction.flag());
    }

    /// Replaces any earlier alarm.
    pub(super) fn set_alarm(&self, deadline: Instant, waker: Waker) {
        self.alarm.replace(Some((deadline, waker)));
    }

    /// Wakes the tasks whose socket or alarm is ready. If `is_idle`, it first blocks until one is.
    pub(super) fn turn(&self, is_idle: impl Fn() -> bool) -> io::Result<()> {
        // Check `is_idle` again after setting the waiting flag, so that a wake from another thread
        // is not missed.
        let waits = is_idle() && self.arm_timer()? && {
            self.interrupter.set_waiting(true);
            is_idle()
        };
        let mut events = self.events.borrow_mut();
        let at_once = Timespec::default();
        let waited =
            epoll::wait(&self.epoll, spare_capacity(&mut events), (!waits).then_some(&at_once));
        self.interrupter.set_waiting(false);
        if let Err(errno) = waited
            && errno != Errno::INTR
        {
            return Err(errno.into());
        }
        let is_due = |(deadline, _): &mut (Instant, Waker)| *deadline <= Instant::now();
        if let Some((_, waker)) = self.alarm.borrow_mut().take_if(is_due) {
            waker.wake();
        }
        let mut sockets = self.sockets.borrow_mut();
        // A wake writes to its task. Among thousands, that has left the cache.
        let woken = events.iter().filter_map(|event| sockets.get({ event.data }.u64() as usize));
        for waker in woken.flat_map(|readiness| readiness.wakers.iter().flatten()) {
            prefetch(waker.data().cast());
        }
        for Event { flags, data, .. } in events.drain(..) {
            let Some(readiness) = sockets.get_mut(data.u64() as usize) else { continue };
            readiness.flags |= flags;
            for direction in [Direction::Read, Direction::Write] {
                let waker = &mut readiness.wakers[direction as usize];
                if let Some(waker) = waker.take_if(|_| direction.is_ready(flags)) {
                    waker.wake();
                }
            }
        }
        Ok(())
    }

    /// Returns whether there is time to wait before the alarm.
    fn arm_timer(&self) -> io::Result<bool> {
        let Some((deadline, _)) = *self.alarm.borrow() else { return Ok(true) };
        let left = deadline.saturating_duration_since(Instant::now());
        if left > Duration::ZERO && self.timer_deadline.replace(Some(deadline)) != Some(deadline) {
            let it_value = left.try_into().map_err(io::Error::other)?;
            let once = Itimerspec { it_interval: Timespec::default(), it_value };
            timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once)?;
        }
        Ok(left > Duration::ZERO)
    }
}
