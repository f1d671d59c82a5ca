//! Everything that one shard owns.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender};
use linerate_ring::{Fd, Ring};
use linerate_storage::{Catalog, Files, Store, Ticket};
use slotmap::SlotMap;

use super::gathering::Gathering;
use super::pressure::Pressure;
use super::waits::Waits;
use crate::api::Waiter;
use crate::cluster::Cluster;
use crate::connection::{Budget, Connection, ConnectionId};
use crate::control::{Answer, Job};

pub(crate) enum Token {
    Accept,
    Wakeup,
    Socket(ConnectionId),
    Disk(Ticket),
}

pub(crate) struct Shard {
    pub(super) index: usize,
    pub(super) cluster: Arc<Cluster>,
    pub(super) catalog: Arc<Catalog>,
    pub(super) catalog_version: u64,
    pub(super) jobs: Sender<Job>,
    pub(super) answers: Receiver<Answer>,
    pub(super) ring: Ring<Token>,
    pub(super) listener: Fd,
    pub(super) wakeup: Fd,
    /// Accepts to start at the next tick. One that failed would fail again at once.
    pub(super) accepts_due: usize,
    pub(super) files: Files,
    pub(super) store: Store<Waiter>,
    pub(super) connections: SlotMap<ConnectionId, Connection>,
    /// Connections to drive in this turn: one entry for each completion or event.
    pub(super) ready: Vec<ConnectionId>,
    pub(super) waits: Waits,
    /// Connections that have sent no request, oldest first. The list is pruned at each tick.
    pub(super) new_connections: VecDeque<ConnectionId>,
    pub(super) gathering: Gathering,
    pub(super) pressure: Pressure,
    pub(super) request_budget: Budget,
    pub(super) reply_budget: Budget,
    pub(super) now: Instant,
    pub(super) tick: u64,
    pub(super) next_tick: Instant,
    pub(super) is_draining: bool,
}
