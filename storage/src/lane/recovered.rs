//! A lane as recovery found it. A running lane starts from this.

use super::log::{Health, Log};
use crate::error::StorageError;
use crate::file_name::FileName;
use crate::format::{Checkpoint, SegmentHeader, SegmentRange};
use crate::ids::PartitionKey;

pub(crate) struct RecoveredLane {
    pub(crate) number: u32,
    pub(crate) log: Log,
    /// Its `written` is the end of the log.
    pub(crate) checkpoint: Checkpoint,
    pub(crate) slot: u8,
    /// The slots that have a file.
    pub(crate) slots: Vec<u8>,
    pub(crate) tail: Tail,
    /// Damage that no repair has set aside yet.
    pub(crate) damage: Vec<SegmentRange>,
    /// Headers that would serve in place of damaged ones.
    pub(crate) rebuilt_headers: Vec<(FileName, SegmentHeader)>,
    /// Findings that a crash can explain, but that the operator should still see.
    pub(crate) notes: Vec<String>,
    pub(crate) damaged_ends: Vec<(PartitionKey, i64)>,
    pub(crate) has_entries_beyond_end: bool,
}

#[derive(Default)]
pub(crate) struct Tail {
    /// The open segment's last page, as far as it is filled.
    pub(crate) page: Vec<u8>,
    pub(crate) next_ordinal: u32,
    pub(crate) last_table: u32,
}

impl RecoveredLane {
    /// Records damage in the newest segment.
    pub(crate) fn note_damage(&mut self, range: SegmentRange) {
        let is_known = self.log.repairs.covers(range.segment, &range.positions);
        let health = &mut self.log.newest_mut().health;
        *health = (*health).max(if is_known { Health::Repaired } else { Health::Damaged });
        // Once the segment is sealed, its index would hide the damage. Setting an empty range aside
        // makes every later recovery scan it.
        self.log.repairs.set_aside(SegmentRange { positions: 0..0, ..range });
        self.damage.extend((!is_known).then_some(range));
    }

    /// The file in which a damaged range lies, or `None` if the whole segment is missing.
    pub(crate) fn file_of(&self, range: &SegmentRange) -> Option<FileName> {
        let file = self.log.segment(range.segment)?.file;
        (!file.is_missing()).then(|| file.name())
    }

    pub(crate) fn errors(&self) -> impl Iterator<Item = StorageError> {
        self.damage.iter().map(|range| match self.file_of(range) {
            Some(file) => StorageError::Damaged { file, position: range.positions.start },
            None => StorageError::Missing {
                lane: self.number,
                what: format!("segment {}", range.segment),
            },
        })
    }
}
