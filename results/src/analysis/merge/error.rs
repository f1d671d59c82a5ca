//! Why workers' results cannot be merged.

use std::path::PathBuf;

use crate::error::ResultError;

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error(transparent)]
    Unreadable(#[from] ResultError),
    #[error("{} is not a worker's result; merge those of runs that were given --worker", .0.display())]
    NoWorker(PathBuf),
    #[error("{} differs from the first in {}; merge the workers of one run", .0.display(), .1.join(", "))]
    Unlike(PathBuf, Vec<String>),
    #[error("worker {0} is there twice; give each one's folder once")]
    Twice(String),
    #[error(
        "worker {0} is missing, and a part would understate the load; give every worker's folder"
    )]
    Missing(String),
    #[error("the latencies in {} are damaged or incomplete; copy that worker's folder again", .0.display())]
    Latencies(PathBuf),
    #[error("the workers' --slo: {0}")]
    Goals(&'static str),
}
