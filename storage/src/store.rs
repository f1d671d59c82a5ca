use std::io;
use std::ops::Range;

use linerate_ring::{PAGE_BYTES, Slice};
use linerate_wire::CheckedBatch;

use crate::cache::{Cache, PageKey};
use crate::catalog::Catalog;
use crate::disk::{Reply, Request};
use crate::error::StorageError;
use crate::file_name::FileName;
use crate::ids::PartitionId;
use crate::lane::{AppendError, Durability, Lane, Shared};
use crate::layout::Layout;
use crate::outbox::{Event, Outbox, Purpose, Ticket};
use crate::read::{Loader, Read, ReadError, ReadLimit, Reader, TimeLookup};
use crate::recovery::RecoveredShard;
use crate::spares::Spares;

/// One shard's lanes. `W` names whoever waits for an append.
///
/// Each turn, its owner appends and reads, calls [`Self::advance`], submits every
/// [`Self::next_request`], handles every [`Self::next_event`], and later calls
/// [`Self::complete`] with each reply. It may only be given its own shard's partitions.
pub struct Store<W> {
    lanes: Vec<Lane<W>>,
    shared: Shared<W>,
    loader: Loader,
    /// Readers retry, and the operator needs to hear of damage once.
    last_damage: Option<ReadError>,
}

impl<W> Store<W> {
    pub fn new(recovered: RecoveredShard) -> Result<Self, StorageError> {
        let RecoveredShard { layout, lanes, next_file_number, seed, now_ms, small_files } =
            recovered;
        let mut cache =
            Cache::new(layout.cache_pages + lanes.len()).map_err(StorageError::Memory)?;
        let segments = lanes.iter().flat_map(|lane| &lane.log.segments);
        let used_bytes = segments.map(|segment| u64::from(segment.file.bytes)).sum();
        let spares = Spares::new(layout, lanes.len(), used_bytes, next_file_number);
        let mut outbox = Outbox::new();
        lanes
            .iter()
            .flat_map(|lane| lane.errors())
            .for_each(|error| outbox.emit(Event::Fault(error)));
        let lanes = lanes.into_iter().map(|lane| Lane::new(lane, now_ms, &mut cache)).collect();
        let shared = Shared {
            cache,
            spares,
            outbox,
            random: fastrand::Rng::with_seed(seed),
            layout,
            small_files,
            now_ms,
            is_gathering: false,
            is_closing: false,
        };
        Ok(Self { lanes, shared, loader: Loader::default(), last_damage: None })
    }

    /// Claims the cache's memory now, so that no request pays for it.
    pub fn prefault(&self) {
        self.shared.cache.prefault();
    }

    fn index_of(&self, lane: u32) -> usize {
        lane as usize / self.shared.layout.shards
    }

    /// Whether the disk is so far behind that no new batch would be taken, so that there is no use
    /// in checking one yet.
    pub fn is_busy(&self, partition: PartitionId) -> bool {
        self.lanes[self.index_of(partition.lane)].is_busy()
    }

    /// Returns the batch's first offset. An event tells `waiter` how it ended.
    pub fn append(
        &mut self,
        partition: PartitionId,
        batch: &CheckedBatch<'_>,
        durability: Durability,
        waiter: W,
    ) -> Result<i64, AppendError> {
        if batch.batch().bytes().len() > self.shared.layout.batch_bytes_max() {
            return Err(AppendError::TooLarge);
        }
        let index = self.index_of(partition.lane);
        self.lanes[index].append(partition.key, batch, durability, waiter, &mut self.shared)
    }

    /// The offsets that can be read.
    pub fn offsets(&self, id: PartitionId) -> Range<i64> {
        let partition = self.lanes[self.index_of(id.lane)].log.partitions.get(&id.key);
        partition.map_or(0..0, |partition| partition.start_offset..partition.readable_offset)
    }

    /// Appends to `out` the batches from `offset` on that are in memory.
    /// A fetch's reads are followed by one [`Self::load_missing`].
    pub fn read(
        &mut self,
        id: PartitionId,
        offset: i64,
        limit: ReadLimit,
        out: &mut Vec<Slice>,
    ) -> Result<Read, ReadError> {
        let log = &self.lanes[self.index_of(id.lane)].log;
        let Some(partition) = log.partitions.get(&id.key) else {
            return if offset == 0 { Ok(Default::default()) } else { Err(ReadError::OutOfRange) };
        };
        if !(partition.start_offset..=partition.next_offset).contains(&offset) {
            return Err(ReadError::OutOfRange);
        }
        if offset >= partition.readable_offset || (limit.bytes == 0 && !limit.at_least_one) {
            return Ok(Default::default());
        }
        let mut reader = Reader { id, log, cache: &self.shared.cache, loader: &mut self.loader };
        let read = reader.read(partition, offset, limit, out);
        if read.is_err()
            && let Some(end) = log.repairs.lost_until(id.key, offset)
        {
            return Ok(Read { lost_until: Some(end), ..Read::default() });
        }
        read.inspect_err(|error| self.report(*error))
    }

    fn report(&mut self, error: ReadError) {
        if let ReadError::Damaged { file, position } = error
            && self.last_damage.replace(error) != Some(error)
        {
            self.shared.outbox.emit(Event::Fault(StorageError::Damaged { file, position }));
        }
    }

    /// Followed by [`Self::load_missing`], as a read is.
    pub fn look_up_time(
        &mut self,
        id: PartitionId,
        timestamp: i64,
    ) -> Result<TimeLookup, ReadError> {
        let log = &self.lanes[self.index_of(id.lane)].log;
        let mut reader = Reader { id, log, cache: &self.shared.cache, loader: &mut self.loader };
        log.partitions
            .get(&id.key)
            .map_or(Ok(TimeLookup::AllOlder), |partition| reader.look_up_time(partition, timestamp))
            .inspect_err(|error| self.report(*error))
    }

    pub fn load_missing(&mut self) {
        self.loader.load_missing();
    }

    /// In place of [`Self::load_missing`], after a fetch that could take no more than it got.
    pub fn read_ahead(&mut self) {
        self.loader.read_ahead();
    }

    /// Forgets the partitions of topics that have been removed from `catalog`, which must have
    /// been saved.
    pub fn keep_topics(&mut self, catalog: &Catalog) {
        self.shared.small_files = self.shared.small_files.with_catalog(catalog);
        self.lanes.iter_mut().for_each(|lane| lane.log.keep_topics(|id| !catalog.is_deleted(id)));
    }

    /// Makes the checkpoints record [`crate::GroupOffsets::synced_line`].
    pub fn note_journal_line(&mut self, line: u64) {
        let known = &mut self.shared.small_files.journal_line;
        *known = line.max(*known);
    }

    /// While it is set, even an idle lane writes only full pages.
    pub fn set_gathering(&mut self, is_gathering: bool) {
        self.shared.is_gathering = is_gathering;
    }

    /// Starts whatever is due. `now_ms` counts from the Unix epoch.
    pub fn advance(&mut self, now_ms: u64) {
        self.shared.now_ms = now_ms;
        if !self.shared.is_closing {
            self.enforce_retention();
        }
        self.lanes.iter_mut().for_each(|lane| lane.advance(&mut self.shared));
        let Shared { cache, outbox, layout, .. } = &mut self.shared;
        let file_of = |key| file_of(&self.lanes, *layout, key);
        if self.loader.start_loads(now_ms, cache, outbox, file_of) {
            outbox.emit(Event::Loaded);
        }
    }

    fn enforce_retention(&mut self) {
        let wanted = self.lanes.iter().filter(|lane| lane.wants_spare()).count();
        while self.shared.spares.replenish(wanted, self.shared.now_ms, &mut self.shared.outbox) {
            let candidates =
                self.lanes.iter_mut().filter_map(|lane| Some((lane.oldest_sealed_ms()?, lane)));
            match candidates.min_by_key(|(sealed_ms, _)| *sealed_ms) {
                Some((_, lane)) if lane.is_syncing_oldest() => break,
                Some((_, lane)) => lane.retire_oldest(&mut self.shared),
                None => {
                    // What a failed lane holds never comes free, so nobody should wait for it.
                    if self.has_failed() && self.shared.spares.is_idle() {
                        self.shared.spares.fail_for_now(self.shared.now_ms);
                    }
                    break;
                }
            }
        }
    }

    pub fn next_request(&mut self) -> Option<(Ticket, Request)> {
        self.shared.outbox.requests.pop_front()
    }

    pub fn next_event(&mut self) -> Option<Event<W>> {
        self.shared.outbox.events.pop_front()
    }

    pub fn complete(&mut self, ticket: Ticket, reply: io::Result<Reply>) {
        let outcome = match ticket.purpose {
            Purpose::Lane(lane, step) => {
                let index = self.index_of(lane);
                let lane = &mut self.lanes[index];
                let shared = &mut self.shared;
                reply
                    .and_then(|reply| lane.complete(step, &reply, shared))
                    .inspect_err(|cause| lane.fail(step, cause, shared))
            }
            Purpose::Load(key) => self.loaded(key, reply),
            Purpose::Allocate { file } => {
                let Shared { spares, outbox, now_ms, .. } = &mut self.shared;
                spares.allocated(file, reply.is_ok(), *now_ms, outbox);
                reply.map(drop)
            }
            Purpose::Remove { bytes } => {
                let is_gone = reply
                    .as_ref()
                    .err()
                    .is_none_or(|error| error.kind() == io::ErrorKind::NotFound);
                self.shared.spares.removed(bytes, is_gone);
                reply.map(drop)
            }
        };
        if let Err(cause) = outcome {
            self.shared.outbox.emit(Event::Fault(ticket.error(cause)));
        }
    }

    fn loaded(&mut self, key: PageKey, reply: io::Result<Reply>) -> io::Result<()> {
        self.shared.outbox.emit(Event::Loaded);
        let is_kept = file_of(&self.lanes, self.shared.layout, key).is_some();
        let page = match reply.inspect_err(|_| self.loader.failed(key, self.shared.now_ms))? {
            Reply::Read(page) if is_kept => Some(page),
            _ => None,
        };
        self.loader.loaded(key, page, &mut self.shared.cache);
        Ok(())
    }

    /// Whether unsent replies have held so many pages that some work had to wait, since the last
    /// call.
    pub fn take_ran_short(&mut self) -> bool {
        // With half the cache waiting for the disk, it is not the readers' fault.
        let unwritten: usize = self.lanes.iter().map(Lane::unwritten_bytes).sum();
        self.shared.cache.take_ran_short()
            && unwritten < self.shared.layout.cache_pages * PAGE_BYTES / 2
    }

    /// From now on, `advance` works towards [`Self::is_closed`].
    pub fn close(&mut self) {
        self.shared.is_closing = true;
    }

    /// Whether everything is synced and checkpointed, in the lanes that have not failed.
    pub fn is_closed(&self) -> bool {
        self.shared.spares.is_idle()
            && self.lanes.iter().all(|lane| lane.has_failed() || lane.is_settled(&self.shared))
    }

    pub fn has_failed(&self) -> bool {
        self.lanes.iter().any(Lane::has_failed)
    }
}

fn file_of<W>(lanes: &[Lane<W>], layout: Layout, key: PageKey) -> Option<FileName> {
    let segment = lanes[key.lane as usize / layout.shards].log.segment(key.segment)?;
    Some(segment.file.name())
}
