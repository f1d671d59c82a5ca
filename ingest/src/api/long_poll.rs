//! A request that waits for new records, or for a read from the disk.

use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use linerate_storage::PartitionId;
use rustc_hash::FxBuildHasher;

/// A waiting connection is not read, so this is also how long a vanished client lingers.
pub(super) const WAIT_MAX: Duration = Duration::from_secs(30);
/// A fetch that waits for the disk looks again this often, in case its read was not queued.
const DISK_RETRY: Duration = Duration::from_millis(100);

/// A set of partitions, as a 128-bit hash filter. A long poll then needs no entry in each of its
/// partitions, and a false match only makes it fetch again.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Interest(u128);

impl Interest {
    pub(crate) const ALL: Self = Self(u128::MAX);

    pub(crate) fn add(&mut self, partition: PartitionId) {
        self.0 |= 1 << (FxBuildHasher.hash_one(partition) % u64::from(u128::BITS));
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

pub(crate) struct LongPoll {
    pub(crate) interest: Interest,
    pub(crate) awaits_disk: bool,
    pub(crate) deadline: Instant,
}

impl LongPoll {
    pub(super) fn for_disk(now: Instant, received: Instant) -> Self {
        let deadline = (now + DISK_RETRY).min(received + WAIT_MAX);
        Self { interest: Interest::default(), awaits_disk: true, deadline }
    }
}
