//! The `export` command whole: its keys and job file, its loops through outages, and its outcome.

mod database;
mod files;
mod input;
mod job;
mod live_view;
mod outage;
mod outcome;
mod run;
mod sink;
mod table;
mod topic;
mod topic_choice;
mod topic_tables;

pub use job::{ExportFlags, ExportJob};
pub use outcome::{ExportOutcome, ExportView, Tell};
pub use run::export;
pub use sink::TableSink;
pub use table::{Table, TableKeys};
