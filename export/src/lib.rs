//! Lands log records in a Hive-partitioned Parquet table, exactly once.
//!
//! | module | its job |
//! |---|---|
//! | `source` | reads files ([`FileExport`]) or a topic ([`TopicExport`]), and tracks its position |
//! | `pipeline` | turns records into buffered rows or rejections, and commits them ([`Export`]) |
//! | `destination` | stores rows, rejections and the checkpoint in one atomic commit |
//! | `checkpoint` | what a commit records, including the source's position |
//! | `format` | validates one record and finds its fields ([`Reader`]) |
//! | `definition` | the table's source, format, partition keys and columns |
//!
//! Each imports only those below it, and the small shared modules beside this file.
//! `docs/tables.md` describes the table.

mod cell;
mod checkpoint;
mod counters;
mod definition;
mod destination;
mod error;
mod format;
mod limits;
mod pipeline;
mod rejection;
mod source;
mod time;

pub use counters::{Counters, Oddities};
pub use definition::{ATTRIBUTE_RULE, Definition, Fields, Format, LineLayout, Source};
pub use destination::{
    CHECKPOINT_FILE, Codec, Dialect, REJECTED_FOLDER, completed_definition, ddl, definition_of,
};
pub use error::ExportError;
pub use format::{Hint, Reader};
pub use limits::{PARTITIONS_MAX, RECORD_BYTES_MAX};
pub use pipeline::{Export, Settings, Summary};
pub use source::{FileExport, Log, TopicExport};
