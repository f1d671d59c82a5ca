//! Drives an export from files, topics or a database until it ends or is interrupted.

use anyhow::Result;
use linerate_client::catch_interrupts;
use linerate_metrics::LiveEndpoint;

use super::input::Input;
use super::job::ExportJob;
use super::live_view::LiveView;
use super::outcome::{ExportView, Tell};
use super::{database, files, topic};
use crate::backend::HAS_DATABASES;

/// Returns whether every table has all of its input.
pub fn export(job: &ExportJob, display: &mut dyn ExportView, tell: Tell) -> Result<bool> {
    let input = job.input()?;
    let endpoint = LiveEndpoint::start(job.settings.metrics.as_deref())?;
    let view = &mut LiveView { display, live: endpoint.metrics() };
    let has_passed = match input {
        Input::Files { patterns, follows } => files::export(job, &patterns, follows, view, tell),
        Input::Database(input) if HAS_DATABASES => database::export(job, &input, view, tell),
        Input::Database(_) => unreachable!("its URL was refused as not built"),
        Input::Topics(input) => topic::export(job, &input, view, tell, endpoint.metrics()),
    }?;
    endpoint.await_last_scrape(&*catch_interrupts()?);
    Ok(has_passed)
}
