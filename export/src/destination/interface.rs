//! What the pipeline needs from a destination.

use std::path::Path;

use linerate_wire::Envelope;

use super::pages::PageEncoder;
use super::rows::{Origin, Rows};
use crate::checkpoint::Checkpoint;
use crate::counters::Counters;
use crate::error::Result;
use crate::rejection::Rejection;

/// Stores rows, rejections and a checkpoint in atomic commits.
///
/// Exactly-once delivery rests on three promises:
///
/// - Opening it shuts out other exports, refuses a table of another definition, and completes or
///   discards an interrupted commit.
/// - Readers see nothing from `write` or `reject` before its checkpoint is durable.
/// - After a crash, it has either all of a commit or none of it.
///
/// No method is called for each row, so dynamic dispatch costs nothing that matters. After an error
/// the destination is dropped.
pub(crate) trait Destination: Send + Sync {
    /// What `--to` named, for messages.
    fn location(&self) -> &Path;

    /// The checkpoint of the last commit, or an empty one for a new table.
    fn checkpoint(&self) -> &Checkpoint;

    /// The checkpoint's commit, if there were signs on opening that its rows are missing.
    fn missing_commit(&self) -> Option<u64> {
        None
    }

    /// Adds an input file to those that `Origin::part` indexes.
    fn add_file_name(&mut self, name: &str);

    /// Encodes buffered records into the form in which `write` wants them.
    fn page_encoder(&self) -> Box<dyn PageEncoder>;

    /// Names a new partition from the text of its keys' values, in which null is empty. An error
    /// rejects the record.
    fn partition_name(&self, values: &[String]) -> std::result::Result<String, Rejection>;

    /// Adds rows to the next commit. Until then, `partition` always goes with the same `name`.
    fn write(&mut self, partition: usize, name: &str, rows: Rows) -> Result<()>;

    /// Adds a rejected record to the next commit.
    fn reject(&mut self, rejected: RejectedRecord<'_>) -> Result<()>;

    /// Whether it holds so much uncommitted work that a commit is due.
    fn is_full(&self) -> bool;

    /// Commits `next` with everything added since the last commit, which `counters` counts. If
    /// nothing was read, only the source's position moves.
    fn commit(&mut self, next: Checkpoint, counters: &Counters) -> Result<Stored>;
}

pub(crate) struct RejectedRecord<'a> {
    pub(crate) rejection: &'a Rejection,
    pub(crate) origin: Origin,
    /// `None` if the source is a topic.
    pub(crate) file_name: Option<&'a str>,
    /// `None` for a tombstone, or if the record could not be read, as in a damaged batch.
    pub(crate) record: Option<&'a [u8]>,
    pub(crate) envelope: &'a Envelope<'a>,
}

/// What one commit stored for its rows.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Stored {
    pub(crate) files: u64,
    pub(crate) bytes: u64,
}
