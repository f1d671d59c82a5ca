//! Where records come from. A source feeds an `Export`, and gives it its position at each commit.

mod database;
mod files;
mod horizon;
mod input_table;
mod open_work;
mod reading;
mod timed_export;
mod topic;

pub use database::DatabaseExport;
pub use files::FileExport;
pub use input_table::DatabaseInput;
pub use topic::{Log, TopicExport};
