//! Decides which rows of one snapshot of a table are new, and what the checkpoint then says.
//!
//! The rows come in the order of their values: first the settled ones, and then the recent ones. The
//! checkpoint holds the last settled value, and a hash of each recent row, since those are read again.

use ahash::AHashMap;
use twox_hash::XxHash3_64;

use crate::checkpoint::recent_rows::{Candidate, RecentRows, Witness};
use crate::checkpoint::{Marks, SinceMark};

/// A checkpoint with twice as many still fits into MariaDB's default packet.
pub(super) const RECENT_ROWS_MAX: usize = 500_000;

#[derive(Clone, Copy)]
pub(super) struct InputRow<'a> {
    /// Of the since-column. Null is empty.
    pub(super) value: &'a str,
    pub(super) is_settled: bool,
    /// As a JSON object. `None` if the server cannot send one so large.
    pub(super) text: Option<&'a str>,
    /// The same with the columns that the last run read.
    pub(super) earlier_text: Option<&'a str>,
}

pub(super) struct Reading {
    /// With the settled rows that have been read so far.
    since: Option<SinceMark>,
    /// The last run's, but for the counts and the candidate.
    stored: RecentRows,
    /// How often the table has each of the last run's recent rows that has not come again yet.
    exported: AHashMap<u64, usize>,
    exported_rows: usize,
    recent: Vec<u64>,
    recent_max: usize,
    /// New rows for whose hashes there is no room. A later run exports them.
    pub(super) waiting_rows: u64,
    /// The same without a value. They are never settled, so no later run has more room for them.
    pub(super) left_out_nulls: u64,
    pub(super) has_seen_a_value: bool,
}

impl Reading {
    /// `settled_rows` is how many rows the snapshot has up to the mark.
    pub(super) fn after(marks: &Marks, settled_rows: u64, candidate: Option<Candidate>) -> Self {
        let mut since = marks.since.clone();
        // Earlier releases kept the hashes of the rows with the mark's own value in the mark.
        let tied = since.as_mut().and_then(|mark| mark.rows.as_mut()).map(std::mem::take);
        let mut stored = marks.recent.clone().unwrap_or_default();
        let hashes = [stored.hashes(), tied.unwrap_or_default()].concat();
        let mut exported = AHashMap::new();
        hashes.iter().for_each(|hash| *exported.entry(*hash).or_default() += 1);
        if marks.recent.is_some() {
            stored.missed_rows += settled_rows.saturating_sub(stored.settled_rows);
        }
        Self {
            since,
            stored: RecentRows { settled_rows, candidate, ..stored },
            exported,
            exported_rows: hashes.len(),
            recent: Vec::new(),
            recent_max: RECENT_ROWS_MAX,
            waiting_rows: 0,
            left_out_nulls: 0,
            has_seen_a_value: false,
        }
    }

    pub(super) fn since(&self) -> Option<&SinceMark> {
        self.since.as_ref()
    }

    /// Rows that have appeared below the mark, over all runs.
    pub(super) fn missed_rows(&self) -> u64 {
        self.stored.missed_rows
    }

    pub(super) fn had_future_mark(&self) -> bool {
        self.stored.had_future_mark
    }

    pub(super) fn note_future_mark(&mut self) {
        self.stored.had_future_mark = true;
    }

    pub(super) fn set_witness(&mut self, witness: Option<Witness>) {
        self.stored.witness = witness;
    }

    /// Counts a missed row if `now`, which has the witness's value, is another.
    pub(super) fn check_witness(&mut self, now: &Witness) {
        let is_another = |stored: &mut Witness| {
            stored.columns_hash == now.columns_hash && stored.row_hash != now.row_hash
        };
        if self.stored.witness.take_if(is_another).is_some() {
            self.stored.missed_rows = self.stored.missed_rows.max(1);
        }
    }

    /// Later runs answer only for what is missed from now on.
    pub(super) fn accept_losses(&mut self) {
        self.stored.missed_rows = 0;
        self.stored.had_future_mark = false;
    }

    /// Those of the stored hashes, if there are any. Earlier releases hashed all, and named none.
    pub(super) fn earlier_columns(&self) -> Option<&[String]> {
        (self.exported_rows > 0).then_some(&self.stored.columns)
    }

    /// Whether a commit may come before `next`. Rows with one value come in any order, and recent
    /// rows are committed together, so that the hashes are always those of one snapshot.
    pub(super) fn can_commit_before(&self, next: &InputRow<'_>) -> bool {
        next.is_settled && self.since.as_ref().is_none_or(|mark| mark.value != next.value)
    }

    /// Returns whether the row is to be exported.
    pub(super) fn take(&mut self, row: &InputRow<'_>) -> bool {
        let hash = |text: Option<&str>| XxHash3_64::oneshot(text.unwrap_or(row.value).as_bytes());
        let is_new = self.exported_rows == 0 || !self.strike_off(hash(row.earlier_text));
        self.has_seen_a_value |= !row.value.is_empty();
        if row.is_settled {
            self.stored.settled_rows += 1;
            let mark = self.since.get_or_insert(SinceMark { value: String::new(), rows: None });
            row.value.clone_into(&mut mark.value);
            mark.rows = None;
            return is_new;
        }
        // The rows that the table has already must all be remembered, wherever they come.
        let has_room = self.recent.len() < self.recent_max
            && self.recent.len() + self.exported_rows < 2 * self.recent_max;
        if is_new && !has_room {
            match row.value {
                "" => self.left_out_nulls += 1,
                _ => self.waiting_rows += 1,
            }
            return false;
        }
        self.recent.push(hash(row.text));
        is_new
    }

    fn strike_off(&mut self, hash: u64) -> bool {
        let Some(count) = self.exported.get_mut(&hash).filter(|count| **count > 0) else {
            return false;
        };
        *count -= 1;
        self.exported_rows -= 1;
        true
    }

    /// For a commit among the settled rows.
    pub(super) fn marks_so_far(&self) -> Marks {
        let left =
            self.exported.iter().flat_map(|(hash, count)| std::iter::repeat_n(*hash, *count));
        self.marks(RecentRows { hashes: RecentRows::encode(left), ..self.stored.clone() })
    }

    /// For the commit after the last row. A version that is gone is forgotten, so it is exported
    /// again if its row changes back.
    pub(super) fn final_marks(&mut self, columns: Vec<String>) -> Marks {
        self.recent.sort_unstable();
        let hashes = RecentRows::encode(self.recent.iter().copied());
        self.marks(RecentRows { hashes, columns, ..self.stored.clone() })
    }

    fn marks(&self, recent: RecentRows) -> Marks {
        Marks { since: self.since.clone(), recent: Some(recent), ..Marks::default() }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// Each id's value and contents.
    type Table = BTreeMap<u32, (u32, u32)>;

    #[derive(Default)]
    struct Copy {
        marks: Marks,
        /// Each row that was exported, as its id, its value and its contents.
        rows: Vec<(u32, u32, u32)>,
    }

    impl Copy {
        /// It crashes after `rows_max` rows. Returns how many rows are left waiting.
        fn run(&mut self, table: &Table, settled: u32, recent_max: usize, rows_max: usize) -> u64 {
            let is_beyond = |value: u32| {
                self.marks.since.as_ref().is_none_or(|mark| {
                    let marked = mark.value.parse().unwrap();
                    value > marked || (value == marked && mark.rows.is_some())
                })
            };
            let all = table.iter().map(|(id, (value, contents))| (*id, *value, *contents));
            let (mut rows, below): (Vec<_>, Vec<_>) = all.partition(|row| is_beyond(row.1));
            rows.sort_by_key(|row| row.1);
            let mut reading = Reading::after(&self.marks, below.len() as u64, None);
            reading.recent_max = recent_max;
            let mut pending = Vec::new();
            for (number, row) in rows.into_iter().enumerate() {
                let value = row.1.to_string();
                let text = format!("{row:?}");
                let text = Some(text.as_str());
                let input = InputRow {
                    value: &value,
                    is_settled: row.1 <= settled,
                    text,
                    earlier_text: text,
                };
                if reading.can_commit_before(&input) {
                    self.marks = reading.marks_so_far();
                    self.rows.append(&mut pending);
                }
                if number == rows_max {
                    return 0;
                }
                pending.extend(reading.take(&input).then_some(row));
            }
            self.marks = reading.final_marks(Vec::new());
            self.rows.append(&mut pending);
            reading.waiting_rows
        }

        fn latest(&self) -> Table {
            self.rows.iter().map(|(id, value, contents)| (*id, (*value, *contents))).collect()
        }

        fn missed_rows(&self) -> u64 {
            self.marks.recent.as_ref().unwrap().missed_rows
        }
    }

    #[test]
    fn late_and_tied_changes_arrive_once_through_crashes() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut table = Table::new();
            let mut copy = Copy::default();
            let mut settled = 0;
            for _ in 0..30 {
                for _ in 0..random.u32(..8) {
                    let row = table.entry(random.u32(..20)).or_default();
                    // So few values and contents make rows tie, and change back.
                    *row = (row.0.max(settled + random.u32(1..4)), random.u32(..2));
                }
                settled += random.u32(..2);
                if random.bool() {
                    copy.run(&table, settled, 100, random.usize(..10));
                } else {
                    assert_eq!(copy.run(&table, settled, 100, usize::MAX), 0);
                    assert_eq!(copy.latest(), table, "seed {seed}");
                    assert_eq!(copy.missed_rows(), 0, "seed {seed}");
                }
            }
            copy.rows.sort_by_key(|row| row.0);
            assert!(copy.rows.windows(2).all(|pair| pair[0] != pair[1]), "seed {seed}");
        }
    }

    #[test]
    fn rows_that_cannot_be_remembered_wait_until_they_are_settled() {
        let table = Table::from_iter((0..10).map(|id| (id, (1, 0))));
        let mut copy = Copy::default();
        for _ in 0..2 {
            assert_eq!(copy.run(&table, 0, 4, usize::MAX), 6);
            assert_eq!(copy.rows.len(), 4);
        }
        assert_eq!(copy.run(&table, 1, 4, usize::MAX), 0);
        assert_eq!(copy.rows.len(), 10);
        assert_eq!(copy.latest(), table);
    }

    #[test]
    fn a_row_below_the_mark_stays_counted_as_missed() {
        let mut table = Table::from([(1, (5, 0))]);
        let mut copy = Copy::default();
        copy.run(&table, 5, 4, usize::MAX);
        table.insert(2, (4, 0));
        copy.run(&table, 5, 4, usize::MAX);
        table.remove(&1);
        copy.run(&table, 5, 4, usize::MAX);
        assert_eq!(copy.missed_rows(), 1);
    }

    #[test]
    fn a_loss_that_was_accepted_is_not_counted_again() {
        let mut copy = Copy::default();
        copy.run(&Table::from([(1, (5, 0))]), 5, 4, usize::MAX);
        let mut reading = Reading::after(&copy.marks, 2, None);
        reading.accept_losses();
        let marks = reading.final_marks(Vec::new());
        assert_eq!(Reading::after(&marks, 2, None).missed_rows(), 0);
        assert_eq!(Reading::after(&marks, 3, None).missed_rows(), 1);
    }

    #[test]
    fn rows_without_a_value_are_not_said_to_wait() {
        let mut reading = Reading::after(&Marks::default(), 0, None);
        reading.recent_max = 1;
        for text in [Some("a"), Some("b")] {
            reading.take(&InputRow { value: "", is_settled: false, text, earlier_text: text });
        }
        assert_eq!([reading.waiting_rows, reading.left_out_nulls], [0, 1]);
    }

    #[test]
    fn a_mark_of_an_earlier_release_doubles_no_row() {
        let table = Table::from([(1, (4, 0)), (2, (5, 0)), (3, (5, 0))]);
        let rows = Some(vec![XxHash3_64::oneshot(b"(2, 5, 0)")]);
        let mut copy = Copy::default();
        copy.marks.since = Some(SinceMark { value: "5".to_owned(), rows });
        for settled in [0, 0, 5, 5] {
            copy.run(&table, settled, 4, usize::MAX);
            assert_eq!(copy.rows, [(3, 5, 0)]);
            assert_eq!(copy.missed_rows(), 0);
        }
    }
}
