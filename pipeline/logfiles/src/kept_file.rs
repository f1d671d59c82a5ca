//! Files are kept open, so that they can be read to their end after a rename or a deletion. All
//! readers of a process share its limit on open files.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::process::{Resource, getrlimit};

const KEPT_MAX: u64 = 32_768;
/// Left for connections and for a table's files, unless that is over half of the limit.
const RESERVED: u64 = 2048;

static KEPT: AtomicU64 = AtomicU64::new(0);

pub(crate) struct KeptFile(Arc<File>);

impl KeptFile {
    /// `None` if too many are open.
    pub(crate) fn new(file: &Arc<File>) -> Option<Self> {
        has_room().then(|| {
            KEPT.fetch_add(1, Ordering::Relaxed);
            Self(Arc::clone(file))
        })
    }

    pub(crate) fn file(&self) -> &Arc<File> {
        &self.0
    }
}

impl Drop for KeptFile {
    fn drop(&mut self) {
        KEPT.fetch_sub(1, Ordering::Relaxed);
    }
}

pub(crate) fn has_room() -> bool {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    KEPT.load(Ordering::Relaxed) < (limit - RESERVED.min(limit / 2)).min(KEPT_MAX)
}
