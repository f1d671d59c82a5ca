//! What each commit records, so that the next export can resume. Every destination stores it.
//!
//! The serialized keys are a contract: keys may be added, but never changed.

mod line_hashes;
mod marks;
mod packed;
pub(crate) mod recent_rows;
mod shipped;
mod state;
mod stored_definition;

pub(crate) use marks::{Marks, PartitionMark, SinceMark};
pub(crate) use shipped::Claim;
pub(crate) use state::{Checkpoint, FORMAT, FORMAT_MAX};
