//! Rows that wait to be written, by partition. All partitions share one budget, so memory does
//! not depend on how many there are, or on how the rows are spread over them.

use std::mem::take;

use ahash::AHashMap;

use crate::cell::Cell;
use crate::definition::DEFAULT_PARTITION;
use crate::destination::{Destination, Origin, PageEncoder, Rows};
use crate::rejection::Rejection;

/// At either of these limits, the rows are written to the destination.
const MEMORY_BYTES_MAX: usize = 128 << 20;
const UNCOMPRESSED_BYTES_MAX: usize = 512 << 20;

struct Partition {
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
    /// Indexes into `partitions`, by `key`.
    numbers: AHashMap<Box<[u8]>, usize>,
    /// The values of the partition keys, in a form that is quicker to make than a name.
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
        destination: &dyn Destination,
        values: impl Iterator<Item = Cell<&'a str>> + Clone,
    ) -> Result<usize, Rejection> {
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
            None => self.add_partition(destination, values),
        }
    }

    #[cold]
    fn add_partition<'a>(
        &mut self,
        destination: &dyn Destination,
        values: impl Iterator<Item = Cell<&'a str>>,
    ) -> Result<usize, Rejection> {
        let name =
            destination.partition_name(&Vec::from_iter(values.map(|value| value.to_string())))?;
        self.numbers.insert(self.key[..].into(), self.partitions.len());
        self.partitions.push(Partition { name, rows: Rows::default() });
        Ok(self.partitions.len() - 1)
    }

    pub(crate) fn name(&self, partition: usize) -> &str {
        &self.partitions[partition].name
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

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.memory_bytes >= MEMORY_BYTES_MAX || self.record_bytes >= UNCOMPRESSED_BYTES_MAX
    }

    /// Among thousands of partitions, few ever fill a page. Compressing theirs early makes room for
    /// more rows, and so for fewer files. Returns whether it freed enough to go on buffering.
    pub(crate) fn compact(&mut self) -> bool {
        self.partitions
            .iter_mut()
            .for_each(|partition| partition.rows.records.compact(&mut *self.encoder));
        self.memory_bytes =
            self.partitions.iter().map(|partition| partition.rows.memory_bytes()).sum();
        !self.is_full() && self.memory_bytes < MEMORY_BYTES_MAX / 4 * 3
    }

    /// Empties the buffer, and gives `write` each partition that has rows, with its number and name.
    pub(crate) fn drain<E>(
        &mut self,
        mut write: impl FnMut(usize, &str, Rows) -> Result<(), E>,
    ) -> Result<(), E> {
        (self.memory_bytes, self.record_bytes) = (0, 0);
        for (number, Partition { name, rows }) in self.partitions.iter_mut().enumerate() {
            if !rows.positions.is_empty() {
                rows.records.finish_page(&mut *self.encoder);
                write(number, name, take(rows))?;
            }
        }
        Ok(())
    }

    /// The buffer must be drained first.
    pub(crate) fn forget_partitions(&mut self) {
        assert_eq!(self.memory_bytes, 0, "no row is waiting");
        self.partitions.clear();
        self.numbers.clear();
    }
}

/// A number as part of a partition key. The leading byte tells it from a missing value, and the
/// fixed length keeps it apart from the next value.
fn number_key(number: i64) -> impl Iterator<Item = u8> {
    [0].into_iter().chain(number.to_le_bytes())
}
