//! The first look at a log folder: each lane's newest checkpoint, and what each file holds.

use std::collections::BTreeMap;

use linerate_ring::{PAGE_BYTES, PagePool};

use super::segment::{Ending, Promise, scan};
use super::window::Window;
use crate::catalog::Catalog;
use crate::disk::{Disk, FileName};
use crate::error::StorageError;
use crate::format::{Checkpoint, SEGMENT_HEADER_BYTES, SegmentHeader};
use crate::lane::log::Log;
use crate::spares::SegmentFile;

#[derive(Default)]
pub(super) struct LaneFiles {
    /// With its slot.
    pub(super) checkpoint: Option<(Checkpoint, u8)>,
    /// The slots that have a file.
    pub(super) slots: Vec<u8>,
    /// By segment number.
    pub(super) segments: BTreeMap<u64, (SegmentHeader, SegmentFile)>,
}

#[derive(Default)]
pub(super) struct Survey {
    pub(super) lanes: BTreeMap<u32, LaneFiles>,
    pub(super) segment_files: Vec<u64>,
    /// Those with no header of their own, or an expired segment's, which a lost write leaves.
    unclaimed: Vec<u64>,
}

impl Survey {
    /// The files that may hold a segment that is missing.
    pub(super) fn strays(
        &self,
        disk: &mut impl Disk,
        pool: &PagePool,
    ) -> Result<Vec<u64>, StorageError> {
        let mut strays = Vec::new();
        for &number in &self.unclaimed {
            let mut window = Window::new(disk, pool, FileName::Segment(number));
            for start in (0..).step_by(PAGE_BYTES) {
                match window.get(start, PAGE_BYTES)? {
                    [] => {}
                    page if page.iter().all(|byte| *byte == 0) => continue,
                    _ => strays.push(number),
                }
                break;
            }
        }
        Ok(strays)
    }

    pub(super) fn lane_count(&self) -> u32 {
        self.lanes.last_key_value().map_or(0, |(lane, _)| lane + 1)
    }
}

impl LaneFiles {
    /// A lane's checkpoint is synced before any topic can use the lane.
    pub(super) fn lacks_checkpoint(&self, lane: u32, catalog: &Catalog) -> bool {
        self.checkpoint.is_none() && (lane < catalog.lanes() || !self.segments.is_empty())
    }
}

/// How far a file's entries agree with a header: the epoch of the last, and its position.
fn reach(
    disk: &mut impl Disk,
    pool: &PagePool,
    (header, file): (SegmentHeader, SegmentFile),
) -> Result<(u32, u32), StorageError> {
    let mut log = Log::default();
    log.add_segment(file, header.salt);
    let scanned = scan(&mut Window::new(disk, pool, file.name()), &mut log, Promise::default())?;
    let (Ending::Sealed { table_position: position } | Ending::Open { position, .. }) =
        scanned.ending;
    Ok((scanned.epoch, position))
}

pub(super) fn survey(disk: &mut impl Disk, pool: &PagePool) -> Result<Survey, StorageError> {
    let files = disk.list().map_err(|cause| StorageError::Disk {
        operation: "list",
        file: FileName::Folder,
        cause,
    })?;
    let (mut survey, mut slots) = (Survey::default(), Vec::new());
    for (name, length) in files {
        let mut window = Window::new(disk, pool, name);
        match name {
            FileName::Segment(number) => {
                survey.segment_files.push(number);
                let Some(header) = SegmentHeader::decode(window.get(0, SEGMENT_HEADER_BYTES)?)
                else {
                    survey.unclaimed.push(number);
                    continue;
                };
                let bytes = u32::try_from(length).unwrap_or(u32::MAX);
                let mut claim = (header, SegmentFile { number, bytes, is_listed: true });
                let segments = &mut survey.lanes.entry(header.lane).or_default().segments;
                // A misdirected write can give one file the first block of another.
                if let Some(mut rival) = segments.remove(&header.number) {
                    if reach(disk, pool, rival)? >= reach(disk, pool, claim)? {
                        std::mem::swap(&mut rival, &mut claim);
                    }
                    survey.unclaimed.push(rival.1.number);
                }
                segments.insert(header.number, claim);
            }
            FileName::Checkpoint { lane, slot } => {
                slots.push((lane, slot));
                let Some(found) = Checkpoint::decode(window.get(0, length as usize)?) else {
                    continue;
                };
                let newest = &mut survey.lanes.entry(lane).or_default().checkpoint;
                if newest.as_ref().is_none_or(|(newest, _)| found.generation > newest.generation) {
                    *newest = Some((found, slot));
                }
            }
            FileName::Folder => {}
        }
    }
    for (number, lane) in &mut survey.lanes {
        lane.slots.extend(slots.iter().filter(|(of, _)| of == number).map(|(_, slot)| slot));
        let first = lane.checkpoint.as_ref().map_or(0, |(checkpoint, _)| checkpoint.first_segment);
        survey.unclaimed.extend(lane.segments.range(..first).map(|(_, (_, file))| file.number));
    }
    Ok(survey)
}
