//! What the pipeline needs from a destination.

use std::io::BufRead;
use std::ops::RangeInclusive;

use linerate_wire::Envelope;

use super::pages::PageEncoder;
use super::rows::{Origin, Rows};
use crate::checkpoint::Checkpoint;
use crate::counters::Counters;
use crate::definition::Field;
use crate::error::Result;
use crate::format::W3cHeader;
use crate::rejection::Rejection;

/// Stores rows, rejections and a checkpoint in atomic commits.
///
/// Exactly-once delivery rests on three promises:
///
/// - Opening it refuses a table of another definition, makes sure that no other export can commit
///   from then on, and completes or discards an interrupted commit.
/// - Readers see nothing from `write` or `reject` before its checkpoint is durable.
/// - After a crash, it has either all of a commit or none of it.
///
/// No method is called for each row, so dynamic dispatch costs nothing that matters. After an error
/// the destination is dropped.
pub(crate) trait Destination: Send + Sync {
    /// The checkpoint of the last commit, or an empty one for a new table.
    fn checkpoint(&self) -> &Checkpoint;

    /// Fails with `MissingRows` if the table lacks rows that its checkpoint counts.
    fn check_has_rows(&mut self) -> Result<()>;

    /// Frees any lock that would keep this export from opening it again.
    fn unlock(&mut self) {}

    /// Adds an input file to those that `Origin::part` indexes.
    fn add_file_name(&mut self, name: &str);

    /// Whether a row has its whole record beside its fields.
    fn stores_records(&self) -> bool {
        true
    }

    /// How `write` wants its rows.
    fn row_form(&self) -> RowForm;

    /// Adds rows to the next commit, which follows at once if they are the last.
    fn write(&mut self, partitions: Vec<PartitionRows>, are_last: bool) -> Result<()>;

    /// Which of the rows written since the last call it has rejected instead.
    fn take_refusals(&mut self) -> Result<Refusals> {
        Ok(Refusals::default())
    }

    /// Adds a rejected record to the next commit.
    fn reject(&mut self, rejected: RejectedRecord<'_>) -> Result<()>;

    /// The same for one that it has stored before, as it was.
    fn keep_rejected(&mut self, reason: &str, line: &str) -> Result<()>;

    /// The rejected records that it holds, oldest first, in batches that each fit into a commit.
    fn rejected_batches(&mut self) -> Result<Vec<RejectedBatch>>;

    /// A batch's records, as lines of JSON. They count as removed once the next commit is made,
    /// whose checkpoint must name the batch in `Standing::retried`.
    fn take_rejected(&mut self, batch: &RejectedBatch) -> Result<Box<dyn BufRead>>;

    /// Deletes a batch after that commit, if the commit itself could not.
    fn delete_rejected(&mut self, _batch: &RejectedBatch) -> Result<()> {
        Ok(())
    }

    /// Whether it holds so much uncommitted work that a commit is due.
    fn is_full(&self) -> bool;

    /// Commits `next` with everything added since the last commit, which `counters` counts. If
    /// nothing was read, only the source's position moves.
    fn commit(&mut self, next: Checkpoint, counters: &Counters) -> Result<Stored>;
}

/// The number of a commit, or the ids of a database's rows.
pub(crate) type RejectedBatch = RangeInclusive<u64>;

pub(crate) fn batch_for_each(commits: Vec<u64>) -> Vec<RejectedBatch> {
    commits.into_iter().map(|commit| commit..=commit).collect()
}

/// How an export takes over a destination that has no lock.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Claim {
    /// Random, and the same for all claims of one export.
    pub(crate) writer: u64,
    /// After an outage. It fails if another export has claimed the table meanwhile.
    pub(crate) is_renewal: bool,
}

impl Claim {
    /// Its number fits a database's signed integer.
    pub(crate) fn first() -> Self {
        Self { writer: fastrand::u64(..1 << 63), is_renewal: false }
    }
}

/// Names a partition from its keys and the text of their values, in which null is empty. An error
/// rejects the record.
pub(crate) type PartitionNaming = fn(&[Field], &[String]) -> std::result::Result<String, Rejection>;

/// Each thread that buffers rows has its own.
pub(crate) struct RowForm {
    pub(crate) encoder: Box<dyn PageEncoder>,
    /// Without it there is one partition, and the partition keys are cells like the columns.
    pub(crate) partition_naming: Option<PartitionNaming>,
    /// Whether tombstones come in order among the rows, and not as rejected records.
    pub(crate) takes_tombstones: bool,
    /// Whether each row has its record, so that a mistyped value can be null without being lost.
    pub(crate) keeps_records: bool,
    /// The memory that rows may take before they are written.
    pub(crate) buffer_bytes: usize,
}

/// Until the next commit, `number` always goes with the same `name`.
pub(crate) struct PartitionRows {
    pub(crate) number: usize,
    pub(crate) name: String,
    pub(crate) rows: Rows,
}

#[derive(Debug, Default)]
pub(crate) struct Refusals {
    pub(crate) rows: u64,
    pub(crate) tombstones: u64,
    pub(crate) first: Option<(Origin, Rejection)>,
    /// Whether the table has no row now. It is known only if tombstones were among the rows.
    pub(crate) is_empty: Option<bool>,
}

#[derive(Clone, Copy)]
pub(crate) struct RejectedRecord<'a> {
    pub(crate) rejection: &'a Rejection,
    pub(crate) origin: Origin,
    /// `None` if the source is a topic.
    pub(crate) file_name: Option<&'a str>,
    /// `None` for a tombstone, or if the record could not be read, as in a damaged batch.
    pub(crate) record: Option<&'a [u8]>,
    pub(crate) envelope: &'a Envelope<'a>,
    pub(crate) progress: Progress<'a>,
}

/// How far a rejected record got, with what it takes to go on from there.
#[derive(Clone, Copy)]
pub(crate) enum Progress<'a> {
    /// The source could not give it whole.
    Partial,
    Read {
        heading: &'a W3cHeader,
        written_by: Option<i64>,
    },
    /// A database refused its row. These are its fields' exact texts.
    Converted(&'a [Option<String>]),
}

/// What one commit stored for its rows.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Stored {
    pub(crate) files: u64,
    pub(crate) bytes: u64,
}
