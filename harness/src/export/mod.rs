//! Drives an export from files or from a topic until it ends or is interrupted.

mod files;
mod live_view;
mod outcome;
mod topic;

use anyhow::Result;
use linerate_config::{ExportInput, ExportJob};
use linerate_results::Verdict;
use live_view::LiveView;
pub use outcome::{ExportOutcome, ExportView};

use crate::listener::Listener;
use crate::live::with_metrics;

pub fn export(
    job: &ExportJob,
    view: &mut dyn ExportView,
    listener: &dyn Listener,
) -> Result<Verdict> {
    let input = job.input()?;
    with_metrics(job.metrics.as_deref(), |live| {
        let view = &mut LiveView { display: view, live: live.clone() };
        match input {
            ExportInput::Files(paths) => files::export(job, &paths, view),
            ExportInput::Patterns(patterns) => files::follow(job, &patterns, view, listener),
            ExportInput::Topic { scenario, follows } => {
                topic::export(job, &scenario, follows, view, listener, live)
            }
        }
    })
}
