//! Parses records into buffered rows, and counts them. Each thread that parses has its own.

use linerate_wire::Envelope;

use super::attributes::read_attributes;
use super::buffer::Buffer;
use super::cells::read_cells;
use crate::cell::Cell;
use crate::counters::Counters;
use crate::destination::{Origin, PartitionNaming, RowForm};
use crate::format::{Reader, W3cHeader};
use crate::rejection::{Reason, Rejection};

/// With all that is needed to read it.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub(crate) origin: Origin,
    pub(crate) value: &'a [u8],
    pub(crate) envelope: &'a Envelope<'a>,
    pub(crate) heading: &'a W3cHeader,
    /// When it was written at the latest, in seconds since 1970. `None` is now.
    pub(crate) written_by: Option<i64>,
}

pub(super) struct RowMaker {
    pub(super) reader: Reader,
    pub(super) buffer: Buffer,
    partition_naming: Option<PartitionNaming>,
    takes_tombstones: bool,
    keeps_records: bool,
    /// Of the records in the buffer, and of any that its owner adds.
    pub(super) counters: Counters,
    pub(super) odd_values: u64,
    /// For each field but the default columns, whether any row had it.
    pub(super) was_found: Vec<bool>,
    /// The current record's values, by field. Strings stay in the reader, to avoid a copy.
    cells: Vec<Cell<()>>,
}

impl RowMaker {
    pub(super) fn new(
        reader: Reader,
        RowForm { encoder, partition_naming, takes_tombstones, keeps_records, .. }: RowForm,
    ) -> Self {
        Self {
            was_found: vec![false; reader.definition.chosen_fields().count()],
            reader,
            buffer: Buffer::new(encoder),
            partition_naming,
            takes_tombstones,
            keeps_records,
            counters: Counters::default(),
            odd_values: 0,
            cells: Vec::new(),
        }
    }

    /// A record that is rejected is not counted.
    #[inline]
    pub(super) fn add(
        &mut self,
        &Record { origin, value, envelope, heading, written_by }: &Record<'_>,
    ) -> Result<(), Rejection> {
        self.reader.written_by = written_by;
        let is_odd = match envelope.is_tombstone {
            false => self.reader.read(value, heading)?,
            true if self.takes_tombstones => {
                self.reader.read_nothing();
                false
            }
            true => return Err(Reason::Tombstone.because("it deletes its key")),
        };
        read_attributes(&self.reader.definition, origin, envelope, &mut self.reader.values);
        if self.reader.values.is_too_large() {
            return Err(Reason::TooLarge.because("its key and headers make its columns too long"));
        }
        let Reader { definition, values, .. } = &self.reader;
        let value = self.reader.stored(value);
        let mistyped = read_cells(&self.reader, envelope, self.keeps_records, &mut self.cells)?;
        let cell = |field: usize| self.cells[field].map(|()| values.get(field).unwrap_or_default());
        let (naming, keys): (PartitionNaming, _) = match self.partition_naming {
            Some(naming) => (naming, &definition.partition_by.0[..]),
            None => (|_, _| Ok(String::new()), &[][..]),
        };
        let partition = self.buffer.partition(naming, keys, (0..keys.len()).map(cell))?;
        self.buffer.push(partition, origin, value, (keys.len()..self.cells.len()).map(cell));
        self.counters.read += 1;
        if envelope.is_tombstone {
            self.buffer.mark_tombstone(partition);
            self.counters.count_rejected(Reason::Tombstone, 1);
            return Ok(());
        }
        self.counters.written += 1;
        self.odd_values += u64::from(is_odd);
        for (number, was_found) in self.was_found.iter_mut().enumerate() {
            *was_found =
                *was_found || values.get(number).is_some() || self.cells[number] != Cell::Null;
        }
        mistyped
            .into_iter()
            .for_each(|name| *self.counters.mistyped.entry(name.to_owned()).or_default() += 1);
        Ok(())
    }

    /// Adds a row that was converted before. It is only for a database, which has no partitions.
    pub(super) fn add_converted(&mut self, origin: Origin, record: &[u8], cells: &[Cell<&str>]) {
        let partition = self.buffer.partition(|_, _| Ok(String::new()), &[], std::iter::empty());
        let partition = partition.expect("its naming cannot fail");
        self.buffer.push(partition, origin, record, cells.iter().copied());
        self.counters.read += 1;
        self.counters.written += 1;
        for (was_found, cell) in self.was_found.iter_mut().zip(cells) {
            *was_found |= *cell != Cell::Null;
        }
    }

    /// Moves the rows and the counts of `later` here.
    pub(super) fn append(&mut self, later: &mut Self) {
        self.buffer.append(&mut later.buffer);
        self.counters.add(&std::mem::take(&mut later.counters));
        self.odd_values += std::mem::take(&mut later.odd_values);
        self.was_found.iter_mut().zip(&later.was_found).for_each(|(ours, theirs)| *ours |= theirs);
    }
}
