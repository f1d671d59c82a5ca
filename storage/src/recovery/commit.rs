//! Makes a recovered or repaired lane durable.

use linerate_ring::PagePool;

use crate::disk::{Action, BLOCK_BYTES, Disk, execute};
use crate::error::StorageError;
use crate::file_name::FileName;
use crate::lane::{RecoveredLane, SLOTS};

/// Creates the slots that a lane lacks. Its checkpoint is synced before anything relies on it.
pub(super) fn prepare_slots(
    disk: &mut impl Disk,
    lane: &RecoveredLane,
) -> Result<(), StorageError> {
    let file = |slot| FileName::Checkpoint { lane: lane.number, slot };
    for slot in (0..SLOTS).filter(|slot| !lane.slots.contains(slot)) {
        execute(disk, file(slot), Action::Allocate { length: BLOCK_BYTES as u64 })?;
    }
    execute(disk, file(lane.slot), Action::Sync).map(drop)
}

/// Syncs what was recovered, and opens a new epoch with a checkpoint.
pub(super) fn commit_lane(
    disk: &mut impl Disk,
    pool: &PagePool,
    lane: &mut RecoveredLane,
    boot: u64,
) -> Result<(), StorageError> {
    let RecoveredLane { number, log, checkpoint, slot, tail, .. } = lane;
    let unsynced =
        (checkpoint.durable.segment..log.end_segment()).filter_map(|number| log.segment(number));
    for segment in unsynced.filter(|segment| !segment.file.is_missing()) {
        execute(disk, segment.file.name(), Action::Sync)?;
    }
    checkpoint.generation += 1;
    checkpoint.epoch += 1;
    checkpoint.boot = boot;
    checkpoint.is_final = false;
    checkpoint.durable = checkpoint.written;
    checkpoint.snapshot = log.snapshot(tail.last_table);
    *slot = (*slot + 1) % SLOTS;
    let file = FileName::Checkpoint { lane: *number, slot: *slot };
    write_durably(disk, pool, file, &checkpoint.encode())
}

/// `bytes` are whole blocks, for the start of the file.
pub(super) fn write_durably(
    disk: &mut impl Disk,
    pool: &PagePool,
    file: FileName,
    bytes: &[u8],
) -> Result<(), StorageError> {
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
