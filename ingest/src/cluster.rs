//! All that the threads of a server share.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use linerate_storage::{Catalog, StorageError};
use rustix::event::{EventfdFlags, eventfd};

use crate::metrics::Counters;

/// What Metadata gives as the cluster's id.
pub const CLUSTER_ID: &str = "linerate";

pub(crate) struct Cluster {
    /// By shard, which is also the broker id.
    pub(crate) ports: Vec<u16>,
    pub(crate) wakeups: Vec<EventFd>,
    pub(crate) counters: Vec<Counters>,
    pub(crate) is_stopping: AtomicBool,
    /// How many more connections the open-file limit has room for.
    pub(crate) connections_left: AtomicUsize,
    pub(crate) report: fn(&StorageError),
    /// The offsets journal's last synced line, for the shards' checkpoints.
    pub(crate) journal_line: AtomicU64,
    catalog: Mutex<Arc<Catalog>>,
    catalog_version: AtomicU64,
}

impl Cluster {
    pub(crate) fn new(
        ports: Vec<u16>,
        catalog: Catalog,
        connections_max: usize,
        report: fn(&StorageError),
    ) -> io::Result<Self> {
        Ok(Self {
            wakeups: ports.iter().map(|_| EventFd::new()).collect::<io::Result<_>>()?,
            counters: ports.iter().map(|_| Counters::default()).collect(),
            ports,
            is_stopping: AtomicBool::new(false),
            connections_left: AtomicUsize::new(connections_max),
            report,
            journal_line: AtomicU64::new(0),
            catalog: Mutex::new(Arc::new(catalog)),
            catalog_version: AtomicU64::new(0),
        })
    }

    pub(crate) fn shards(&self) -> usize {
        self.ports.len()
    }

    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        Arc::clone(&self.catalog.lock().expect("a panic ends the process"))
    }

    /// Cheap enough for a shard to read every turn.
    pub(crate) fn catalog_version(&self) -> u64 {
        self.catalog_version.load(Ordering::Acquire)
    }

    pub(crate) fn publish(&self, catalog: Catalog) {
        *self.catalog.lock().expect("a panic ends the process") = Arc::new(catalog);
        self.catalog_version.fetch_add(1, Ordering::Release);
        self.wakeups.iter().for_each(EventFd::notify);
    }

    pub(crate) fn stop(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
        self.wakeups.iter().for_each(EventFd::notify);
    }
}

/// Wakes a shard that is waiting for I/O.
pub(crate) struct EventFd(pub(crate) OwnedFd);

impl EventFd {
    fn new() -> io::Result<Self> {
        Ok(Self(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))
    }

    pub(crate) fn notify(&self) {
        // It fails only when the counter is full, and then a wake-up is pending already.
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }

    pub(crate) fn clear(&self) {
        // It fails only when no wake-up is pending.
        let _ = rustix::io::read(&self.0, &mut [0; 8]);
    }
}
