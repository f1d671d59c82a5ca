//! A table in PostgreSQL or MySQL as the destination.
//!
//! A commit is one transaction, with the rows, the rejected records and the checkpoint.

mod checkpoints;
mod columns;
mod latest;
mod loader;
mod rejected;
mod setup;
#[cfg(test)]
mod tests;
mod values;
mod writer;

pub(super) use checkpoints::{CHECKPOINT_TABLE, stored_checkpoint};
pub(super) use rejected::REJECTED_TABLE;
pub(super) use writer::SqlTable;
