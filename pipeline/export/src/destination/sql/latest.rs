//! Reduces a run of records to what it changes in a table of each key's latest row.

use ahash::AHashSet;

use super::columns::Column;
use super::values::Row;

/// Indexes of columns.
#[derive(Debug, Clone, Copy)]
pub(super) struct Latest {
    pub(super) key: usize,
    /// The one by which a tombstone finds its row. It may be `key`. Files have none.
    pub(super) record_key: Option<usize>,
}

/// The deletions must be applied first.
#[derive(Default)]
pub(super) struct Changes<'a> {
    /// To be deleted by their record's key.
    pub(super) tombstones: Vec<Row<'a>>,
    /// To be deleted by `key`: each replaced a row, and then met a tombstone.
    pub(super) deleted: Vec<Row<'a>>,
    pub(super) upserts: Vec<Row<'a>>,
}

impl Latest {
    pub(super) fn changes<'a>(self, rows: &[Row<'a>], columns: &[Column]) -> Changes<'a> {
        let mut changes = Changes::default();
        let mut keys = AHashSet::new();
        let mut tombstones = AHashSet::new();
        for row in rows.iter().rev() {
            let record_key = self.record_key.and_then(|column| row.value(columns[column].content));
            match row.value(columns[self.key].content) {
                _ if row.is_tombstone => changes
                    .tombstones
                    .extend(record_key.filter(|key| tombstones.insert(*key)).map(|_| *row)),
                Some(key) if !keys.insert(key) => {}
                Some(_) if record_key.is_some_and(|key| tombstones.contains(&key)) => {
                    changes.deleted.extend((self.record_key != Some(self.key)).then_some(*row));
                }
                _ => changes.upserts.push(*row),
            }
        }
        changes.upserts.reverse();
        changes
    }
}
