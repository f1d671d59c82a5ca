//! The first pass over a log folder: each lane's newest checkpoint, and what each file holds.

use std::collections::BTreeMap;

use linerate_ring::{PAGE_BYTES, PagePool};

use super::headerless::Headerless;
use super::segment::{Ending, ScanBounds, scan};
use super::window::Window;
use crate::catalog::Catalog;
use crate::disk::Disk;
use crate::error::StorageError;
use crate::file_name::FileName;
use crate::format::{Checkpoint, SEGMENT_HEADER_BYTES, SegmentHeader};
use crate::lane::log::Log;
use crate::spares::SegmentFile;

#[derive(Default)]
pub(super) struct LaneFiles {
    /// The newest valid checkpoint, and its slot.
    pub(super) checkpoint: Option<(Checkpoint, u8)>,
    /// The slots that have a file.
    pub(super) slots: Vec<u8>,
    /// By segment number.
    pub(super) segments: BTreeMap<u64, (SegmentHeader, SegmentFile)>,
    /// Files without a valid header that hold some of the lane's partitions.
    pub(super) headerless: Vec<Headerless>,
    /// Slots that have been written, and hold no checkpoint.
    pub(super) bad_slots: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Survey {
    pub(super) lanes: BTreeMap<u32, LaneFiles>,
    pub(super) segment_files: Vec<u64>,
    /// Files with no header of their own, or with an expired segment's, as a lost write leaves.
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

    fn first_segment(&self) -> u64 {
        self.checkpoint.as_ref().map_or(0, |(checkpoint, _)| checkpoint.first_segment)
    }

    fn expired(&self) -> impl Iterator<Item = SegmentFile> {
        self.segments.range(..self.first_segment()).map(|(_, (_, file))| *file)
    }

    /// Whether no file has the header of some segment that was written and has not expired.
    fn has_gap(&self) -> bool {
        let written = self.checkpoint.as_ref().map(|(checkpoint, _)| checkpoint.written);
        let end = written.map_or(0, |at| at.segment + u64::from(at.position > 0));
        let end = end.max(self.segments.keys().last().copied().unwrap_or(0));
        (self.first_segment()..end).any(|segment| !self.segments.contains_key(&segment))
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
    let scanned = scan(&mut Window::new(disk, pool, file.name()), &mut log, ScanBounds::default())?;
    let (Ending::Sealed { table_position: position } | Ending::Open { position, .. }) =
        scanned.ending;
    Ok((scanned.epoch, position))
}

pub(super) fn survey(
    disk: &mut impl Disk,
    pool: &PagePool,
    catalog: &Catalog,
) -> Result<Survey, StorageError> {
    let files = disk.list().map_err(|cause| StorageError::Disk {
        operation: "list",
        file: FileName::Folder,
        cause,
    })?;
    let mut survey = Survey::default();
    let mut slots = Vec::new();
    let mut headerless = Vec::new();
    for (name, length) in files {
        let mut window = Window::new(disk, pool, name);
        match name {
            FileName::Segment(number) => {
                survey.segment_files.push(number);
                let bytes = u32::try_from(length).unwrap_or(u32::MAX);
                let file = SegmentFile { number, bytes, is_listed: true };
                let Some(header) = SegmentHeader::decode(window.get(0, SEGMENT_HEADER_BYTES)?)
                else {
                    headerless.push(file);
                    continue;
                };
                let mut claim = (header, file);
                let segments = &mut survey.lanes.entry(header.lane).or_default().segments;
                // A misdirected write can give one file the first block of another.
                if let Some(mut other_claim) = segments.remove(&header.number) {
                    if reach(disk, pool, other_claim)? >= reach(disk, pool, claim)? {
                        std::mem::swap(&mut other_claim, &mut claim);
                    }
                    headerless.push(other_claim.1);
                }
                segments.insert(header.number, claim);
            }
            FileName::Checkpoint { lane, slot } => {
                let bytes = window.get(0, length as usize)?;
                let found = Checkpoint::decode(bytes);
                slots.push((lane, slot, found.is_none() && bytes.iter().any(|byte| *byte != 0)));
                let Some(found) = found else { continue };
                let newest = &mut survey.lanes.entry(lane).or_default().checkpoint;
                // A generation that was lost with the power is used again in the next epoch.
                let order = |checkpoint: &Checkpoint| (checkpoint.epoch, checkpoint.generation);
                if newest.as_ref().is_none_or(|(newest, _)| order(&found) > order(newest)) {
                    *newest = Some((found, slot));
                }
            }
            FileName::Folder => {}
        }
    }
    let expired = Vec::from_iter(survey.lanes.values().flat_map(LaneFiles::expired));
    survey.unclaimed.extend(headerless.iter().chain(&expired).map(|file| file.number));
    if survey.lanes.values().any(LaneFiles::has_gap) {
        // The missing segment may have been given the header of one that has since expired.
        headerless.extend(expired);
    }
    let topics = catalog.by_id();
    for file in headerless {
        for reading in Headerless::readings(disk, pool, file)? {
            let partition = reading
                .first_offsets
                .iter()
                .find_map(|(key, _)| topics.get(&key.topic)?.partition(key.index as i32));
            if let Some(lane) = partition.and_then(|id| survey.lanes.get_mut(&id.lane)) {
                lane.headerless.push(reading);
            }
        }
    }
    for (number, lane) in &mut survey.lanes {
        for &(_, slot, is_bad) in slots.iter().filter(|(of, ..)| of == number) {
            lane.slots.push(slot);
            lane.bad_slots.extend(is_bad.then_some(slot));
        }
    }
    Ok(survey)
}
