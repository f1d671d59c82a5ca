//! Start-up. First every lane is read and checked, which changes nothing. Then the lanes are made
//! durable, and files that they do not need are removed.

mod commit;
mod cross_check;
mod damaged_batch;
mod headerless;
mod inspection;
mod lane;
mod segment;
mod survey;
mod trailers;
mod window;

use commit::{commit_lane, prepare_slots};
pub use cross_check::rebuild_catalog;
pub use inspection::{Damage, Inspection, Loss, inspect};
use lane::LaneReader;
use linerate_ring::PagePool;
use rustc_hash::FxHashSet;

use crate::catalog::Catalog;
use crate::disk::{Action, BLOCK_BYTES, Disk, execute};
use crate::error::StorageError;
use crate::file_name::FileName;
use crate::format::SmallFiles;
use crate::lane::RecoveredLane;
use crate::lane::log::Health;
use crate::layout::Layout;

/// What recovery takes from outside the disk.
#[derive(Debug, Clone, Copy)]
pub struct Start {
    pub layout: Layout,
    /// Since the Unix epoch.
    pub now_ms: u64,
    /// The same until the machine restarts.
    pub boot: u64,
    /// Different at every start.
    pub seed: u64,
}

/// One shard's part of the log, from which its thread makes a [`crate::Store`].
pub struct RecoveredShard {
    pub(crate) layout: Layout,
    pub(crate) lanes: Vec<RecoveredLane>,
    pub(crate) next_file_number: u64,
    pub(crate) seed: u64,
    pub(crate) now_ms: u64,
    pub(crate) small_files: SmallFiles,
}

impl RecoveredShard {
    /// What recovery skipped or dropped, apart from damage that needs a repair.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        self.lanes.iter().flat_map(|lane| &lane.notes).map(String::as_str)
    }
}

/// Returns each shard's part of the log. Lane `n` goes to shard `n % shards`.
///
/// Before anything has been changed, `check_journal` is given the line for
/// [`crate::GroupOffsets::check_reaches`].
pub fn recover(
    disk: &mut impl Disk,
    catalog: &Catalog,
    start: Start,
    check_journal: impl FnOnce(u64) -> Result<(), StorageError>,
) -> Result<Vec<RecoveredShard>, StorageError> {
    let Start { layout, now_ms, seed, boot } = start;
    let pool = PagePool::new(1).map_err(StorageError::Memory)?;
    let mut survey = survey::survey(disk, &pool, catalog)?;
    let reader = LaneReader::new(&pool, catalog, boot, now_ms);
    let mut lanes = Vec::new();
    for number in 0..survey.lane_count().max(catalog.lanes()).max(layout.new_topic_lanes()) {
        let files = survey.lanes.remove(&number).unwrap_or_default();
        if files.lacks_checkpoint(number, catalog) {
            return Err(StorageError::Missing { lane: number, what: "checkpoint".to_owned() });
        }
        let mut lane = reader.lane(disk, number, files)?;
        cross_check::check_catalog(&reader, &lane)?;
        reader.forget_deleted_topics(&mut lane);
        lanes.push(lane);
    }
    let journal_lines = lanes.iter().map(|lane| lane.checkpoint.small_files.journal_line);
    let small_files =
        SmallFiles { journal_line: journal_lines.max().unwrap_or(0), ..reader.small_files };
    check_journal(small_files.journal_line)?;

    let segments = || lanes.iter().flat_map(|lane| &lane.log.segments);
    let mut in_use: FxHashSet<u64> = segments().map(|segment| segment.file.number).collect();
    if segments().any(|segment| segment.file.is_missing() && segment.health == Health::Damaged) {
        in_use.extend(survey.strays(disk, &pool)?);
    }
    for lane in &lanes {
        prepare_slots(disk, lane)?;
    }
    for number in survey.segment_files.iter().filter(|number| !in_use.contains(number)) {
        execute(disk, FileName::Segment(*number), Action::Remove)?;
    }
    execute(disk, FileName::Folder, Action::Sync)?;

    let first_free = survey.segment_files.iter().max().map_or(0, |number| number + 1);
    let mut random = fastrand::Rng::with_seed(seed);
    let mut shards: Vec<RecoveredShard> = (0..layout.shards as u64)
        .map(|shard| RecoveredShard {
            layout,
            lanes: Vec::new(),
            next_file_number: first_free + shard,
            seed: random.u64(..),
            now_ms,
            small_files,
        })
        .collect();
    for mut lane in lanes {
        resize_open_segment(disk, &mut lane, layout)?;
        lane.checkpoint.small_files = small_files;
        commit_lane(disk, &pool, &mut lane, boot)?;
        shards[lane.number as usize % layout.shards].lanes.push(lane);
    }
    Ok(shards)
}

/// Resizes the open segment's file to the layout's segment size, or to the least that holds its
/// contents. The retention budget may have changed since the last start.
fn resize_open_segment(
    disk: &mut impl Disk,
    lane: &mut RecoveredLane,
    layout: Layout,
) -> Result<(), StorageError> {
    let RecoveredLane { log, checkpoint, .. } = lane;
    if log.open_segment().is_some() {
        let needed = (checkpoint.written.next_block().position as usize + log.index_bytes(0))
            .next_multiple_of(BLOCK_BYTES);
        let file = &mut log.newest_mut().file;
        file.bytes = layout.segment_bytes.max(needed as u32);
        execute(disk, file.name(), Action::Allocate { length: u64::from(file.bytes) })?;
    }
    Ok(())
}
