//! The disk requests and events that a store has for its owner. Both queues are drained every turn,
//! and are bounded by the limits on writes, reads and waiting batches that fill them.

use std::collections::VecDeque;
use std::io;

use crate::cache::PageKey;
use crate::disk::{Action, Request};
use crate::error::StorageError;
use crate::file_name::FileName;
use crate::ids::{LanePosition, PartitionId};

#[derive(Debug)]
pub enum Event<W> {
    /// A batch is as durable as was asked, and can be read.
    Committed { waiter: W, partition: PartitionId },
    /// A batch may or may not be on disk.
    Failed { waiter: W },
    /// A read that waited for the disk is worth trying again.
    Loaded,
    /// An error to report to the operator.
    Fault(StorageError),
}

/// Goes out with a request and comes back with its reply.
#[derive(Debug)]
pub struct Ticket {
    pub(crate) purpose: Purpose,
    file: FileName,
    operation: &'static str,
}

impl Ticket {
    pub(crate) fn error(&self, cause: io::Error) -> StorageError {
        StorageError::Disk { operation: self.operation, file: self.file, cause }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Purpose {
    Lane(u32, LaneStep),
    Load(PageKey),
    Allocate { file: u64 },
    Remove { bytes: u32 },
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum LaneStep {
    Write { end: LanePosition },
    SyncFolder { segment: u64 },
    SyncData { through: LanePosition },
    Checkpoint,
}

pub(crate) struct Outbox<W> {
    pub(crate) requests: VecDeque<(Ticket, Request)>,
    pub(crate) events: VecDeque<Event<W>>,
}

impl<W> Outbox<W> {
    pub(crate) fn new() -> Self {
        Self { requests: VecDeque::new(), events: VecDeque::new() }
    }

    pub(crate) fn request(&mut self, purpose: Purpose, file: FileName, action: Action) {
        let ticket = Ticket { purpose, file, operation: action.verb() };
        self.requests.push_back((ticket, Request { file, action }));
    }

    pub(crate) fn emit(&mut self, event: Event<W>) {
        self.events.push_back(event);
    }
}
