//! Brings missing pages in from the disk.

use std::collections::{BTreeSet, VecDeque};

use linerate_ring::{PAGE_BYTES, Page};
use rustc_hash::FxHashSet;

use crate::cache::{Cache, Cached, PageKey};
use crate::disk::Action;
use crate::file_name::FileName;
use crate::outbox::{Outbox, Purpose};

/// How many pages are loaded ahead of a reader, in each lane.
pub(super) const READ_AHEAD_PAGES: usize = 8;
const LOADS_IN_FLIGHT_MAX: usize = 8;
const LOADS_QUEUED_MAX: usize = 64;
/// Half of the smallest cache, so that no page is evicted before its turn.
const UNSERVED_BYTES_MAX: usize = 32 << 20;
const RETRY_MS: u64 = 1000;

#[derive(Default)]
pub(crate) struct Loader {
    /// Pages that the current fetch has missed or will soon need: at most `READ_AHEAD_PAGES` for
    /// each of its partitions.
    wanted: BTreeSet<PageKey>,
    queue: VecDeque<PageKey>,
    /// Queued or in flight.
    pending: FxHashSet<PageKey>,
    /// Pages that the disk could not give. Their readers get an error for a while.
    failed: FxHashSet<PageKey>,
    failed_ms: u64,
    /// About how much has been loaded, or is on its way, and has yet to be served.
    unserved_bytes: usize,
    /// Whether the current fetch got anything that came from the disk.
    has_served: bool,
}

impl Loader {
    pub(super) fn want(&mut self, key: PageKey) {
        self.wanted.insert(key);
    }

    pub(super) fn has_failed(&self, key: PageKey) -> bool {
        self.failed.contains(&key)
    }

    pub(super) fn served(&mut self, bytes: usize) {
        self.unserved_bytes = self.unserved_bytes.saturating_sub(bytes);
        self.has_served = true;
    }

    /// Queues loads after a fetch that had room for more. If it used no loaded page, those pages
    /// stop counting as unserved: their readers may have gone, or have wanted only a part of each.
    pub(crate) fn load_missing(&mut self) {
        if !std::mem::take(&mut self.has_served) && !self.wanted.is_empty() {
            self.unserved_bytes = self.pending.len() * PAGE_BYTES;
        }
        self.queue_wanted();
    }

    /// Queues loads after a full fetch, unless too much is loaded and unserved already. Otherwise
    /// loading would outrun the readers, and evict pages before they are served.
    pub(crate) fn read_ahead(&mut self) {
        if std::mem::take(&mut self.has_served) && self.unserved_bytes >= UNSERVED_BYTES_MAX {
            self.wanted.clear();
        }
        self.queue_wanted();
    }

    /// Queues the earliest wanted pages of each lane. Partitions that share a lane thus move
    /// through it together, and each page is read once for all of them.
    fn queue_wanted(&mut self) {
        let wanted: Vec<PageKey> = std::mem::take(&mut self.wanted).into_iter().collect();
        for rank in 0..READ_AHEAD_PAGES {
            for key in wanted.chunk_by(|a, b| a.lane == b.lane).filter_map(|lane| lane.get(rank)) {
                if self.queue.len() < LOADS_QUEUED_MAX
                    && !self.has_failed(*key)
                    && self.pending.insert(*key)
                {
                    self.queue.push_back(*key);
                    self.unserved_bytes += PAGE_BYTES;
                }
            }
        }
    }

    /// Starts queued loads. `file_of` gives a page's file, or `None` if its segment has expired.
    /// Returns whether any had expired.
    pub(crate) fn start_loads<W>(
        &mut self,
        now_ms: u64,
        cache: &mut Cache,
        outbox: &mut Outbox<W>,
        file_of: impl Fn(PageKey) -> Option<FileName>,
    ) -> bool {
        if !self.failed.is_empty() && now_ms.abs_diff(self.failed_ms) >= RETRY_MS {
            self.failed.clear();
        }
        let mut any_expired = false;
        while let Some(&key) = self.queue.front()
            && self.pending.len() - self.queue.len() < LOADS_IN_FLIGHT_MAX
        {
            if let Some(file) = file_of(key) {
                let Some(page) = cache.take() else { break };
                let position = (key.number * PAGE_BYTES) as u64;
                outbox.request(
                    Purpose::Load(key),
                    file,
                    Action::Read { position, length: PAGE_BYTES, page },
                );
            } else {
                self.pending.remove(&key);
                any_expired = true;
            }
            self.queue.pop_front();
        }
        any_expired
    }

    /// `page` is `None` if its segment expired while it was read.
    pub(crate) fn loaded(&mut self, key: PageKey, page: Option<Page>, cache: &mut Cache) {
        self.pending.remove(&key);
        if let Some(page) = page {
            cache.insert(key, Cached { page, from_disk: true, is_tail: false });
        }
    }

    pub(crate) fn failed(&mut self, key: PageKey, now_ms: u64) {
        self.pending.remove(&key);
        self.failed.insert(key);
        self.failed_ms = now_ms;
    }
}
