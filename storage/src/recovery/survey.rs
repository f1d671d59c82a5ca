//! The first look at a log folder: each lane's newest checkpoint, and what each file holds.

use std::collections::BTreeMap;

use linerate_ring::PagePool;

use super::window::Window;
use crate::disk::{Disk, FileName};
use crate::error::StorageError;
use crate::format::{Checkpoint, SEGMENT_HEADER_BYTES, SegmentHeader};
use crate::spares::SegmentFile;

#[derive(Default)]
pub(super) struct LaneFiles {
    /// With its slot.
    pub(super) checkpoint: Option<(Checkpoint, u8)>,
    /// By segment number.
    pub(super) segments: BTreeMap<u64, (SegmentHeader, SegmentFile)>,
}

#[derive(Default)]
pub(super) struct Survey {
    pub(super) lanes: BTreeMap<u32, LaneFiles>,
    pub(super) segment_files: Vec<u64>,
}

pub(super) fn survey(disk: &mut impl Disk, pool: &PagePool) -> Result<Survey, StorageError> {
    let files = disk.list().map_err(|cause| StorageError::Disk {
        operation: "list",
        file: FileName::Folder,
        cause,
    })?;
    let mut survey = Survey::default();
    for (name, length) in files {
        let mut window = Window::new(disk, pool, name);
        match name {
            FileName::Segment(number) => {
                survey.segment_files.push(number);
                if let Some(header) = SegmentHeader::decode(window.get(0, SEGMENT_HEADER_BYTES)?) {
                    let file = SegmentFile {
                        number,
                        bytes: u32::try_from(length).unwrap_or(u32::MAX),
                        is_listed: true,
                    };
                    survey
                        .lanes
                        .entry(header.lane)
                        .or_default()
                        .segments
                        .insert(header.number, (header, file));
                }
            }
            FileName::Checkpoint { lane, slot } => {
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
    Ok(survey)
}
