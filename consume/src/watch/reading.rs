//! When a watcher reads a partition, and what it learns there. Offsets alone cannot show how old a
//! record is, nor tell it from a transaction's marker. It has no socket and no clock.

use std::ops::Range;

use super::sample::Waiting;
use crate::split::Piece;

/// So few offsets behind a commit may well be markers, and are looked at without delay.
const FEW_OFFSETS: i64 = 16;
/// How long a commit stands before a longer stretch is looked at, and the time between two counts
/// of a transactional partition's markers.
const PATIENCE_US: u64 = 1_000_000;

#[derive(Default)]
pub(super) struct Reading {
    /// The group's position and the readable end, at the sample before.
    position: Option<i64>,
    end: Option<i64>,
    moved_us: u64,
    /// The position is not among the offsets whose arrival the watcher saw.
    needs_date: bool,
    waiting: Option<Waiting>,
    /// The look that is under way.
    look: Option<Waiting>,
    pub(super) is_hidden: bool,
    has_transactions: bool,
    counted_us: u64,
    counted_until: i64,
    counted_offsets: u64,
    counted_records: u64,
}

impl Reading {
    /// Takes a sample's figures, and returns the offsets to look at, if any.
    pub(super) fn plan(
        &mut self,
        now_us: u64,
        committed: Option<i64>,
        readable: &Range<i64>,
    ) -> Option<Range<i64>> {
        let end = readable.end;
        let position = committed.map(|offset| offset.max(readable.start));
        let end_before = self.end.replace(end);
        let position_before = std::mem::replace(&mut self.position, position);
        if position != position_before {
            self.moved_us = now_us;
            self.needs_date |= position_before.is_none() || position < position_before;
        }
        self.waiting.take_if(|known| {
            known.offsets.end > end
                || position.is_none_or(|at| !(known.offsets.start..=known.first).contains(&at))
        });
        let behind = position.filter(|position| *position < end);
        self.needs_date &= behind.is_some();

        let is_quiet = end_before == Some(end);
        let has_stood = now_us - self.moved_us >= PATIENCE_US;
        let at_commit = behind.and_then(|position| match &self.waiting {
            // Nothing there was a record, so the search goes on behind it.
            Some(known) if known.records == 0 => {
                (known.offsets.end < end && (is_quiet || self.needs_date)).then(|| known.clone())
            }
            Some(known) => {
                let may_miscount = self.has_transactions && end - position <= FEW_OFFSETS;
                (is_quiet && may_miscount && known.offsets.end < end).then(|| known.clone())
            }
            None => {
                let may_be_markers = is_quiet && (has_stood || end - position <= FEW_OFFSETS);
                (self.needs_date || may_be_markers).then(|| Waiting::at(position))
            }
        });
        let is_count_due = self.counted_offsets == 0
            || (self.has_transactions && now_us - self.counted_us >= PATIENCE_US);
        let at_arrivals = end_before
            .filter(|before| is_count_due && (readable.start..end).contains(before))
            .map(Waiting::at);
        self.look = at_commit.or(at_arrivals).filter(|_| !self.is_hidden);
        self.look.as_ref().map(|look| look.offsets.end..end)
    }

    /// Takes the next piece of what [`Self::plan`] asked for.
    pub(super) fn take(&mut self, piece: Piece<'_>, offsets: Range<i64>) {
        let Some(look) = &mut self.look else { return };
        let length = offsets.end.abs_diff(offsets.start);
        let (records, time_ms) = match piece {
            Piece::Intact(batch) => {
                self.has_transactions |= batch.transaction().is_some();
                (length.min(batch.record_count().into()), Some(batch.base_timestamp()))
            }
            Piece::Corrupt | Piece::Unchecked(_) => (length, None),
            Piece::Marker | Piece::Aborted(_) | Piece::Absent | Piece::Expired => (0, None),
        };
        if look.records == 0 {
            look.first = if records > 0 { offsets.start } else { offsets.end };
            look.first_time_us = time_ms.and_then(|ms| u64::try_from(ms).ok()?.checked_mul(1000));
        }
        look.records += records;
        look.offsets.end = offsets.end;

        let is_skipped = matches!(piece, Piece::Marker | Piece::Aborted(_));
        self.has_transactions |= is_skipped;
        if offsets.start >= self.counted_until {
            self.counted_until = offsets.end;
            self.counted_offsets += length;
            // Compaction has taken nothing yet from the records that are arriving.
            self.counted_records += if is_skipped { 0 } else { length };
        }
    }

    /// Ends a look, and returns what is known to lie at the group's position.
    pub(super) fn finish(&mut self, now_us: u64) -> Option<Waiting> {
        if let Some(look) = self.look.take().filter(|look| !look.offsets.is_empty()) {
            self.counted_us = now_us;
            if self.position.is_some_and(|at| (look.offsets.start..=look.first).contains(&at)) {
                self.needs_date &= look.records == 0;
                self.waiting = Some(look);
            }
        }
        self.waiting.clone()
    }

    pub(super) fn records_per_offset(&self) -> f64 {
        match self.counted_records {
            0 => 1.0,
            records => records as f64 / self.counted_offsets as f64,
        }
    }
}

#[cfg(test)]
mod tests {
    use linerate_wire::{Batch, BatchBuilder, Stamp};

    use super::*;

    /// Samples a log with an offset for each letter: a Record, a Marker, or one that was Aborted.
    /// Returns whether it was read, and what is then known to wait.
    fn sample(
        reading: &mut Reading,
        now_us: u64,
        committed: i64,
        log: &str,
    ) -> (bool, Option<Waiting>) {
        let mut builder = BatchBuilder::default();
        builder.push(None, b"", Stamp { run: 0, producer: 0, sequence: 0, scheduled_us: 7000 });
        let batch = Batch::take(&mut builder.finish(None)).unwrap();
        let wanted = reading.plan(now_us, Some(committed), &(0..log.len() as i64));
        for offset in wanted.clone().into_iter().flatten() {
            let piece = match log.as_bytes()[offset as usize] {
                b'R' => Piece::Intact(batch),
                b'A' => Piece::Aborted(batch),
                _ => Piece::Marker,
            };
            reading.take(piece, offset..offset + 1);
        }
        (wanted.is_some(), reading.finish(now_us))
    }

    #[test]
    fn markers_and_aborted_records_do_not_wait() {
        let reading = &mut Reading::default();
        let nothing = Waiting { offsets: 1..5, records: 0, first: 5, first_time_us: None };
        assert_eq!(sample(reading, 0, 1, "RMAAM"), (true, Some(nothing.clone())));
        assert_eq!(sample(reading, 1, 1, "RMAAM"), (false, Some(nothing)));
        let one = Waiting { offsets: 1..7, records: 1, first: 5, first_time_us: Some(7000) };
        assert_eq!(sample(reading, 2, 1, "RMAAMRM"), (true, Some(one)));
        assert_eq!(reading.records_per_offset(), 1.0 / 6.0);
    }

    #[test]
    fn a_busy_partition_without_transactions_is_read_once() {
        let reading = &mut Reading::default();
        let mut is_read = |number: i64| {
            let log = "R".repeat(100 * number as usize);
            sample(reading, 250_000 * number as u64, 2000 * (number / 20), &log).0
        };
        assert_eq!((0..200).filter(|number| is_read(*number)).count(), 1);
    }
}
