//! A local folder of Hive-partitioned Parquet files as the destination.

mod checkpoint_file;
mod committed;
mod json_file;
mod locks;
mod stage;
mod table;
mod writer;

pub use checkpoint_file::completed_definition;
pub(super) use checkpoint_file::stored_checkpoint;
pub(super) use writer::Folder;
