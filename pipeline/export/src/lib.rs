//! Lands log records in a Hive-partitioned Parquet table or in a database, exactly once.
//!
//! | module | its job |
//! |---|---|
//! | `source` | reads files ([`FileExport`]), a topic ([`TopicExport`]) or a database ([`DatabaseExport`]), and tracks its position |
//! | `pipeline` | turns records into buffered rows or rejections, and commits them ([`Export`]) |
//! | `destination` | stores rows, rejections and the checkpoint in one atomic commit |
//! | `database` | connects to PostgreSQL and MySQL |
//! | `checkpoint` | what a commit records, including the source's position |
//! | `format` | validates one record and finds its fields ([`Reader`]) |
//! | `definition` | the table's source, format, partition keys and columns |
//!
//! Each imports only those below it, and the small shared modules beside this file.
//! `docs/tables.md` describes the table.

mod backend;
mod cell;
mod checkpoint;
mod counters;
mod database;
mod definition;
mod destination;
mod error;
mod format;
mod limits;
mod pipeline;
mod rejection;
mod resources;
mod source;
mod target;
mod time;

pub use backend::{Backend, is_url, without_credentials};
pub use counters::{Counters, Oddities};
pub use definition::{ATTRIBUTE_RULE, Definition, Fields, Format, LineLayout, Source};
pub use destination::{
    CHECKPOINT_FILE, Codec, Dialect, REJECTED_FOLDER, completed_definition, ddl, definition_at,
    definition_of,
};
pub use error::ExportError;
pub use format::{Hint, Reader, TimeOptions};
pub use limits::{PARTITIONS_MAX, RECORD_BYTES_MAX};
pub use pipeline::{Export, Settings, Summary};
pub use resources::THREADS_MAX;
pub use source::{DatabaseExport, DatabaseInput, FileExport, Log, TopicExport};
pub use target::{Target, Worker};
pub use time::TimeUnit;
