//! A local folder of Hive-partitioned Parquet files as the destination.

mod checkpoint_file;
mod committed;
mod json_file;
mod layout;
mod manifest;
mod rejected;
mod stage;
mod table;
mod writer;

pub use checkpoint_file::{completed_definition, definition_of};
pub use layout::{CHECKPOINT_FILE, REJECTED_FOLDER};
pub(super) use writer::Folder;
