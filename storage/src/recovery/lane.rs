//! Reads and judges one lane, and changes nothing.

use linerate_ring::{PAGE_BYTES, PagePool};
use rustc_hash::FxHashSet;

use super::segment::{self, Ending, Promise};
use super::survey::LaneFiles;
use super::window::Window;
use crate::disk::Disk;
use crate::error::StorageError;
use crate::format::{Checkpoint, Stretch};
use crate::ids::LanePosition;
use crate::lane::log::{Health, Log};
use crate::spares::SegmentFile;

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
}

#[derive(Default)]
pub(crate) struct Tail {
    /// The open segment's last page, as far as it is filled.
    pub(crate) page: Vec<u8>,
    pub(crate) next_ordinal: u32,
    pub(crate) last_table: u32,
}

pub(super) struct Reading<'a> {
    pub(super) pool: &'a PagePool,
    pub(super) topics: &'a FxHashSet<u32>,
    pub(super) boot: u64,
    pub(super) now_ms: u64,
    /// Reads every entry and trusts no index. The log is then unfit to serve from.
    pub(super) is_thorough: bool,
}

impl Reading<'_> {
    pub(super) fn lane(
        &self,
        disk: &mut impl Disk,
        number: u32,
        files: LaneFiles,
    ) -> Result<RecoveredLane, StorageError> {
        let (checkpoint, slot) = files.checkpoint.clone().unwrap_or_default();
        let mut frontier = checkpoint.frontier(self.boot);
        // If a newer checkpoint was lost, its log has moved on, and must not pass for a torn tail.
        if let Some((last, _)) = files.segments.last_key_value()
            && !files.segments.contains_key(&checkpoint.first_segment)
            && LanePosition::start_of(checkpoint.first_segment) < frontier
            && !checkpoint.snapshot.repairs.touches(checkpoint.first_segment)
        {
            frontier = frontier.max(LanePosition::start_of(*last));
        }
        let log = Log::new(checkpoint.first_segment, &checkpoint.snapshot);
        let mut lane = RecoveredLane {
            number,
            log,
            checkpoint,
            slot,
            slots: files.slots.clone(),
            tail: Tail::default(),
            damage: Vec::new(),
        };
        lane.checkpoint.written = loop {
            if let Some(end) = self.segment(disk, &files, frontier, &mut lane)? {
                break end;
            }
        };

        let RecoveredLane { log, checkpoint, damage, .. } = &mut lane;
        log.forget_unstored_batches();
        // Damage may have taken a partition's last batches, and their offsets must stay used.
        let ends = checkpoint.snapshot.end_offsets.iter().filter(|_| !damage.is_empty()).copied();
        let written_off =
            checkpoint.snapshot.repairs.lost.iter().map(|(key, lost)| (*key, lost.end));
        ends.chain(written_off).for_each(|(key, end)| log.skip_to(key, end));
        log.keep_topics(self.topics);
        for partition in log.partitions.values_mut() {
            partition.readable_offset = partition.next_offset;
        }
        Ok(lane)
    }

    /// Adds the next one. Returns the end of the log, once that has been reached.
    fn segment(
        &self,
        disk: &mut impl Disk,
        files: &LaneFiles,
        frontier: LanePosition,
        lane: &mut RecoveredLane,
    ) -> Result<Option<LanePosition>, StorageError> {
        let segment = lane.log.end_segment();
        let Some((header, file)) = files.segments.get(&segment) else {
            if LanePosition::start_of(segment) >= frontier {
                return Ok(Some(LanePosition::start_of(segment)));
            }
            lane.log.add_segment(SegmentFile::MISSING, 0);
            lane.log.newest_mut().sealed_ms = Some(self.now_ms);
            lane.note_damage(Stretch { segment, positions: 0..u32::MAX });
            lane.tail.last_table = 0;
            return Ok(None);
        };
        lane.log.add_segment(*file, header.salt);
        let mut window = Window::new(disk, self.pool, file.name());
        let is_below = segment < frontier.segment;
        let table = files.segments.get(&(segment + 1)).map(|(next, _)| next.previous_table);
        let newest = Some(lane.checkpoint.snapshot.last_table).filter(|at| at.segment == segment);
        let table =
            table.or(newest.map(|at| at.position)).filter(|position| is_below && *position > 0);
        if let Some(table) =
            table.filter(|_| !self.is_thorough && !lane.log.repairs.touches(segment))
            && segment::load_index(&mut window, &mut lane.log, table)?
        {
            lane.tail.last_table = table;
            return Ok(None);
        }

        let until = match table {
            Some(table) => table.saturating_add(1),
            None if is_below => u32::MAX,
            None if segment == frontier.segment => frontier.position,
            None => 0,
        };
        let sealed_by_ms = is_below.then_some(self.now_ms);
        let promise = Promise { until, epoch: lane.checkpoint.epoch, sealed_by_ms };
        let scanned = segment::scan(&mut window, &mut lane.log, promise)?;
        lane.checkpoint.epoch = lane.checkpoint.epoch.max(scanned.epoch);
        scanned
            .damage
            .into_iter()
            .for_each(|positions| lane.note_damage(Stretch { segment, positions }));
        match scanned.ending {
            Ending::Sealed { table_position } => {
                lane.tail.last_table = table_position;
                if self.is_thorough {
                    lane.log.forget_newest_rows();
                }
                Ok(None)
            }
            Ending::Open { position, next_ordinal } => {
                let end = LanePosition { segment, position };
                let resume = end.next_block().position;
                // The rest of this block is never overwritten, and no later search may take it.
                if segment::search(&mut window, header.salt, position..resume, |_, _| true)?
                    .is_some()
                {
                    lane.log.repairs.set_aside(Stretch { segment, positions: position..resume });
                }
                let filled = resume as usize % PAGE_BYTES;
                lane.tail.next_ordinal = next_ordinal;
                lane.tail.page = window.get(resume as usize - filled, filled)?.to_vec();
                lane.tail.page.resize(filled, 0);
                Ok(Some(end))
            }
        }
    }
}

impl RecoveredLane {
    /// In the newest segment.
    fn note_damage(&mut self, stretch: Stretch) {
        let is_known = self.log.repairs.covers(stretch.segment, &stretch.positions);
        let health = &mut self.log.newest_mut().health;
        *health = (*health).max(if is_known { Health::Repaired } else { Health::Damaged });
        // Once sealed, its index would hide the damage. An empty stretch has it scanned for good.
        self.log.repairs.set_aside(Stretch { positions: 0..0, ..stretch });
        self.damage.extend((!is_known).then_some(stretch));
    }

    pub(crate) fn errors(&self) -> impl Iterator<Item = StorageError> {
        self.damage.iter().map(|Stretch { segment, positions }| {
            match self.log.segment(*segment).map(|kept| kept.file).filter(|file| !file.is_missing())
            {
                Some(file) => {
                    StorageError::Damaged { file: file.name(), position: positions.start }
                }
                None => {
                    StorageError::Missing { lane: self.number, what: format!("segment {segment}") }
                }
            }
        })
    }
}
