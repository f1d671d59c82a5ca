//! `linerate check`: every entry of a log, read while no server runs.

use std::ops::Range;

use linerate_ring::PagePool;

use super::commit::{commit_lane, prepare_slots, write_durably};
use super::lane::LaneReader;
use super::window::Window;
use super::{cross_check, survey};
use crate::catalog::Catalog;
use crate::disk::{Action, BLOCK_BYTES, Disk, execute};
use crate::error::StorageError;
use crate::file_name::FileName;
use crate::format::{Checkpoint, SEGMENT_HEADER_BYTES};
use crate::ids::{LanePosition, PartitionKey};
use crate::lane::RecoveredLane;

/// Added to the epoch of a lane whose checkpoints are lost. Starts that wrote no entry have raised
/// it too, and this is more than there can have been.
const EPOCH_MARGIN: u32 = 1 << 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Damage {
    Bytes {
        file: FileName,
        positions: Range<u32>,
    },
    /// Its file is gone, or too damaged to be recognised.
    Segment {
        lane: u32,
        number: u64,
    },
    Checkpoints {
        lane: u32,
    },
}

/// Records that were stored and cannot be read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Loss {
    pub topic: u32,
    pub partition: u32,
    pub offsets: Range<i64>,
}

/// What a check found, apart from damage that has already been repaired.
pub struct Inspection {
    pub damage: Vec<Damage>,
    pub losses: Vec<Loss>,
    /// Files that no lane uses, and that may hold a lost segment.
    pub strays: Vec<FileName>,
    pub segments: usize,
    /// Records that can be read.
    pub records: u64,
    /// As [`super::RecoveredShard::notes`].
    pub notes: Vec<String>,
    /// Whether there are records of a topic that the catalog neither lists nor knows to be deleted.
    pub has_unlisted_topic: bool,
    /// For [`crate::GroupOffsets::check_reaches`].
    pub(crate) journal_line: u64,
    unsound: Vec<RecoveredLane>,
    boot: u64,
}

/// Changes nothing, and fails if the log contradicts `catalog`. `boot` is as in [`super::Start`].
pub fn inspect(
    disk: &mut impl Disk,
    catalog: &Catalog,
    boot: u64,
) -> Result<Inspection, StorageError> {
    let pool = PagePool::new(1).map_err(StorageError::Memory)?;
    let mut survey = survey::survey(disk, &pool, catalog)?;
    let mut reader = LaneReader::new(&pool, catalog, boot, 0);
    reader.is_thorough = true;
    let mut damage = Vec::new();
    let mut losses = Vec::new();
    let mut unsound = Vec::new();
    let mut segments = 0;
    let mut records = 0;
    let mut journal_line = 0;
    let mut notes = Vec::new();
    let mut in_use = Vec::new();
    let mut has_unlisted_topic = false;
    for number in 0..survey.lane_count().max(catalog.lanes()) {
        let mut files = survey.lanes.remove(&number).unwrap_or_default();
        let is_rebuilt = files.lacks_checkpoint(number, catalog);
        if is_rebuilt {
            let [first, last] = [files.segments.first_key_value(), files.segments.last_key_value()]
                .map(|entry| entry.map_or(0, |(segment, _)| *segment));
            let [written, durable] = [LanePosition::start_of(last); 2];
            // Nothing tells whether the machine has restarted, so it is taken to have.
            let rebuilt = Checkpoint {
                boot: !boot,
                first_segment: first,
                written,
                durable,
                ..Checkpoint::default()
            };
            files.checkpoint = Some((rebuilt, 0));
            files.bad_slots = Vec::new();
            damage.push(Damage::Checkpoints { lane: number });
        }
        let mut lane = reader.lane(disk, number, files)?;
        cross_check::check_catalog(&reader, &lane)?;
        has_unlisted_topic |= reader.forget_deleted_topics(&mut lane);
        notes.append(&mut lane.notes);
        in_use.extend(lane.rebuilt_headers.iter().map(|(file, _)| *file));
        journal_line = journal_line.max(lane.checkpoint.small_files.journal_line);
        lane.checkpoint.epoch += if is_rebuilt { EPOCH_MARGIN } else { 0 };
        damage.extend(lane.damage.iter().map(|range| match lane.file_of(range) {
            Some(file) => Damage::Bytes { file, positions: range.positions.clone() },
            None => Damage::Segment { lane: number, number: range.segment },
        }));
        let log = &mut lane.log;
        segments += log.segments.iter().filter(|segment| !segment.file.is_missing()).count();
        let is_listed = |key: &PartitionKey| reader.topics.contains_key(&key.topic);
        let kept = log.partitions.iter().filter(|(key, _)| is_listed(key));
        let kept = kept.map(|(_, partition)| partition.next_offset - partition.start_offset);
        let skipped = log.holes.iter().filter(|(key, _)| is_listed(key));
        let skipped = skipped.map(|(_, hole)| hole.end - hole.start);
        records += (kept.sum::<i64>() - skipped.sum::<i64>()) as u64;
        log.holes.retain(|(key, hole)| {
            log.repairs.lost_until(*key, hole.start).is_none_or(|end| end < hole.end)
        });
        losses.extend(log.holes.iter().map(|(key, offsets)| Loss {
            topic: key.topic,
            partition: key.index,
            offsets: offsets.clone(),
        }));
        if is_rebuilt
            || !lane.damage.is_empty()
            || !lane.log.holes.is_empty()
            || !lane.rebuilt_headers.is_empty()
        {
            unsound.push(lane);
        }
    }
    losses.sort_by_key(|loss| (loss.topic, loss.partition, loss.offsets.start));
    let lacks_segment = damage.iter().any(|damage| matches!(damage, Damage::Segment { .. }));
    let strays = if lacks_segment { survey.strays(disk, &pool)? } else { Vec::new() };
    let strays =
        strays.into_iter().map(FileName::Segment).filter(|file| !in_use.contains(file)).collect();
    Ok(Inspection {
        damage,
        losses,
        strays,
        segments,
        records,
        notes,
        has_unlisted_topic,
        journal_line,
        unsound,
        boot,
    })
}

impl Inspection {
    pub fn is_sound(&self) -> bool {
        self.unsound.is_empty()
    }

    /// Records in each lane's checkpoint that the damage is known, so that readers are led past
    /// it. Of the segments it changes only damaged headers, and it can be interrupted. The next
    /// start deletes the strays.
    pub fn write_off(self, disk: &mut impl Disk) -> Result<(), StorageError> {
        let pool = PagePool::new(1).map_err(StorageError::Memory)?;
        for mut lane in self.unsound {
            for (file, header) in &lane.rebuilt_headers {
                let mut block = Window::new(disk, &pool, *file).get(0, BLOCK_BYTES)?.to_vec();
                block[..SEGMENT_HEADER_BYTES].copy_from_slice(&header.encode());
                write_durably(disk, &pool, *file, &block)?;
            }
            // A repair that was interrupted may have rewritten a header, and not synced it.
            for segment in lane.log.segments.iter().filter(|segment| !segment.file.is_missing()) {
                execute(disk, segment.file.name(), Action::Sync)?;
            }
            let log = &mut lane.log;
            lane.damage.drain(..).for_each(|range| log.repairs.set_aside(range));
            log.repairs.write_off(std::mem::take(&mut log.holes));
            prepare_slots(disk, &lane)?;
            execute(disk, FileName::Folder, Action::Sync)?;
            commit_lane(disk, &pool, &mut lane, self.boot)?;
        }
        Ok(())
    }
}
