//! A shard: one pinned thread, one ring, and a loop of turns.

mod gathering;
mod pressure;
mod relief;
mod serve;
mod state;
mod waits;

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::{Receiver, Sender};
use gathering::Gathering;
use linerate_ring::{Completion, Op, Returned, Ring};
use linerate_storage::{Directory, Event, Files, RecoveredShard, Store};
use pressure::Pressure;
use rustix::net::Shutdown;
use slotmap::SlotMap;
pub(crate) use state::Shard;
use state::Token;
use waits::Waits;

use crate::api::{Interest, Waiter};
use crate::cluster::Cluster;
use crate::connection::{Budget, ConnectionId};
use crate::control::{Answer, Job};
use crate::error::ServerError;
use crate::metrics::Counter;

/// Memory for requests that are incomplete or waiting.
pub(crate) const REQUEST_BUDGET_BYTES: usize = 32 << 20;
/// Memory for replies that are being sent, apart from the records in them.
const REPLY_BUDGET_BYTES: usize = 32 << 20;
const ACCEPTS_IN_FLIGHT: usize = 16;
const TICK: Duration = Duration::from_millis(100);
/// How long a stopping server waits for clients to take their replies.
const DRAIN_MAX: Duration = Duration::from_secs(5);

/// What a shard is made from, on its own thread.
pub(crate) struct ShardParts {
    pub(crate) index: usize,
    pub(crate) core: usize,
    pub(crate) listener: socket2::Socket,
    pub(crate) recovered: RecoveredShard,
    pub(crate) directory: Arc<Directory>,
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) jobs: Sender<Job>,
    pub(crate) answers: Receiver<Answer>,
}

impl Shard {
    pub(crate) fn new(parts: ShardParts, ring: Ring<Token>) -> Result<Self, ServerError> {
        let ShardParts { index, core, listener, recovered, directory, cluster, jobs, answers } =
            parts;
        // In this order, since `pin_workers` also refuses a number that no CPU set can hold.
        if ring.pin_workers(core).is_err()
            || !core_affinity::set_for_current(core_affinity::CoreId { id: core })
        {
            return Err(ServerError::Core(core));
        }
        let store = Store::new(recovered)?;
        store.prefault();
        Ok(Self {
            index,
            catalog_version: cluster.catalog_version(),
            catalog: cluster.catalog(),
            wakeup: Rc::new(cluster.wakeups[index].0.try_clone()?),
            cluster,
            jobs,
            answers,
            files: directory.files(&ring)?,
            ring,
            listener: Rc::new(listener.into()),
            accepts_due: ACCEPTS_IN_FLIGHT,
            store,
            connections: SlotMap::with_key(),
            ready: Vec::new(),
            waits: Waits::default(),
            new_connections: VecDeque::new(),
            gathering: Gathering::new(Instant::now()),
            pressure: Pressure::new(),
            request_budget: Budget::new(REQUEST_BUDGET_BYTES),
            reply_budget: Budget::new(REPLY_BUDGET_BYTES),
            now: Instant::now(),
            tick: 0,
            next_tick: Instant::now(),
            is_draining: false,
        })
    }

    pub(crate) fn run(mut self) -> Result<(), ServerError> {
        self.ring.submit(Token::Wakeup, Op::Poll { source: Rc::clone(&self.wakeup) });
        while !self.cluster.is_stopping.load(Ordering::Relaxed) {
            self.turn();
        }
        self.drain();
        self.store.close();
        self.advance_store();
        while !self.store.is_closed() {
            self.turn();
        }
        if self.store.has_failed() { Err(ServerError::DiskFailed) } else { Ok(()) }
    }

    /// Answers the requests that have been received, and takes no more.
    fn drain(&mut self) {
        self.is_draining = true;
        let _ = rustix::net::shutdown(&self.listener, Shutdown::Both);
        self.waits.written = Interest::ALL;
        self.ready.extend(self.connections.keys());
        let deadline = Instant::now() + DRAIN_MAX;
        while !self.connections.is_empty() && self.now < deadline {
            self.turn();
        }
        self.connections.keys().collect::<Vec<_>>().into_iter().for_each(|id| self.close(id));
    }

    fn turn(&mut self) {
        let (completions, write_time) = self.gathering.wait();
        self.ring.enter_for(completions, self.wait_timeout(write_time));
        self.now = Instant::now();
        while let Some(completion) = self.ring.reap() {
            self.complete(completion);
        }
        // After reaping, so that no request is newer than the catalog that it is judged by.
        self.refresh_catalog();
        self.take_events();
        let is_tick = self.now >= self.next_tick;
        if is_tick {
            self.on_tick();
        }
        self.resume_in_order(|waits| &mut waits.disk);
        self.resume_in_order(|waits| &mut waits.memory);
        // These wait for different things, so at each tick all are tried, and not only the first.
        if is_tick {
            std::mem::take(&mut self.waits.room).into_iter().for_each(|id| self.resume(id));
        } else {
            self.resume_in_order(|waits| &mut waits.room);
        }
        self.resume_throttled();
        for id in self.waits.take_due_polls(self.now) {
            self.resume(id);
        }
        let mut ready = std::mem::take(&mut self.ready);
        ready.drain(..).for_each(|id| self.drive(id));
        self.ready = ready;
        self.advance_store();
        self.listen();
    }

    fn wait_timeout(&self, write_time: Option<Instant>) -> Duration {
        let can_listen = !self.waits.receive_buffer.is_empty() && self.ring.receive_buffers() > 0;
        if can_listen || !self.ready.is_empty() || self.waits.has_loaded {
            return Duration::ZERO;
        }
        let throttled_until =
            (!self.waits.throttled.is_empty()).then(|| self.pressure.throttled_until());
        let deadlines = [self.waits.next_deadline(), throttled_until, write_time];
        let earliest = deadlines.into_iter().flatten().fold(self.next_tick, Instant::min);
        earliest.saturating_duration_since(self.now)
    }

    fn complete(&mut self, Completion { token, result, returned }: Completion<Token>) {
        match (token, returned) {
            (Token::Socket(id), returned) => self.transferred(id, result, returned),
            (Token::Disk(ticket), returned) => {
                self.store.complete(ticket, Files::reply(result, returned))
            }
            (Token::Accept, _) if self.is_draining => {}
            (Token::Accept, Returned::Socket(socket)) => {
                self.admit(socket);
                self.accept();
            }
            (Token::Accept, _) => self.accepts_due += 1,
            (Token::Wakeup, _) => {
                self.cluster.wakeups[self.index].clear();
                self.ring.submit(Token::Wakeup, Op::Poll { source: Rc::clone(&self.wakeup) });
                while let Ok(answer) = self.answers.try_recv() {
                    self.answered(answer);
                }
            }
        }
    }

    fn accept(&mut self) {
        self.ring.submit(Token::Accept, Op::Accept { listener: Rc::clone(&self.listener) });
    }

    fn refresh_catalog(&mut self) {
        let version = self.cluster.catalog_version();
        if version != self.catalog_version {
            self.catalog_version = version;
            self.catalog = self.cluster.catalog();
            self.store.keep_topics(&self.catalog);
            self.waits.written = Interest::ALL;
        }
    }

    fn take_events(&mut self) {
        while let Some(event) = self.store.next_event() {
            match event {
                Event::Committed { waiter, partition } => {
                    self.waits.written.add(partition);
                    self.batch_ended(waiter, true);
                }
                Event::Failed { waiter } => self.batch_ended(waiter, false),
                Event::Loaded => self.waits.has_loaded = true,
                Event::Fault(error) => {
                    self.cluster.counters[self.index].add(Counter::DiskErrors, 1);
                    (self.cluster.report)(&error);
                }
            }
        }
    }

    fn batch_ended(&mut self, waiter: Waiter, is_committed: bool) {
        if let Some(connection) = self.connections.get_mut(waiter.connection) {
            connection.replies.batch_ended(waiter.reply, is_committed);
            self.ready.push(waiter.connection);
        }
    }

    fn on_tick(&mut self) {
        self.tick += 1;
        self.next_tick = self.now + TICK;
        for _ in 0..std::mem::take(&mut self.accepts_due) {
            self.accept();
        }
        self.relieve_pressure();
    }

    /// Resumes a queue's connections up to the first that has to wait again, which stays first.
    fn resume_in_order(&mut self, queue: fn(&mut Waits) -> &mut VecDeque<ConnectionId>) {
        while let Some(id) = queue(&mut self.waits).pop_front() {
            self.resume(id);
            let queue = queue(&mut self.waits);
            if queue.back() == Some(&id) {
                return queue.rotate_right(1);
            }
        }
    }

    fn advance_store(&mut self) {
        self.store.note_journal_line(self.cluster.journal_line.load(Ordering::Relaxed));
        let is_write_due = self.gathering.is_write_due(self.now, self.ring.has_more());
        self.store.set_gathering(!is_write_due);
        self.store.advance(epoch_ms());
        while let Some((ticket, request)) = self.store.next_request() {
            match self.files.operation(request) {
                Ok(op) => self.ring.submit(Token::Disk(ticket), op),
                Err(error) => self.store.complete(ticket, Err(error)),
            }
        }
        self.take_events();
    }
}

pub(crate) fn epoch_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
