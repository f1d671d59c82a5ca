//! Walks a partition's index rows, whether they are in memory or in a segment's pages.

use linerate_ring::PAGE_BYTES;

use crate::cache::{Cache, PageKey};
use crate::format::{ROW_BYTES, Row};
use crate::lane::log::{Partition, Rows, Span};

/// Why a read cannot go on.
pub(super) enum Stop {
    Missing(PageKey),
    Hole,
    Damaged { segment: u64, position: u32 },
}

pub(super) struct Cursor<'a> {
    lane: u32,
    cache: &'a Cache,
    partition: &'a Partition,
    span: usize,
    row: usize,
}

impl<'a> Cursor<'a> {
    /// At the batch that holds `offset`.
    pub(super) fn seek(
        lane: u32,
        cache: &'a Cache,
        partition: &'a Partition,
        offset: i64,
    ) -> Result<Self, Stop> {
        let span = partition.spans.partition_point(|span| span.offsets.end <= offset);
        let mut cursor = Self { lane, cache, partition, span, row: 0 };
        cursor.skip_while(|row| row.end_offset <= offset)?;
        Ok(cursor)
    }

    /// The segment and row of the batch here, unless no more can be read.
    pub(super) fn current(&self) -> Result<Option<(u64, Row)>, Stop> {
        let Some(span) = self.partition.spans.get(self.span) else {
            return Ok(None);
        };
        let row = self.row_of(span, self.row)?;
        Ok((row.base_offset < self.partition.readable_offset).then_some((span.segment, row)))
    }

    pub(super) fn step(&mut self) {
        self.move_to(self.row + 1);
    }

    /// Skips, by bisection, a leading run of the rows that are left in this span.
    pub(super) fn skip_while(&mut self, is_before: impl Fn(&Row) -> bool) -> Result<(), Stop> {
        let Some(span) = self.partition.spans.get(self.span) else {
            return Ok(());
        };
        let mut low = self.row;
        let mut high = span.rows.len();
        while low < high {
            let middle = low.midpoint(high);
            if is_before(&self.row_of(span, middle)?) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        self.move_to(low);
        Ok(())
    }

    fn move_to(&mut self, row: usize) {
        if row < self.partition.spans[self.span].rows.len() {
            self.row = row;
        } else {
            self.span += 1;
            self.row = 0;
        }
    }

    fn row_of(&self, span: &Span, index: usize) -> Result<Row, Stop> {
        let (rows_position, position) = match &span.rows {
            Rows::Resident(rows) => return Ok(rows[index]),
            Rows::Stored { position, .. } => {
                (*position as usize, *position as usize + index * ROW_BYTES)
            }
        };
        let key = PageKey::holding(self.lane, span.segment, position);
        let page = &self.cache.get(key).ok_or(Stop::Missing(key))?.page;
        // A row has no checksum. It must be plausible here, and its entry must then agree with it.
        let is_plausible =
            |row: &Row| span.offsets.contains(&row.base_offset) && row.extent().end < rows_position;
        let row = page.get(position % PAGE_BYTES..).and_then(Row::decode).filter(is_plausible);
        row.ok_or(Stop::Damaged { segment: span.segment, position: position as u32 })
    }
}
