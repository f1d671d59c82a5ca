//! One shard's pages. Batches are appended to them, written from them and served from them, and
//! cold reads land in them, so the pool bounds all of the shard's record data in memory.

use std::collections::VecDeque;
use std::io;

use linerate_ring::{PAGE_BYTES, Page, PagePool};
use rustc_hash::FxHashMap;

/// Page `number` mirrors its segment file from `number * PAGE_BYTES` on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct PageKey {
    pub(crate) lane: u32,
    pub(crate) segment: u64,
    pub(crate) number: usize,
}

impl PageKey {
    pub(crate) fn holding(lane: u32, segment: u64, position: usize) -> Self {
        Self { lane, segment, number: position / PAGE_BYTES }
    }
}

pub(crate) struct Cached {
    pub(crate) page: Page,
    /// Bytes that have been on the disk are checked again before they are served.
    pub(crate) from_disk: bool,
    /// A lane is still appending to it.
    pub(crate) is_tail: bool,
}

pub(crate) struct Cache {
    pool: PagePool,
    pages: FxHashMap<PageKey, Cached>,
    /// Oldest first. A log is read in the order it was written, so age is the best guide.
    order: VecDeque<PageKey>,
    ran_short: bool,
}

impl Cache {
    pub(crate) fn new(pages: usize) -> io::Result<Self> {
        let pool = PagePool::new(pages)?;
        Ok(Self { pool, pages: FxHashMap::default(), order: VecDeque::new(), ran_short: false })
    }

    pub(crate) fn prefault(&self) {
        self.pool.prefault();
    }

    /// Evicts until `count` pages are free. Fails if writes and sends hold too many.
    pub(crate) fn reserve(&mut self, count: usize) -> bool {
        while self.pool.available() < count {
            let is_idle = |key| {
                self.pages
                    .get(key)
                    .is_some_and(|cached: &Cached| !cached.is_tail && !cached.page.is_shared())
            };
            let Some(key) =
                self.order.iter().position(is_idle).and_then(|at| self.order.remove(at))
            else {
                self.ran_short = true;
                return false;
            };
            self.pages.remove(&key);
        }
        true
    }

    pub(crate) fn take(&mut self) -> Option<Page> {
        self.reserve(1).then(|| self.pool.take())?
    }

    /// Whether a reservation has failed since the last call.
    pub(crate) fn take_ran_short(&mut self) -> bool {
        std::mem::take(&mut self.ran_short)
    }

    pub(crate) fn insert(&mut self, key: PageKey, cached: Cached) {
        assert!(self.pages.insert(key, cached).is_none(), "a page is cached once");
        self.order.push_back(key);
    }

    pub(crate) fn get(&self, key: PageKey) -> Option<&Cached> {
        self.pages.get(&key)
    }

    /// The page that a lane appends to, started from reserved room if it is new.
    pub(crate) fn tail(&mut self, key: PageKey) -> &mut Cached {
        if !self.pages.contains_key(&key) {
            let page = self.pool.take().expect("pages are reserved before an append");
            self.insert(key, Cached { page, from_disk: false, is_tail: true });
        }
        self.pages.get_mut(&key).expect("it is there by now")
    }

    pub(crate) fn forget_segment(&mut self, lane: u32, segment: u64) {
        let keep = |key: &PageKey| (key.lane, key.segment) != (lane, segment);
        self.pages.retain(|key, _| keep(key));
        self.order.retain(keep);
    }
}
