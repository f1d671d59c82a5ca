//! Sizes that follow from the retention budget and the shard count.

use std::time::Duration;

use linerate_ring::PAGE_BYTES;

use crate::error::StorageError;

const MIB: u64 = PAGE_BYTES as u64;
/// The smallest holds a batch of Kafka's default limit.
const SEGMENT_MIB: std::ops::RangeInclusive<u64> = 2..=64;
/// A lane's open and spare segments use budget without being full of records. With this many
/// segments they are a small share of it.
const SEGMENTS_PER_LANE: u64 = 8;
/// An open one, a spare one, and one full of records.
const SEGMENTS_PER_LANE_MIN: u64 = 3;
/// Set aside from each shard's budget for checkpoints and the catalog.
const BOOKKEEPING_MIB: u64 = 2;
const CACHE_PAGES_IN_ALL: usize = 192;
const CACHE_PAGES_PER_SHARD_MIN: usize = 64;

#[derive(Debug, Clone, Copy)]
pub struct Layout {
    pub(crate) shards: usize,
    /// What one shard's segment files may add up to.
    pub(crate) budget_bytes: Option<u64>,
    pub(crate) age_ms_max: Option<u64>,
    pub(crate) segment_bytes: u32,
    pub(crate) cache_pages: usize,
    new_topic_lanes: u32,
}

impl Layout {
    /// `existing_lanes` is how many the directory's topics already use.
    pub fn new(
        retention_bytes: Option<u64>,
        shards: usize,
        existing_lanes: u32,
    ) -> Result<Self, StorageError> {
        let budget_mib = retention_bytes.map_or(u64::MAX, |bytes| {
            (bytes / MIB / shards as u64).saturating_sub(BOOKKEEPING_MIB)
        });
        let busiest = u64::from(existing_lanes).div_ceil(shards as u64).max(1);
        let least_mib = busiest * SEGMENTS_PER_LANE_MIN * SEGMENT_MIB.start();
        if budget_mib < least_mib {
            let needed_mib = (least_mib + BOOKKEEPING_MIB) * shards as u64;
            return Err(StorageError::RetentionTooSmall { needed_mib });
        }
        let segment_mib = (budget_mib / (busiest * SEGMENTS_PER_LANE))
            .clamp(*SEGMENT_MIB.start(), *SEGMENT_MIB.end());
        Ok(Self {
            shards,
            budget_bytes: retention_bytes.map(|_| budget_mib * MIB),
            age_ms_max: None,
            segment_bytes: (segment_mib * MIB) as u32,
            cache_pages: (CACHE_PAGES_IN_ALL / shards).max(CACHE_PAGES_PER_SHARD_MIN),
            new_topic_lanes: shards as u32,
        })
    }

    /// Also lets a segment expire once its newest record was appended `age` ago.
    pub fn expiring_after(self, age: Option<Duration>) -> Self {
        Self { age_ms_max: age.map(|age| age.as_millis() as u64), ..self }
    }

    /// Segments far below any real size, so that a simulation recycles them with little data.
    #[doc(hidden)]
    pub fn miniature(segment_bytes: u32, segments_max: Option<u64>, lanes: u32) -> Self {
        Self {
            shards: 1,
            budget_bytes: segments_max.map(|count| count * u64::from(segment_bytes)),
            age_ms_max: None,
            segment_bytes,
            cache_pages: 8 + 4 * lanes as usize,
            new_topic_lanes: lanes,
        }
    }

    /// The lanes over which a new topic's partitions spread. With one for each shard, all that a
    /// shard receives at a time goes into one write.
    pub fn new_topic_lanes(&self) -> u32 {
        self.new_topic_lanes
    }

    /// The length of a segment's file.
    pub fn segment_bytes(&self) -> u64 {
        self.segment_bytes.into()
    }

    /// Leaves room in a segment for its header and its index.
    pub fn batch_bytes_max(&self) -> usize {
        (self.segment_bytes as usize - (16 << 10)).min(8 << 20)
    }

    pub fn cache_bytes(&self) -> u64 {
        (self.cache_pages * self.shards * PAGE_BYTES) as u64
    }
}
