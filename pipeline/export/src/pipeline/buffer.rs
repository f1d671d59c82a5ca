//! Rows that wait to be written, by partition. All partitions share one budget, so memory does
//! not depend on how many there are, or on how the rows are spread over them.

use std::mem::take;

use ahash::AHashMap;

use crate::cell::Cell;
use crate::definition::{DEFAULT_PARTITION, Field};
use crate::destination::{Origin, PageEncoder, PartitionNaming, PartitionRows, Rows};
use crate::rejection::Rejection;

/// Rows are also written once they would take this many times their budget without compression.
const COMPRESSION_MAX: usize = 4;

struct Partition {
    /// The values of the partition keys, in a form that is quicker to make than a name.
    key: Box<[u8]>,
    /// What the destination calls it.
    name: String,
    rows: Rows,
}

pub(crate) struct Buffer {
    encoder: Box<dyn PageEncoder>,
    memory_bytes: usize,
    /// The records' size before compression.
    record_bytes: usize,
    partitions: Vec<Partition>,
    /// Indexes into `partitions`, by their keys.
    numbers: AHashMap<Box<[u8]>, usize>,
    /// The key that is being looked up.
    key: Vec<u8>,
}

impl Buffer {
    pub(crate) fn new(encoder: Box<dyn PageEncoder>) -> Self {
        Self {
            encoder,
            memory_bytes: 0,
            record_bytes: 0,
            partitions: Vec::new(),
            numbers: AHashMap::new(),
            key: Vec::new(),
        }
    }

    /// The number of the partition with these key values. It is added if it is new.
    #[inline]
    pub(crate) fn partition<'a>(
        &mut self,
        naming: PartitionNaming,
        keys: &[Field],
        values: impl Iterator<Item = Cell<&'a str>> + Clone,
    ) -> Result<usize, Rejection> {
        // Comparing two empty keys is slower than comparing any others.
        if keys.is_empty() && !self.partitions.is_empty() {
            return Ok(0);
        }
        self.key.clear();
        for value in values.clone() {
            match value {
                Cell::Null | Cell::Text("" | DEFAULT_PARTITION) => {}
                Cell::Text(text) => self.key.extend_from_slice(text.as_bytes()),
                Cell::Boolean(truth) => self.key.push(truth.into()),
                Cell::Day(day) => self.key.extend(number_key(day.into())),
                Cell::Int(number) => self.key.extend(number_key(number)),
                Cell::Double(_) => unreachable!("a partition key is not a double"),
            }
            // A separator that cannot occur in UTF-8.
            self.key.push(0xff);
        }
        match self.numbers.get(&self.key[..]) {
            Some(number) => Ok(*number),
            None => {
                let name = naming(keys, &Vec::from_iter(values.map(|value| value.to_string())))?;
                Ok(self.add_partition(self.key[..].into(), name))
            }
        }
    }

    #[cold]
    fn add_partition(&mut self, key: Box<[u8]>, name: String) -> usize {
        self.numbers.insert(key.clone(), self.partitions.len());
        self.partitions.push(Partition { key, name, rows: Rows::default() });
        self.partitions.len() - 1
    }

    /// The name of the partition that comes after the first `count`, if there are more.
    #[inline]
    pub(crate) fn partition_beyond(&self, count: usize) -> Option<&str> {
        self.partitions.get(count).map(|partition| partition.name.as_str())
    }

    #[inline]
    pub(crate) fn push<'a>(
        &mut self,
        partition: usize,
        origin: Origin,
        record: &[u8],
        cells: impl Iterator<Item = Cell<&'a str>>,
    ) {
        let rows = &mut self.partitions[partition].rows;
        let before = rows.memory_bytes();
        rows.push(origin, record, cells, &mut *self.encoder);
        self.memory_bytes += rows.memory_bytes() - before;
        self.record_bytes += record.len();
    }

    /// Marks the partition's last row as a tombstone.
    pub(crate) fn mark_tombstone(&mut self, partition: usize) {
        let rows = &mut self.partitions[partition].rows;
        rows.tombstones.push(rows.positions.len() - 1);
    }

    /// Compresses what can be, ahead of an `append` on another thread.
    pub(crate) fn finish_large_pages(&mut self) {
        self.partitions
            .iter_mut()
            .for_each(|partition| partition.rows.records.finish_large_page(&mut *self.encoder));
        self.measure();
    }

    /// Moves the rows of `later` behind its own. `later` keeps its memory.
    pub(crate) fn append(&mut self, later: &mut Self) {
        for Partition { key, name, rows } in
            later.partitions.iter_mut().filter(|partition| !partition.rows.positions.is_empty())
        {
            let number = self
                .numbers
                .get(key)
                .copied()
                .unwrap_or_else(|| self.add_partition(key.clone(), name.clone()));
            let own = &mut self.partitions[number].rows;
            let before = own.memory_bytes();
            own.append(rows, &mut *self.encoder);
            self.memory_bytes += own.memory_bytes() - before;
        }
        self.record_bytes += take(&mut later.record_bytes);
    }

    fn measure(&mut self) {
        self.memory_bytes =
            self.partitions.iter().map(|partition| partition.rows.memory_bytes()).sum();
    }

    #[inline]
    pub(crate) fn is_full(&self, budget: usize) -> bool {
        self.memory_bytes >= budget || self.record_bytes >= COMPRESSION_MAX * budget
    }

    /// Among thousands of partitions, few ever fill a page. Compressing theirs early makes room for
    /// more rows, and so for fewer files. Returns whether it freed enough to go on buffering.
    pub(crate) fn compact(&mut self, budget: usize) -> bool {
        self.partitions
            .iter_mut()
            .for_each(|partition| partition.rows.records.compact(&mut *self.encoder));
        self.measure();
        !self.is_full(budget) && self.memory_bytes < budget / 4 * 3
    }

    /// Empties the buffer, and returns the partitions that had rows.
    pub(crate) fn drain(&mut self) -> Vec<PartitionRows> {
        self.memory_bytes = 0;
        self.record_bytes = 0;
        let filled = self
            .partitions
            .iter_mut()
            .enumerate()
            .filter(|(_, partition)| !partition.rows.positions.is_empty());
        Vec::from_iter(filled.map(|(number, Partition { name, rows, .. })| {
            rows.records.compact(&mut *self.encoder);
            PartitionRows { number, name: name.clone(), rows: take(rows) }
        }))
    }

    /// With any rows that they have.
    pub(crate) fn forget_partitions(&mut self) {
        self.memory_bytes = 0;
        self.record_bytes = 0;
        self.partitions.clear();
        self.numbers.clear();
    }
}

/// A number as part of a partition key. The leading byte tells it from a missing value, and the
/// fixed length keeps it apart from the next value.
fn number_key(number: i64) -> impl Iterator<Item = u8> {
    [0].into_iter().chain(number.to_le_bytes())
}
