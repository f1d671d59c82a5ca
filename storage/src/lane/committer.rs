//! Holds each appended batch until it is as durable as its producer asked.

use std::collections::VecDeque;

use crate::ids::{LanePosition, PartitionKey};

/// With this many batches waiting, the lane pushes back.
const WAITING_MAX: usize = 1 << 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// The write has completed. It survives the death of the process.
    Written,
    /// It has been synced too, and survives a loss of power.
    Synced,
}

pub(crate) struct Commit<W> {
    pub(crate) waiter: W,
    pub(crate) partition: PartitionKey,
    pub(crate) end_offset: i64,
    pub(crate) end: LanePosition,
    pub(crate) durability: Durability,
}

pub(crate) struct Committer<W> {
    unwritten: VecDeque<Commit<W>>,
    unsynced: VecDeque<Commit<W>>,
}

impl<W> Committer<W> {
    pub(crate) fn new() -> Self {
        Self { unwritten: VecDeque::new(), unsynced: VecDeque::new() }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.unwritten.len() + self.unsynced.len() >= WAITING_MAX
    }

    pub(crate) fn push(&mut self, commit: Commit<W>) {
        self.unwritten.push_back(commit);
    }

    /// Whether a batch has been written and waits for a sync.
    pub(crate) fn wants_sync(&self) -> bool {
        !self.unsynced.is_empty()
    }

    pub(crate) fn next_committed(
        &mut self,
        written: LanePosition,
        durable: LanePosition,
    ) -> Option<Commit<W>> {
        while self.unwritten.front().is_some_and(|commit| commit.end <= written) {
            let commit = self.unwritten.pop_front()?;
            match commit.durability {
                Durability::Written => return Some(commit),
                Durability::Synced => self.unsynced.push_back(commit),
            }
        }
        (self.unsynced.front()?.end <= durable).then(|| self.unsynced.pop_front())?
    }

    pub(crate) fn abandon(&mut self) -> impl Iterator<Item = W> {
        self.unsynced.drain(..).chain(self.unwritten.drain(..)).map(|commit| commit.waiter)
    }
}
