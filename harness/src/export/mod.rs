//! Drives an export from files, topics or a database until it ends or is interrupted.

mod database;
mod files;
mod live_view;
mod outage;
mod outcome;
mod topic;
mod topic_tables;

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
            ExportInput::Files(paths) => files::export(job, &paths, false, view, listener),
            ExportInput::Patterns(patterns) => files::export(job, &patterns, true, view, listener),
            ExportInput::Database(input) => database::export(job, &input, view, listener),
            ExportInput::Topics { topics, scenario, follows } => {
                topic::export(job, &topics, &scenario, follows, view, listener, live)
            }
        }
    })
}
