//! What each commit records, so that the next export can resume. Every destination stores it.
//!
//! The serialized keys are a contract: keys may be added, but never changed.

mod file_mark;
mod marks;
mod state;

pub(crate) use file_mark::{FileMark, FileStamp};
pub(crate) use marks::{Marks, PartitionMark};
pub(crate) use state::{Checkpoint, FORMAT};
