//! The rows of one partition, as the pipeline buffers them and a destination receives them.

use std::ops::Range;

use super::pages::{PageEncoder, RecordPages};
use crate::cell::Cell;

/// A range of `Rows::texts`.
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

/// One partition's rows, in the order in which they were read.
#[derive(Default)]
pub(crate) struct Rows {
    pub(crate) records: RecordPages,
    /// Each row's `Origin::part`, run-length encoded as a part and a count.
    pub(crate) parts: Vec<(u32, u32)>,
    pub(crate) positions: Vec<i64>,
    /// The columns' values, row after row.
    pub(crate) cells: Vec<Cell<Span>>,
    pub(crate) texts: Vec<u8>,
    /// The numbers of the rows that delete their key.
    pub(crate) tombstones: Vec<usize>,
}

impl Rows {
    #[inline]
    pub(crate) fn push<'a>(
        &mut self,
        origin: Origin,
        record: &[u8],
        cells: impl Iterator<Item = Cell<&'a str>>,
        encoder: &mut dyn PageEncoder,
    ) {
        self.records.push(record, encoder);
        self.positions.push(origin.position);
        match self.parts.last_mut() {
            Some((part, count)) if *part == origin.part => *count += 1,
            _ => self.parts.push((origin.part, 1)),
        }
        let mut keep = |text: &str| {
            let start = self.texts.len() as u32;
            self.texts.extend_from_slice(text.as_bytes());
            Span { start, end: self.texts.len() as u32 }
        };
        self.cells.extend(cells.map(|cell| cell.map(&mut keep)));
    }

    /// Moves `later` behind these rows. It keeps its capacity.
    pub(crate) fn append(&mut self, later: &mut Self, encoder: &mut dyn PageEncoder) {
        let rows = self.positions.len();
        let shift = self.texts.len() as u32;
        let shifted = |Span { start, end }| Span { start: start + shift, end: end + shift };
        self.records.append(&mut later.records, encoder);
        self.parts.append(&mut later.parts);
        self.positions.append(&mut later.positions);
        self.cells.extend(later.cells.drain(..).map(|cell| cell.map(shifted)));
        self.texts.append(&mut later.texts);
        self.tombstones.extend(later.tombstones.drain(..).map(|row| rows + row));
    }

    pub(crate) fn origins(&self) -> impl Iterator<Item = Origin> {
        let parts =
            self.parts.iter().flat_map(|&(part, count)| std::iter::repeat_n(part, count as usize));
        parts.zip(&self.positions).map(|(part, &position)| Origin { part, position })
    }

    #[inline]
    pub(crate) fn memory_bytes(&self) -> usize {
        self.records.memory_bytes()
            + self.parts.capacity() * size_of::<(u32, u32)>()
            + self.positions.capacity() * size_of::<i64>()
            + self.cells.capacity() * size_of::<Cell<Span>>()
            + self.texts.capacity()
    }
}
