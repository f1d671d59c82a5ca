//! Exports a database's table.

use std::sync::atomic::Ordering;

use anyhow::Result;
use linerate_client::catch_interrupts;

use super::job::ExportJob;
use super::outage::Outages;
use super::outcome::{ExportOutcome, ExportView, Tell};
use crate::definition::Source;
use crate::source::{DatabaseExport, DatabaseInput};

pub(super) fn export(
    job: &ExportJob,
    input: &DatabaseInput,
    view: &mut dyn ExportView,
    tell: Tell,
) -> Result<bool> {
    let target = job.target()?;
    let mut outages = Outages::new(job.timeout(), tell);
    let times = job.table.time_options()?;
    let mut table = outages.retry(|| {
        DatabaseExport::open(
            &target,
            input,
            job.table.definition(Source::Files),
            &times,
            job.table.settings(false),
        )
    })?;
    let is_interrupted = catch_interrupts()?;
    let is_complete = loop {
        let outcome = table.run(|export| {
            view.show(&[export], &|| None);
            !is_interrupted.load(Ordering::Relaxed)
        });
        match outcome {
            Ok(is_complete) => break is_complete,
            Err(error) => {
                outages.recover(error, table.export().summary().commits, || table.reconnect())?
            }
        }
    };
    view.show(&[table.export()], &|| Some(1.0));
    let outcome = ExportOutcome::of(table.export(), job.settings.max_rejected, !is_complete)
        .failing(table.gap().map(str::to_owned));
    view.conclude(table.export(), &outcome, table.notes());
    Ok(outcome.has_passed())
}
