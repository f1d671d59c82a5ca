//! Reads one lane and finds its end and any damage. It writes nothing.

use linerate_ring::{PAGE_BYTES, PagePool};
use rustc_hash::{FxHashMap, FxHashSet};

use super::segment::{self, Ending, ScanBounds};
use super::survey::LaneFiles;
use super::trailers::LastTrailer;
use super::window::Window;
use crate::catalog::{Catalog, Topic};
use crate::disk::Disk;
use crate::error::StorageError;
use crate::file_name::FileName;
use crate::format::{
    Checkpoint, ENTRY_HEADER_BYTES, EntryHeader, SEGMENT_HEADER_BYTES, SegmentHeader, SegmentRange,
    SmallFiles,
};
use crate::ids::{LanePosition, PartitionKey};
use crate::lane::log::{Log, Partition};
use crate::lane::{RecoveredLane, Tail};
use crate::spares::SegmentFile;

/// How far beyond the end of a log whole entries are looked for, since a full page has no trailer.
const LOOK_AHEAD_BYTES: u32 = 2 * PAGE_BYTES as u32;

pub(super) struct LaneReader<'a> {
    pool: &'a PagePool,
    pub(super) catalog: &'a Catalog,
    pub(super) topics: FxHashMap<u32, &'a Topic>,
    /// The revision and checksum of `catalog`.
    pub(super) small_files: SmallFiles,
    boot: u64,
    now_ms: u64,
    /// Reads every entry and trusts no index. The log is then unfit to serve from.
    pub(super) is_thorough: bool,
}

impl<'a> LaneReader<'a> {
    pub(super) fn new(pool: &'a PagePool, catalog: &'a Catalog, boot: u64, now_ms: u64) -> Self {
        let topics = catalog.by_id();
        let small_files = SmallFiles::default().with_catalog(catalog);
        Self { pool, catalog, topics, small_files, boot, now_ms, is_thorough: false }
    }

    /// Reads one lane, including the records of deleted topics.
    pub(super) fn lane(
        &self,
        disk: &mut impl Disk,
        number: u32,
        files: LaneFiles,
    ) -> Result<RecoveredLane, StorageError> {
        let (checkpoint, slot) = files.checkpoint.clone().unwrap_or_default();
        let mut frontier = checkpoint.frontier(self.boot);
        let indexed_until = frontier.segment;
        // If a newer checkpoint was lost, its log has moved on, and must not pass for a torn tail.
        if let Some((last, _)) = files.segments.last_key_value()
            && !files.segments.contains_key(&checkpoint.first_segment)
            && LanePosition::start_of(checkpoint.first_segment) < frontier
            && !checkpoint.snapshot.repairs.has_damage(checkpoint.first_segment)
        {
            frontier = frontier.max(LanePosition::start_of(*last));
        }
        let last_trailer = self.last_trailer(disk, &files, &checkpoint)?;
        frontier = last_trailer
            .map_or(frontier, |last| frontier.max(last.frontier(&checkpoint, self.boot)));
        let bad_slot = |&slot| {
            let file = FileName::Checkpoint { lane: number, slot };
            format!("{file} is torn or damaged, so another checkpoint of its lane is used")
        };
        let mut lane = RecoveredLane {
            number,
            log: Log::new(checkpoint.first_segment, &checkpoint.snapshot),
            checkpoint,
            slot,
            slots: files.slots.clone(),
            tail: Tail::default(),
            damage: Vec::new(),
            rebuilt_headers: Vec::new(),
            notes: files.bad_slots.iter().map(bad_slot).collect(),
            damaged_ends: Vec::new(),
            has_entries_beyond_end: false,
        };
        let end = loop {
            if let Some(end) = self.segment(disk, &files, frontier, indexed_until, &mut lane)? {
                break end;
            }
        };

        let is_cut =
            lane.has_entries_beyond_end || last_trailer.is_some_and(|last| last.is_beyond(end));
        let RecoveredLane { log, checkpoint, damage, notes, damaged_ends, .. } = &mut lane;
        checkpoint.written = end;
        checkpoint.epoch = checkpoint.epoch.max(last_trailer.map_or(0, |last| last.trailer.epoch));
        if is_cut {
            notes.push(format!(
                "lane {number} ends at byte {} of its segment {}, in a write that a crash left \
                 unfinished or that was damaged since; what follows is not known to have been \
                 synced, and is dropped",
                end.position, end.segment
            ));
        }
        log.forget_unstored_batches();
        // Damage may have taken a partition's last batches, and their offsets must stay used.
        let ends = checkpoint.snapshot.end_offsets.iter().filter(|_| !damage.is_empty()).copied();
        let written_off =
            checkpoint.snapshot.repairs.lost.iter().map(|(key, lost)| (*key, lost.end));
        let ends = ends.chain(written_off).chain(damaged_ends.drain(..));
        ends.for_each(|(key, end)| log.skip_to(key, end));
        for partition in log.partitions.values_mut() {
            partition.readable_offset = partition.next_offset;
        }
        Ok(lane)
    }

    /// A topic is known to be deleted if the catalog says so. An early build kept no such list,
    /// so it also counts if neither the catalog nor the lane's checkpoint has the topic.
    /// Returns whether the lane holds records of a topic that is neither listed nor deleted.
    pub(super) fn forget_deleted_topics(&self, lane: &mut RecoveredLane) -> bool {
        let mut unlisted = FxHashSet::from_iter(lane.checkpoint.snapshot.topics());
        unlisted.retain(|id| !self.topics.contains_key(id) && !self.catalog.is_deleted(*id));
        lane.log.keep_topics(|id| self.topics.contains_key(&id) || unlisted.contains(&id));
        let holds_records = |(key, partition): (&PartitionKey, &Partition)| {
            unlisted.contains(&key.topic) && !partition.spans.is_empty()
        };
        let has_unlisted = lane.log.partitions.iter().any(holds_records);
        if has_unlisted {
            lane.notes.push(format!(
                "lane {} holds records of a topic that the catalog neither lists nor knows to be \
                 deleted; they are kept until they expire, and `linerate check --repair` lists the topic",
                lane.number
            ));
        }
        has_unlisted
    }

    /// The newest trailer whose epoch is not older than the checkpoint's.
    fn last_trailer(
        &self,
        disk: &mut impl Disk,
        files: &LaneFiles,
        checkpoint: &Checkpoint,
    ) -> Result<Option<LastTrailer>, StorageError> {
        if checkpoint.is_final && files.bad_slots.is_empty() && !self.is_thorough {
            return Ok(None);
        }
        let is_current = |last: &LastTrailer| last.trailer.epoch >= checkpoint.epoch;
        let frontier = checkpoint.frontier(self.boot);
        let mut found = None;
        for (segment, (header, file)) in files.segments.range(frontier.segment..).rev() {
            let from = if *segment == frontier.segment { frontier.position } else { 0 };
            found = LastTrailer::find(
                &mut Window::new(disk, self.pool, file.name()),
                header.salt,
                from,
            )?
            .filter(|last| is_current(last) && last.trailer.segment == *segment);
            if found.is_some() {
                break;
            }
        }
        let headerless = files.headerless.iter().filter_map(|reading| reading.last_trailer);
        Ok(headerless.filter(is_current).chain(found).max_by_key(LastTrailer::lane_position))
    }

    /// Finds the lane's next segment among files with a damaged header. Returns the file and its
    /// salt.
    fn find_headerless(
        &self,
        files: &LaneFiles,
        frontier: LanePosition,
        lane: &RecoveredLane,
    ) -> Option<(SegmentFile, u64)> {
        // Records that a repair has written off must not come back.
        if lane.log.repairs.covers(lane.log.end_segment(), &(0..u32::MAX)) {
            return None;
        }
        let is_below_frontier = LanePosition::start_of(lane.log.end_segment()) < frontier;
        let fitting = files.headerless.iter().filter(|reading| {
            (is_below_frontier || reading.is_header_corrupt)
                && reading.continues(&lane.log, |key| self.topics.contains_key(&key.topic))
                && lane.rebuilt_headers.iter().all(|(taken, _)| *taken != reading.file.name())
        });
        let best =
            fitting.max_by_key(|reading| (reading.last_trailer.is_some(), reading.batches))?;
        Some((best.file, best.salt))
    }

    /// Adds the lane's next segment. Returns the end of the log, once that has been reached.
    /// Segments from `indexed_until` on are scanned, since the checkpoint lacks their producers'
    /// batches.
    fn segment(
        &self,
        disk: &mut impl Disk,
        files: &LaneFiles,
        frontier: LanePosition,
        indexed_until: u64,
        lane: &mut RecoveredLane,
    ) -> Result<Option<LanePosition>, StorageError> {
        let segment = lane.log.end_segment();
        let claimed = files.segments.get(&segment).map(|(header, file)| (*file, header.salt));
        let Some((file, salt)) = claimed.or_else(|| self.find_headerless(files, frontier, lane))
        else {
            if LanePosition::start_of(segment) >= frontier {
                return Ok(Some(LanePosition::start_of(segment)));
            }
            lane.log.add_segment(SegmentFile::MISSING, 0);
            lane.log.newest_mut().sealed_ms = Some(self.now_ms);
            lane.note_damage(SegmentRange { segment, positions: 0..u32::MAX });
            lane.tail.last_table = 0;
            return Ok(None);
        };
        lane.log.add_segment(file, salt);
        if claimed.is_none() {
            let previous_table = lane.tail.last_table;
            let header = SegmentHeader { lane: lane.number, number: segment, salt, previous_table };
            lane.rebuilt_headers.push((file.name(), header));
            lane.note_damage(SegmentRange { segment, positions: 0..SEGMENT_HEADER_BYTES as u32 });
        }
        let mut window = Window::new(disk, self.pool, file.name());
        let is_below = segment < frontier.segment;
        let table = files.segments.get(&(segment + 1)).map(|(next, _)| next.previous_table);
        let newest = Some(lane.checkpoint.snapshot.last_table).filter(|at| at.segment == segment);
        let table =
            table.or(newest.map(|at| at.position)).filter(|position| is_below && *position > 0);
        if let Some(table) = table.filter(|_| {
            !self.is_thorough && segment < indexed_until && !lane.log.repairs.has_damage(segment)
        }) && segment::load_index(&mut window, &mut lane.log, table)?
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
        let bounds = ScanBounds { until, epoch: lane.checkpoint.epoch, sealed_by_ms };
        let scanned = segment::scan(&mut window, &mut lane.log, bounds)?;
        lane.checkpoint.epoch = lane.checkpoint.epoch.max(scanned.epoch);
        lane.damaged_ends.extend(scanned.damaged_ends);
        scanned
            .damage
            .into_iter()
            .for_each(|positions| lane.note_damage(SegmentRange { segment, positions }));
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
                // The rest of this block is never overwritten. No later scan may take an entry in
                // it, not even a torn one that damage to the next block happens to complete.
                let header = window.get(position as usize, ENTRY_HEADER_BYTES)?;
                let is_torn =
                    position < resume && EntryHeader::decode(header, salt, position).is_some();
                if is_torn
                    || segment::search(&mut window, salt, position..resume, |_, _| true)?.is_some()
                {
                    lane.log
                        .repairs
                        .set_aside(SegmentRange { segment, positions: position..resume });
                }
                if !lane.checkpoint.is_final {
                    let beyond = resume..resume.saturating_add(LOOK_AHEAD_BYTES);
                    let is_later = |_, header: &EntryHeader| {
                        header.ordinal > next_ordinal && header.epoch >= lane.checkpoint.epoch
                    };
                    lane.has_entries_beyond_end =
                        segment::search(&mut window, salt, beyond, is_later)?.is_some();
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
