//! Where records come from. A source feeds an `Export`, and gives it its position at each commit.

mod files;
mod topic;

pub use files::FileExport;
pub use topic::{Log, TopicExport};
