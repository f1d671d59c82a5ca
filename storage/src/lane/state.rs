//! What a lane keeps while it runs, and what the lanes of a shard share.

use super::appender::{Appender, Progress};
use super::checkpointer::Checkpointer;
use super::committer::Committer;
use super::log::Log;
use super::recovered::RecoveredLane;
use crate::cache::{Cache, Cached, PageKey};
use crate::file_name::FileName;
use crate::format::SmallFiles;
use crate::ids::{LanePosition, PartitionId};
use crate::layout::Layout;
use crate::outbox::{Event, Outbox};
use crate::spares::Spares;

/// What the lanes of a shard have in common.
pub(crate) struct Shared<W> {
    pub(crate) cache: Cache,
    pub(crate) spares: Spares,
    pub(crate) outbox: Outbox<W>,
    pub(crate) random: fastrand::Rng,
    pub(crate) layout: Layout,
    pub(crate) small_files: SmallFiles,
    pub(crate) now_ms: u64,
    /// Only full pages are written.
    pub(crate) is_gathering: bool,
    pub(crate) is_closing: bool,
}

pub(crate) struct Lane<W> {
    pub(crate) number: u32,
    pub(crate) log: Log,
    pub(super) appender: Appender,
    pub(super) committer: Committer<W>,
    pub(super) checkpointer: Checkpointer,
    /// When the open segment was begun, or recovered.
    pub(super) opened_ms: u64,
    pub(super) next_ordinal: u32,
    /// Where the last sealed segment's span table lies.
    pub(super) last_table: u32,
    pub(super) durable: LanePosition,
    /// Syncs go on until `durable` is here.
    pub(super) sync_goal: LanePosition,
    /// What the sync in flight will make durable.
    pub(super) syncing: Option<LanePosition>,
    pub(super) unsynced_since_ms: Option<u64>,
    /// An append found no spare segment.
    pub(super) is_starved: bool,
    /// A write found the disk full, and is tried again at this time. Appends are refused meanwhile.
    pub(super) retry_ms: Option<u64>,
    /// After a failed write or sync nobody knows what the disk holds, so the lane only reads.
    pub(super) has_failed: bool,
}

impl<W> Lane<W> {
    pub(crate) fn new(recovered: RecoveredLane, now_ms: u64, cache: &mut Cache) -> Self {
        let RecoveredLane { number, log, checkpoint, slot, tail, .. } = recovered;
        let end = checkpoint.written;
        if !tail.page.is_empty() {
            let mut page = cache.take().expect("the cache has a page for each lane");
            page.append(&tail.page);
            let key = PageKey::holding(number, end.segment, end.position as usize);
            cache.insert(key, Cached { page, from_disk: true, is_tail: true });
        }
        let file = log.open_segment().map_or(FileName::Folder, |open| open.file.name());
        Self {
            number,
            log,
            appender: Appender::new(number, file, end),
            committer: Committer::new(),
            checkpointer: Checkpointer::new(number, &checkpoint, slot),
            opened_ms: now_ms,
            next_ordinal: tail.next_ordinal,
            last_table: tail.last_table,
            durable: end,
            sync_goal: end,
            syncing: None,
            unsynced_since_ms: None,
            is_starved: false,
            retry_ms: None,
            has_failed: false,
        }
    }

    pub(super) fn progress(&self) -> Progress {
        let salt = self.log.segments.back().map_or(0, |newest| newest.salt);
        Progress { salt, epoch: self.checkpointer.epoch(), durable: self.durable }
    }

    pub(super) fn commit(&mut self, shared: &mut Shared<W>) {
        while let Some(commit) =
            self.committer.next_committed(self.appender.written(), self.durable)
        {
            self.log.publish(commit.partition, commit.end_offset);
            let partition = PartitionId { lane: self.number, key: commit.partition };
            shared.outbox.emit(Event::Committed { waiter: commit.waiter, partition });
        }
    }
}
