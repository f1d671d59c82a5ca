//! Start-up. First every lane is read and judged, which changes nothing. Only if all are sound
//! is what they hold made durable, and what they do not need removed.

mod segment;
mod survey;
mod window;

use linerate_ring::{PAGE_BYTES, PagePool};
use rustc_hash::FxHashSet;
use segment::Ending;
use survey::LaneFiles;
use window::Window;

use crate::catalog::Catalog;
use crate::disk::{Action, BLOCK_BYTES, Disk, FileName, execute};
use crate::error::StorageError;
use crate::format::Checkpoint;
use crate::ids::LanePosition;
use crate::lane::SLOTS;
use crate::lane::log::Log;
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
pub struct Share {
    pub(crate) layout: Layout,
    pub(crate) lanes: Vec<RecoveredLane>,
    pub(crate) next_file_number: u64,
    pub(crate) seed: u64,
    pub(crate) now_ms: u64,
}

pub(crate) struct RecoveredLane {
    pub(crate) number: u32,
    pub(crate) log: Log,
    /// Its `written` is the end of the log.
    pub(crate) checkpoint: Checkpoint,
    pub(crate) slot: u8,
    pub(crate) tail: Tail,
}

#[derive(Default)]
pub(crate) struct Tail {
    /// The open segment's last page, as far as it is filled.
    pub(crate) page: Vec<u8>,
    pub(crate) next_ordinal: u32,
    pub(crate) last_table: u32,
}

/// Returns a share for each shard. Lane `n` goes to shard `n % shards`.
pub fn recover(
    disk: &mut impl Disk,
    catalog: &Catalog,
    start: Start,
) -> Result<Vec<Share>, StorageError> {
    let Start { layout, now_ms, seed, .. } = start;
    let pool = PagePool::new(1).map_err(StorageError::Memory)?;
    let mut survey = survey::survey(disk, &pool)?;
    let found_lanes = survey.lanes.last_key_value().map_or(0, |(lane, _)| lane + 1);
    let topics = catalog.topic_ids();
    let mut lanes = Vec::new();
    for number in 0..found_lanes.max(catalog.lanes()).max(layout.new_topic_lanes()) {
        let files = survey.lanes.remove(&number).unwrap_or_default();
        // A lane's checkpoint is synced before any topic can use the lane.
        if files.checkpoint.is_none() && (number < catalog.lanes() || !files.segments.is_empty()) {
            return Err(StorageError::Missing { lane: number, what: "checkpoint".to_owned() });
        }
        let mut lane = read_lane(disk, &pool, number, files, start)?;
        lane.log.keep_topics(&topics);
        lanes.push(lane);
    }

    let segments = lanes.iter().flat_map(|lane| &lane.log.segments);
    let in_use: FxHashSet<u64> = segments.map(|segment| segment.file.number).collect();
    for lane in &lanes {
        prepare_slots(disk, lane)?;
    }
    for number in survey.segment_files.iter().filter(|number| !in_use.contains(number)) {
        execute(disk, FileName::Segment(*number), Action::Remove)?;
    }
    execute(disk, FileName::Folder, Action::Sync)?;

    let first_free = survey.segment_files.iter().max().map_or(0, |number| number + 1);
    let mut random = fastrand::Rng::with_seed(seed);
    let mut shares: Vec<Share> = (0..layout.shards as u64)
        .map(|shard| Share {
            layout,
            lanes: Vec::new(),
            next_file_number: first_free + shard,
            seed: random.u64(..),
            now_ms,
        })
        .collect();
    for mut lane in lanes {
        settle(disk, &pool, &mut lane, start)?;
        shares[lane.number as usize % layout.shards].lanes.push(lane);
    }
    Ok(shares)
}

fn read_lane(
    disk: &mut impl Disk,
    pool: &PagePool,
    number: u32,
    files: LaneFiles,
    start: Start,
) -> Result<RecoveredLane, StorageError> {
    let (mut checkpoint, slot) = files.checkpoint.unwrap_or_default();
    let frontier = checkpoint.frontier(start.boot);
    let mut log = Log::new(checkpoint.first_segment, &checkpoint.snapshot);
    let mut tail = Tail::default();
    checkpoint.written = loop {
        let segment = log.end_segment();
        let Some((header, file)) = files.segments.get(&segment) else {
            if LanePosition::start_of(segment) < frontier {
                return Err(StorageError::Missing {
                    lane: number,
                    what: format!("segment {segment}"),
                });
            }
            break LanePosition::start_of(segment);
        };
        log.add_segment(*file, header.salt);
        let mut window = Window::new(disk, pool, file.name());
        let indexed = match files.segments.get(&(segment + 1)) {
            Some((next, _)) if segment < frontier.segment => {
                segment::load_index(&mut window, &mut log, next.previous_table)?
            }
            _ => None,
        };
        match indexed.map_or_else(
            || {
                segment::scan(
                    &mut window,
                    &mut log,
                    (segment < frontier.segment).then_some(start.now_ms),
                )
            },
            Ok,
        )? {
            Ending::Sealed { table_position } => tail.last_table = table_position,
            Ending::Open { position, next_ordinal } => {
                let end = LanePosition { segment, position };
                let resume = end.next_block().position as usize;
                if end < frontier {
                    return Err(StorageError::Damaged { file: file.name(), position });
                }
                tail.next_ordinal = next_ordinal;
                tail.page = window.get(resume - resume % PAGE_BYTES, resume % PAGE_BYTES)?.to_vec();
                break end;
            }
        }
    };
    for partition in log.partitions.values_mut() {
        partition.readable_offset = partition.next_offset;
    }
    Ok(RecoveredLane { number, log, checkpoint, slot, tail })
}

/// Creates a new lane's slots. An old lane's checkpoint is synced before anything relies on it.
fn prepare_slots(disk: &mut impl Disk, lane: &RecoveredLane) -> Result<(), StorageError> {
    let file = |slot| FileName::Checkpoint { lane: lane.number, slot };
    if lane.checkpoint.generation > 0 {
        return execute(disk, file(lane.slot), Action::Sync).map(drop);
    }
    (0..SLOTS).try_for_each(|slot| {
        execute(disk, file(slot), Action::Allocate { length: BLOCK_BYTES as u64 }).map(drop)
    })
}

/// Syncs what was recovered, and opens a new epoch with a checkpoint.
fn settle(
    disk: &mut impl Disk,
    pool: &PagePool,
    lane: &mut RecoveredLane,
    start: Start,
) -> Result<(), StorageError> {
    let RecoveredLane { number, log, checkpoint, slot, .. } = lane;
    if log.open_segment().is_some() {
        // Under a new budget, the open segment takes the new size or the least that holds it.
        let needed = (checkpoint.written.next_block().position as usize + log.index_bytes(0))
            .next_multiple_of(PAGE_BYTES);
        let file = &mut log.newest_mut().file;
        file.bytes = start.layout.segment_bytes.max(needed as u32);
        execute(disk, file.name(), Action::Allocate { length: u64::from(file.bytes) })?;
    }
    for segment in
        (checkpoint.durable.segment..log.end_segment()).filter_map(|number| log.segment(number))
    {
        execute(disk, segment.file.name(), Action::Sync)?;
    }
    checkpoint.generation += 1;
    checkpoint.epoch += 1;
    checkpoint.boot = start.boot;
    checkpoint.durable = checkpoint.written;
    checkpoint.snapshot = log.snapshot();
    *slot = (*slot + 1) % SLOTS;
    let file = FileName::Checkpoint { lane: *number, slot: *slot };
    let bytes = checkpoint.encode();
    let mut position = 0;
    while position < bytes.len() {
        let mut page = pool.take().expect("recovery uses one page at a time");
        let length = page.append(&bytes[position..]);
        let write = Action::Write { position: position as u64, data: page.slice(0..length) };
        position += execute(disk, file, write)?.written().map_err(|cause| StorageError::Disk {
            operation: "write",
            file,
            cause,
        })?;
    }
    execute(disk, file, Action::Sync).map(drop)
}
