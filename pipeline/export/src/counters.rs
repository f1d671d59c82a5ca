//! Counts of the records that were read, written and rejected.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::rejection::Reason;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    /// Always `written` plus all of `rejected`.
    pub read: u64,
    pub written: u64,
    /// Rejected records, by reason.
    pub rejected: BTreeMap<String, u64>,
    /// Values that became null because they did not have their field's type, by field name.
    pub mistyped: BTreeMap<String, u64>,
    /// Offsets that retention removed before they were read.
    pub expired: u64,
}

impl Counters {
    pub fn rejected_in_all(&self) -> u64 {
        self.rejected.values().sum()
    }

    /// They are among the rejected, since they make no row, but they are no fault.
    pub fn tombstones(&self) -> u64 {
        self.rejected.get(Reason::Tombstone.name()).copied().unwrap_or(0)
    }

    /// What they would be if the topic had no tombstones.
    pub fn without_tombstones(&self) -> Self {
        let mut counters = Self { read: self.read - self.tombstones(), ..self.clone() };
        counters.rejected.remove(Reason::Tombstone.name());
        counters
    }

    /// Rejected records other than tombstones, and mistyped values.
    pub fn faults(&self) -> u64 {
        self.rejected_in_all() - self.tombstones() + self.mistyped_in_all()
    }

    pub(crate) fn mistyped_in_all(&self) -> u64 {
        self.mistyped.values().sum()
    }

    /// Takes back rejections that have been read again. A user may have edited them, so some may
    /// never have been counted.
    pub(crate) fn forget_rejected(&mut self, by_reason: &BTreeMap<String, u64>) {
        for (reason, records) in by_reason {
            let counted = self.rejected.remove(reason).unwrap_or(0);
            let left = counted.saturating_sub(*records);
            self.read -= counted - left;
            self.rejected.extend((left > 0).then(|| (reason.clone(), left)));
        }
    }

    pub(crate) fn count_rejected(&mut self, reason: Reason, records: u64) {
        if records > 0 {
            *self.rejected.entry(reason.name().to_owned()).or_default() += records;
        }
    }

    /// Of the rows and the tombstones that have been counted, a database has refused these.
    pub(crate) fn count_refused(&mut self, rows: u64, tombstones: u64) {
        self.written -= rows;
        self.rejected
            .entry(Reason::Tombstone.name().to_owned())
            .and_modify(|count| *count -= tombstones);
        self.count_rejected(Reason::Refused, rows + tombstones);
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.read += other.read;
        self.written += other.written;
        self.expired += other.expired;
        for (ours, theirs) in
            [(&mut self.rejected, &other.rejected), (&mut self.mistyped, &other.mistyped)]
        {
            theirs.iter().for_each(|(name, count)| *ours.entry(name.clone()).or_default() += count);
        }
    }
}

/// Records that took more than a plain reading.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Oddities {
    /// Rows that had a value like `NaN`, an escape that JSON lacks, or bytes that are not UTF-8.
    pub odd_values: u64,
    /// Shipped records that were left out, because the table had them.
    pub sent_twice: u64,
}

impl Oddities {
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            odd_values: self.odd_values + other.odd_values,
            sent_twice: self.sent_twice + other.sent_twice,
        }
    }
}

/// What a table is known to lack. It carries a failure over to later runs, until one accepts it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    /// The records of the runs since the last one that stayed within its limit.
    pub read: u64,
    /// Their rejected records and mistyped values.
    pub faults: u64,
    /// The mistyped values among those, which no retry mends.
    pub(crate) mistyped: u64,
    /// Records that expired unread, and whose loss no run has accepted.
    pub expired: u64,
    /// The last batch of rejected records that was exported again.
    pub(crate) retried: u64,
    /// The table may be without rows: tombstones deleted them, or the user accepted their loss.
    pub(crate) may_be_empty: bool,
}

impl Standing {
    /// That of a checkpoint which records none.
    pub(crate) fn implied_by(last_run: &Counters, totals: &Counters, deletes_rows: bool) -> Self {
        let may_be_empty = deletes_rows && totals.tombstones() > 0;
        Self { expired: totals.expired, may_be_empty, ..Self::default().after(last_run) }
    }

    pub(crate) fn after(self, counters: &Counters) -> Self {
        Self {
            read: self.read + counters.read - counters.tombstones(),
            faults: self.faults + counters.faults(),
            mistyped: self.mistyped + counters.mistyped_in_all(),
            expired: self.expired + counters.expired,
            ..self
        }
    }

    fn rejected(self) -> u64 {
        self.faults.saturating_sub(self.mistyped)
    }

    /// How many of the table's rejected records, other than tombstones, runs have accepted.
    pub(crate) fn accepted_rejections(self, totals: &Counters) -> u64 {
        (totals.rejected_in_all() - totals.tombstones()).saturating_sub(self.rejected())
    }

    /// `accepted` is the part of `retried` that runs had accepted, and which so changes nothing here.
    /// Records that are rejected again have been counted already.
    pub(crate) fn after_retry(self, retried: &Counters, accepted: &Counters) -> Self {
        let mended = retried.written - accepted.written;
        // A user may have added records, which were never counted.
        let uncounted = mended.saturating_sub(self.rejected());
        let mistyped = self.mistyped + retried.mistyped_in_all() - accepted.mistyped_in_all();
        Self {
            read: self.read + uncounted,
            faults: self.rejected().saturating_sub(mended) + mistyped,
            mistyped,
            ..self
        }
    }

    pub fn exceeds(&self, max_rejected: f64) -> bool {
        // A record can have several mistyped values.
        self.faults > 0 && (self.faults as f64 / self.read as f64).min(1.0) > max_rejected
    }

    /// What is left for later runs to answer for.
    pub(crate) fn accepting(self, max_rejected: f64, allows_expired: bool) -> Self {
        let expired = if allows_expired { 0 } else { self.expired };
        match self.exceeds(max_rejected) {
            true => Self { expired, ..self },
            false => Self { read: 0, faults: 0, mistyped: 0, expired, ..self },
        }
    }
}
