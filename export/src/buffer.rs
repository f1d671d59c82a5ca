//! Rows on their way to the table. All partitions share one store of bytes, so memory does not
//! depend on how many there are, or on how the rows are spread over them.

use std::collections::HashMap;
use std::mem::{size_of, take};
use std::ops::Range;

use bytes::Bytes;

use crate::cell::Cell;
use crate::counters::{Reason, Rejection};
use crate::field::Field;
use crate::{RECORD_BYTES_MAX, hive};

/// Once it is full, each partition's rows become a row group.
const BUFFER_BYTES: usize = 128 << 20;
const FOLDER_NAME_BYTES_MAX: usize = 255;

/// Some of the buffer's bytes.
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
    pub(crate) records: Vec<(Origin, Span)>,
    /// Row after row.
    pub(crate) cells: Vec<Cell<Span>>,
}

struct Partition {
    /// Below the table's.
    folder: String,
    rows: Rows,
}

#[derive(Default)]
pub(crate) struct Buffer {
    bytes: Vec<u8>,
    /// What the partitions' lists may take, which double as they grow.
    list_bytes: usize,
    partitions: Vec<Partition>,
    /// By `key`.
    numbers: HashMap<Box<[u8]>, usize>,
    /// The values of the partition keys, in a form that is quicker to make than a folder's name.
    key: Vec<u8>,
}

impl Buffer {
    /// The number of the partition with these values, which is new if none had them.
    #[inline]
    pub(crate) fn partition(
        &mut self,
        keys: &[Field],
        values: &[Cell<&str>],
    ) -> Result<usize, Rejection> {
        self.key.clear();
        for value in values {
            match *value {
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
    fn add_partition(&mut self, keys: &[Field], values: &[Cell<&str>]) -> Result<usize, Rejection> {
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
    pub(crate) fn push(
        &mut self,
        partition: usize,
        origin: Origin,
        record: &[u8],
        cells: &[Cell<&str>],
    ) {
        if self.bytes.capacity() == 0 {
            // Room for the row that fills it. Pages that are never touched cost nothing.
            self.bytes.reserve_exact(BUFFER_BYTES + 2 * RECORD_BYTES_MAX);
        }
        let mut keep = |bytes: &[u8]| {
            let start = self.bytes.len() as u32;
            self.bytes.extend_from_slice(bytes);
            Span { start, end: self.bytes.len() as u32 }
        };
        let rows = &mut self.partitions[partition].rows;
        rows.records.push((origin, keep(record)));
        rows.cells.extend(cells.iter().map(|cell| cell.map(|text| keep(text.as_bytes()))));
        self.list_bytes +=
            2 * (size_of::<(Origin, Span)>() + cells.len() * size_of::<Cell<Span>>());
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.bytes.len() + self.list_bytes >= BUFFER_BYTES
    }

    /// Empties it, and gives `write` each partition that has rows, with its number and folder.
    pub(crate) fn drain<E>(
        &mut self,
        mut write: impl FnMut(usize, &str, &Rows, &Bytes) -> Result<(), E>,
    ) -> Result<(), E> {
        let bytes = Bytes::from(take(&mut self.bytes));
        for (number, Partition { folder, rows }) in self.partitions.iter_mut().enumerate() {
            if !rows.records.is_empty() {
                write(number, folder, &take(rows), &bytes)?;
            }
        }
        // Its pages are used again, which saves a fault for each.
        self.bytes = bytes.into();
        self.bytes.clear();
        self.list_bytes = 0;
        Ok(())
    }

    /// Only once it is drained.
    pub(crate) fn forget_partitions(&mut self) {
        assert_eq!(self.list_bytes, 0, "no row is waiting");
        self.partitions.clear();
        self.numbers.clear();
    }
}

/// The first byte tells it from a missing value, and the fixed length keeps the next key apart.
fn number_key(number: i64) -> impl Iterator<Item = u8> {
    [0].into_iter().chain(number.to_le_bytes())
}
