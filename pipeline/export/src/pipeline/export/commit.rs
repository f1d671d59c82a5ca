//! When an export commits, and what goes into its checkpoint.

use std::mem::take;
use std::time::Duration;

use super::Export;
use crate::checkpoint::Marks;
use crate::counters::{Oddities, Standing};
use crate::destination::Refusals;
use crate::error::Result;

impl Export {
    /// The time until the next commit. `None` if no record is waiting for a commit.
    pub fn due_in(&self) -> Option<Duration> {
        self.pending_since.map(|since| self.settings.commit_every.saturating_sub(since.elapsed()))
    }

    pub fn is_due(&self) -> bool {
        self.due_in() == Some(Duration::ZERO) || self.destination.is_full()
    }

    /// `marks` must be the source's position just after the last record that was added.
    pub(crate) fn commit(&mut self, marks: Marks) -> Result<()> {
        self.take_all_batches()?;
        let mut next = self.destination.checkpoint().with_marks(marks);
        let stored = next.standing();
        let mut is_empty = None;
        if self.pending.counters.read > 0 {
            // After this commit, nothing would show that the table was emptied. A database's table
            // is checked in its transaction instead.
            if self.target.table.is_none() && !self.target.allows_missing_rows {
                self.check_has_rows()?;
            }
            is_empty = self.write_pending(true)?;
            next.commit += 1;
            next.last_run = self.counters_so_far();
        }
        if let Some(retry) = &self.retry {
            next.counters.forget_rejected(&retry.by_reason);
        }
        next.counters.add(&self.pending.counters);
        let stays_empty =
            self.pending.counters.written == 0 && (stored.may_be_empty || self.lacks_rows);
        let standing = Standing {
            retried: self.retry.as_ref().map_or(stored.retried, |retry| retry.batch),
            may_be_empty: is_empty.unwrap_or(stays_empty),
            ..self.accepting(self.pending_standing())
        };
        if standing != next.standing() {
            next.standing = Some(standing);
        }
        next.oddities = next.oddities.plus(self.pending_oddities());
        if next != *self.destination.checkpoint() {
            self.doubtful = Some(next.clone());
            let stored = self.destination.commit(next, &self.pending.counters)?;
            self.doubtful = None;
            self.summary.files += stored.files;
            self.summary.stored_bytes += stored.bytes;
        }
        self.count_commit();
        if self.settings.is_endless {
            self.pending.buffer.forget_partitions();
        }
        Ok(())
    }

    /// Afterwards the counters know which rows were refused. Returns `Refusals::is_empty`.
    pub(super) fn write_pending(&mut self, are_last: bool) -> Result<Option<bool>> {
        self.destination.write(self.pending.buffer.drain(), are_last)?;
        let Refusals { rows, tombstones, first, is_empty } = self.destination.take_refusals()?;
        self.pending.counters.count_refused(rows, tombstones);
        first.inspect(|(origin, rejection)| self.note_rejection(*origin, rejection));
        Ok(is_empty)
    }

    fn pending_oddities(&self) -> Oddities {
        Oddities { odd_values: self.pending.odd_values, sent_twice: self.pending_sent_twice }
    }

    fn pending_standing(&self) -> Standing {
        match &self.retry {
            Some(retry) => self.standing.after_retry(&self.pending.counters, &retry.accepted),
            None => self.standing.after(&self.pending.counters),
        }
    }

    pub(super) fn count_commit(&mut self) {
        self.standing = self.pending_standing();
        self.lacks_rows &= self.pending.counters.written == 0;
        self.oddities = self.oddities.plus(self.pending_oddities());
        self.summary.commits += u64::from(self.pending.counters.read > 0);
        self.summary.counters.add(&take(&mut self.pending.counters));
        self.pending_since = None;
        self.pending_sent_twice = 0;
        self.pending.odd_values = 0;
    }
}
