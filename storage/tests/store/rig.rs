//! Drives one store on a [`MemoryDisk`], completing its requests in a seeded order.

use linerate_storage::*;
use linerate_wire::{Batch, BatchBuilder, CheckedBatch, Sequenced, Stamp};

use crate::memory_disk::MemoryDisk;

pub const MIB: u64 = 1 << 20;

pub struct Rig {
    pub disk: MemoryDisk,
    pub catalog: Catalog,
    pub store: Store<u64>,
    pub random: fastrand::Rng,
    pub retention: Option<u64>,
    /// Overrides the layout that follows from the retention.
    pub layout: Option<Layout>,
    pub age_max: Option<std::time::Duration>,
    pub boot: u64,
    pub in_flight: Vec<(Ticket, Request)>,
    pub committed: Vec<u64>,
    pub failed: Vec<u64>,
    pub faults: Vec<String>,
    pub now_ms: u64,
    /// The epoch and sequence of the next batch, if it is an idempotent producer's.
    pub producer: Option<(i16, i32)>,
    pub next_id: u64,
    /// For each stamp. Its highest byte is the last of a batch.
    pub scheduled_us: u64,
}

impl Rig {
    /// With one topic, `logs`.
    pub fn new(seed: u64, partitions: u32, retention: Option<u64>) -> Self {
        Self {
            retention,
            layout: None,
            ..Self::laid_out(seed, partitions, Layout::new(retention, 1, 0).unwrap())
        }
    }

    /// As if the topic had been made on a server with more shards.
    pub fn with_lanes(seed: u64, lanes: u32, retention: Option<u64>) -> Self {
        let first_start = Self::laid_out(seed, lanes, Layout::miniature(64 << 20, None, lanes));
        let mut rig = Self { retention, layout: None, ..first_start };
        rig.restart().unwrap();
        rig
    }

    pub fn laid_out(seed: u64, partitions: u32, layout: Layout) -> Self {
        let mut disk = MemoryDisk::default();
        let mut catalog = Catalog::default();
        let share =
            recover(&mut disk, &catalog, Start { layout, now_ms: 0, boot: 0, seed }, |_| Ok(()))
                .unwrap()
                .remove(0);
        catalog.insert("logs", partitions, layout.new_topic_lanes());
        Self {
            disk,
            catalog,
            store: Store::new(share).unwrap(),
            random: fastrand::Rng::with_seed(seed),
            retention: None,
            layout: Some(layout),
            age_max: None,
            boot: 0,
            in_flight: Vec::new(),
            committed: Vec::new(),
            failed: Vec::new(),
            faults: Vec::new(),
            now_ms: 0,
            producer: None,
            next_id: 0,
            scheduled_us: 0,
        }
    }

    /// As after `kill -9`: requests in flight never happen.
    pub fn restart(&mut self) -> Result<(), StorageError> {
        self.store = Store::new(self.recover(&self.catalog.clone(), |_| Ok(()))?)?;
        Ok(())
    }

    pub fn recover(
        &mut self,
        catalog: &Catalog,
        check_journal: impl FnOnce(u64) -> Result<(), StorageError>,
    ) -> Result<RecoveredShard, StorageError> {
        self.in_flight.clear();
        let layout =
            self.layout.map_or_else(|| Layout::new(self.retention, 1, catalog.lanes()), Ok)?;
        let layout = layout.expiring_after(self.age_max);
        let start =
            Start { layout, now_ms: self.now_ms, boot: self.boot, seed: self.random.u64(..) };
        Ok(recover(&mut self.disk, catalog, start, check_journal)?.remove(0))
    }

    pub fn close(&mut self) {
        self.store.close();
        self.settle();
        assert!(self.store.is_closed());
    }

    pub fn partition(&self, index: i32) -> PartitionId {
        self.catalog.get("logs").unwrap().partition(index).unwrap()
    }

    pub fn advance(&mut self) {
        self.now_ms += 1;
        self.store.advance(self.now_ms);
        self.in_flight.extend(std::iter::from_fn(|| self.store.next_request()));
        while let Some(event) = self.store.next_event() {
            match event {
                Event::Committed { waiter, .. } => self.committed.push(waiter),
                Event::Failed { waiter } => self.failed.push(waiter),
                Event::Fault(error) => self.faults.push(error.to_string()),
                Event::Loaded => {}
            }
        }
    }

    pub fn complete(&mut self, index: usize) {
        let (ticket, request) = self.in_flight.remove(index);
        self.store.complete(ticket, self.disk.execute(request));
        self.advance();
    }

    /// Completes one request, if there is any.
    pub fn step(&mut self) -> bool {
        self.advance();
        let index = self.random.choice(0..self.in_flight.len());
        index.inspect(|index| self.complete(*index)).is_some()
    }

    pub fn settle(&mut self) {
        while self.step() {}
    }

    /// Offers a batch of one record. Returns its id, which is also its waiter, and its offset.
    pub fn try_append(
        &mut self,
        partition: i32,
        bytes: usize,
        durability: Durability,
    ) -> Result<(u64, i64), AppendError> {
        let id = self.next_id;
        let mut builder = BatchBuilder::default();
        builder.push(
            None,
            &vec![id as u8; bytes],
            Stamp { run: 0, producer: 0, sequence: id, scheduled_us: self.scheduled_us },
        );
        let sequenced =
            |(epoch, first_sequence)| Sequenced { producer_id: 0, epoch, first_sequence };
        let batch = CheckedBatch::new(builder.finish(self.producer.map(sequenced))).unwrap();
        let offset = self.store.append(self.partition(partition), &batch, durability, id)?;
        self.next_id += 1;
        Ok((id, offset))
    }

    pub fn append(&mut self, partition: i32, bytes: usize, durability: Durability) -> (u64, i64) {
        loop {
            match self.try_append(partition, bytes, durability) {
                Err(AppendError::Busy) => assert!(self.step(), "busy with nothing in flight"),
                other => return other.unwrap(),
            }
        }
    }

    /// One fetch over `positions`, which it moves on. Returns each record's id and offset.
    pub fn fetch(&mut self, positions: &mut [(i32, i64)]) -> Result<Vec<(u64, i64)>, ReadError> {
        let mut records = Vec::new();
        for (partition, offset) in positions {
            let mut slices = Vec::new();
            let limit = ReadLimit { bytes: 1 << 20, at_least_one: true };
            let read = self.store.read(self.partition(*partition), *offset, limit, &mut slices)?;
            let bytes = slices.iter().map(|slice| &**slice).collect::<Vec<_>>().concat();
            assert_eq!(bytes.len(), read.bytes);
            let mut rest = &bytes[..];
            while !rest.is_empty() {
                let batch = Batch::take(&mut rest).unwrap();
                assert!(batch.crc_matches());
                assert_eq!(batch.base_offset(), *offset);
                let id = |stamp: Option<&[u8]>| Stamp::decode(stamp.unwrap()).unwrap().sequence;
                batch.for_each_record(|record| records.push((id(record.stamp), *offset))).unwrap();
                *offset = batch.next_offset();
            }
        }
        self.store.load_missing();
        Ok(records)
    }

    pub fn read_all(
        &mut self,
        partitions: std::ops::Range<i32>,
    ) -> Result<Vec<(u64, i64)>, ReadError> {
        let offsets = |rig: &Self, index| rig.store.offsets(rig.partition(index));
        self.settle();
        let mut positions: Vec<_> =
            partitions.map(|index| (index, offsets(self, index).start)).collect();
        let mut records = Vec::new();
        while positions.iter().any(|(index, offset)| *offset < offsets(self, *index).end) {
            records.extend(self.fetch(&mut positions)?);
            self.settle();
        }
        Ok(records)
    }

    /// What stands at each offset that can be asked for.
    pub fn survey(&mut self, partition: i32) -> Vec<(i64, Found)> {
        let id = self.partition(partition);
        let mut found = Vec::new();
        let mut offset = 0;
        loop {
            let offsets = self.store.offsets(id);
            offset = offset.max(offsets.start);
            if offset >= offsets.end {
                return found;
            }
            let limit = ReadLimit { bytes: 0, at_least_one: true };
            match self.store.read(id, offset, limit, &mut Vec::new()) {
                Ok(Read { lost_until: Some(end), .. }) => {
                    found.extend((offset..end).map(|offset| (offset, Found::WrittenOff)))
                }
                Ok(Read { bytes: 0, awaits_disk, .. }) => {
                    self.store.load_missing();
                    assert!(awaits_disk && self.step(), "offset {offset} would never be served");
                    continue;
                }
                Ok(_) => {
                    let records = self.fetch(&mut [(partition, offset)]).unwrap();
                    found.extend(
                        records.into_iter().map(|(id, offset)| (offset, Found::Record(id))),
                    );
                }
                Err(ReadError::Hole | ReadError::Damaged { .. }) => {
                    found.push((offset, Found::Refused))
                }
                Err(error) => panic!("{error:?} at offset {offset}"),
            }
            offset = found.last().unwrap().0 + 1;
        }
    }

    pub fn inspect(&mut self) -> Inspection {
        inspect(&mut self.disk, &self.catalog, self.boot).unwrap()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Found {
    Record(u64),
    Refused,
    WrittenOff,
}
