//! Lands log records in a Hive-partitioned Parquet table, exactly once.
//!
//! A source ([`FileExport`] or [`TopicExport`]) hands records to an [`Export`], which reads their
//! fields, buffers them by partition, stages Parquet files and commits those together with the
//! source's position. `docs/tables.md` describes the table.

mod buffer;
mod cell;
mod counters;
mod definition;
mod error;
mod export;
mod field;
mod files;
mod format;
mod hive;
mod path;
mod table;
mod time;
mod topic;

pub use counters::Counters;
pub use definition::{Definition, Source};
pub use error::ExportError;
pub use export::{Export, Settings, Summary};
pub use field::Fields;
pub use files::FileExport;
pub use format::{Format, Reader};
pub use hive::{Dialect, ddl};
pub use table::{CHECKPOINT_FILE, Codec, REJECTED_FOLDER, definition_of};
pub use topic::{Log, TopicExport};

pub const RECORD_BYTES_MAX: usize = 8 << 20;
/// That one run fills. More almost always means a key such as a request id.
pub const PARTITIONS_MAX: usize = 20_000;
