//! A lane as recovery found it. A running lane starts from this.

use super::log::{Health, Log};
use crate::error::StorageError;
use crate::file_name::FileName;
use crate::format::{Checkpoint, SegmentHeader, Stretch};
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
    /// Apart from what has been set aside.
    pub(crate) damage: Vec<Stretch>,
    /// Headers that would serve in place of damaged ones.
    pub(crate) rebuilt_headers: Vec<(FileName, SegmentHeader)>,
    /// What a crash can explain, and the operator should hear of all the same.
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
    /// In the newest segment.
    pub(crate) fn note_damage(&mut self, stretch: Stretch) {
        let is_known = self.log.repairs.covers(stretch.segment, &stretch.positions);
        let health = &mut self.log.newest_mut().health;
        *health = (*health).max(if is_known { Health::Repaired } else { Health::Damaged });
        // Once sealed, its index would hide the damage. An empty stretch has it scanned for good.
        self.log.repairs.set_aside(Stretch { positions: 0..0, ..stretch });
        self.damage.extend((!is_known).then_some(stretch));
    }

    /// The file in which a damaged range lies, or `None` if the whole segment is missing.
    pub(crate) fn file_of(&self, stretch: &Stretch) -> Option<FileName> {
        let file = self.log.segment(stretch.segment)?.file;
        (!file.is_missing()).then(|| file.name())
    }

    pub(crate) fn errors(&self) -> impl Iterator<Item = StorageError> {
        self.damage.iter().map(|stretch| match self.file_of(stretch) {
            Some(file) => StorageError::Damaged { file, position: stretch.positions.start },
            None => StorageError::Missing {
                lane: self.number,
                what: format!("segment {}", stretch.segment),
            },
        })
    }
}
