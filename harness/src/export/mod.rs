//! Drives an export from files or from a topic until it ends or is interrupted.

mod files;
mod outcome;
mod topic;

use anyhow::Result;
use linerate_config::{ExportInput, ExportJob};
use linerate_results::Verdict;
pub use outcome::{ExportOutcome, ExportView};

use crate::listener::Listener;

pub fn export(
    job: &ExportJob,
    view: &mut dyn ExportView,
    listener: &dyn Listener,
) -> Result<Verdict> {
    match job.input()? {
        ExportInput::Files(paths) => files::export(job, &paths, view),
        ExportInput::Topic { scenario, follows } => {
            topic::export(job, &scenario, follows, view, listener)
        }
    }
}
