//! Rows on their way to the table, by partition. All partitions share one budget, so memory does
//! not depend on how many there are, or on how the rows are spread over them.

use std::mem::take;
use std::ops::Range;

use ahash::AHashMap;

use crate::cell::Cell;
use crate::counters::{Reason, Rejection};
use crate::field::Field;
use crate::hive;
use crate::table::{Codec, Compressor, RecordColumn};

/// At either of these, each partition's rows become a row group.
const MEMORY_BYTES_MAX: usize = 128 << 20;
const UNCOMPRESSED_BYTES_MAX: usize = 512 << 20;
const FOLDER_NAME_BYTES_MAX: usize = 255;

/// Part of its rows' `texts`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Where a record came from.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Origin {
    /// A topic's partition, or the number of an input file.
    pub(crate) part: u32,
    /// An offset or a line.
    pub(crate) position: i64,
}

/// One partition's, in the order in which they were read.
#[derive(Default)]
pub(crate) struct Rows {
    pub(crate) records: RecordColumn,
    /// Their origins' parts, each with the number of rows in a row that have it.
    pub(crate) parts: Vec<(u32, u32)>,
    pub(crate) positions: Vec<i64>,
    /// Row after row.
    pub(crate) cells: Vec<Cell<Span>>,
    pub(crate) texts: Vec<u8>,
}

impl Rows {
    #[inline]
    fn memory_bytes(&self) -> usize {
        self.records.memory_bytes()
            + self.parts.capacity() * size_of::<(u32, u32)>()
            + self.positions.capacity() * size_of::<i64>()
            + self.cells.capacity() * size_of::<Cell<Span>>()
            + self.texts.capacity()
    }
}

struct Partition {
    /// Below the table's.
    folder: String,
    rows: Rows,
}

pub(crate) struct Buffer {
    compressor: Compressor,
    memory_bytes: usize,
    /// Before compression.
    record_bytes: usize,
    partitions: Vec<Partition>,
    /// By `key`.
    numbers: AHashMap<Box<[u8]>, usize>,
    /// The values of the partition keys, in a form that is quicker to make than a folder's name.
    key: Vec<u8>,
}

impl Buffer {
    pub(crate) fn new(codec: Codec) -> Self {
        Self {
            compressor: Compressor::new(codec),
            memory_bytes: 0,
            record_bytes: 0,
            partitions: Vec::new(),
            numbers: AHashMap::new(),
            key: Vec::new(),
        }
    }

    /// The number of the partition with these values, which is new if none had them.
    #[inline]
    pub(crate) fn partition<'a>(
        &mut self,
        keys: &[Field],
        values: impl Iterator<Item = Cell<&'a str>> + Clone,
    ) -> Result<usize, Rejection> {
        self.key.clear();
        for value in values.clone() {
            match value {
                Cell::Null | Cell::Text("" | hive::DEFAULT_PARTITION) => {}
                Cell::Text(text) => self.key.extend_from_slice(text.as_bytes()),
                Cell::Boolean(truth) => self.key.push(truth.into()),
                Cell::Day(day) => self.key.extend(number_key(day.into())),
                Cell::Int(number) => self.key.extend(number_key(number)),
                Cell::Double(_) => unreachable!("a partition key is not a double"),
            }
            // No UTF-8 has this byte.
            self.key.push(0xff);
        }
        match self.numbers.get(&self.key[..]) {
            Some(number) => Ok(*number),
            None => self.add_partition(keys, values),
        }
    }

    #[cold]
    fn add_partition<'a>(
        &mut self,
        keys: &[Field],
        values: impl Iterator<Item = Cell<&'a str>>,
    ) -> Result<usize, Rejection> {
        let mut folder = String::new();
        for (Field { name, .. }, value) in keys.iter().zip(values) {
            let level = hive::folder_name(name, &value.to_string());
            if level.len() > FOLDER_NAME_BYTES_MAX {
                return Err(Reason::LongPartitionValue.because(format!(
                    "with its `{name}`, a folder's name would be above {FOLDER_NAME_BYTES_MAX} bytes"
                )));
            }
            folder.extend([&level, "/"]);
        }
        self.numbers.insert(self.key[..].into(), self.partitions.len());
        self.partitions.push(Partition { folder, rows: Rows::default() });
        Ok(self.partitions.len() - 1)
    }

    /// It ends with a slash, unless the table has no partition keys.
    pub(crate) fn folder(&self, partition: usize) -> &str {
        &self.partitions[partition].folder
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
        rows.records.push(record, &mut self.compressor);
        rows.positions.push(origin.position);
        match rows.parts.last_mut() {
            Some((part, count)) if *part == origin.part => *count += 1,
            _ => rows.parts.push((origin.part, 1)),
        }
        let mut keep = |text: &str| {
            let start = rows.texts.len() as u32;
            rows.texts.extend_from_slice(text.as_bytes());
            Span { start, end: rows.texts.len() as u32 }
        };
        rows.cells.extend(cells.map(|cell| cell.map(&mut keep)));
        self.memory_bytes += rows.memory_bytes() - before;
        self.record_bytes += record.len();
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.memory_bytes >= MEMORY_BYTES_MAX || self.record_bytes >= UNCOMPRESSED_BYTES_MAX
    }

    /// Among thousands of partitions, few ever fill a page. Compressing theirs early makes room for
    /// more rows, and so for fewer files. Returns whether that was enough to go on.
    pub(crate) fn squeeze(&mut self) -> bool {
        self.partitions
            .iter_mut()
            .for_each(|partition| partition.rows.records.squeeze(&mut self.compressor));
        self.memory_bytes =
            self.partitions.iter().map(|partition| partition.rows.memory_bytes()).sum();
        !self.is_full() && self.memory_bytes < MEMORY_BYTES_MAX / 4 * 3
    }

    /// Empties it, and gives `write` each partition that has rows, with its number and folder.
    pub(crate) fn drain<E>(
        &mut self,
        mut write: impl FnMut(usize, &str, Rows) -> Result<(), E>,
    ) -> Result<(), E> {
        (self.memory_bytes, self.record_bytes) = (0, 0);
        for (number, Partition { folder, rows }) in self.partitions.iter_mut().enumerate() {
            if !rows.positions.is_empty() {
                rows.records.finish_page(&mut self.compressor);
                write(number, folder, take(rows))?;
            }
        }
        Ok(())
    }

    /// Only once it is drained.
    pub(crate) fn forget_partitions(&mut self) {
        assert_eq!(self.memory_bytes, 0, "no row is waiting");
        self.partitions.clear();
        self.numbers.clear();
    }
}

/// The first byte tells it from a missing value, and the fixed length keeps the next key apart.
fn number_key(number: i64) -> impl Iterator<Item = u8> {
    [0].into_iter().chain(number.to_le_bytes())
}
