//! Lands log records in a Hive-partitioned Parquet table or in a database, exactly once.
//!
//! | module | its job |
//! |---|---|
//! | `command` | settles a job, drives it through outages, and judges its outcome ([`export`]) |
//! | `source` | reads files ([`FileExport`]), a topic ([`TopicExport`]) or a database ([`DatabaseExport`]), and tracks its position |
//! | `pipeline` | turns records into buffered rows or rejections, and commits them ([`Export`]) |
//! | `destination` | stores rows, rejections and the checkpoint in one atomic commit |
//! | `database` | connects to PostgreSQL and MySQL |
//! | `checkpoint` | what a commit records, including the source's position |
//! | `format` | validates one record and finds its fields ([`Reader`]) |
//! | `definition` | the table's source, format, partition keys and columns |
//!
//! Each imports only those below it, and the small shared modules beside this file.
//! `docs/pipeline/tables.md` describes the table.

mod backend;
mod cell;
mod checkpoint;
mod command;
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

pub use backend::Backend;
pub use command::{
    ExportFlags, ExportJob, ExportOutcome, ExportView, Table, TableKeys, TableSink, Tell, export,
};
pub use counters::{Counters, Oddities};
pub use definition::{ATTRIBUTE_RULE, Definition, Fields, Format, Source};
pub use destination::{Dialect, ddl, definition_of};
pub use format::Reader;
pub use pipeline::{Export, Summary};
pub use source::{Log, TopicExport};
pub use target::Target;
