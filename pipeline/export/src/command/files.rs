//! Exports files.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use linerate_client::{catch_interrupts, raise_open_files};
use linerate_logfiles::FOLLOWED_FILES;

use super::job::ExportJob;
use super::outage::Outages;
use super::outcome::{ExportOutcome, ExportView, Tell};
use crate::definition::Source;
use crate::error::ExportError;
use crate::source::FileExport;

const PAUSE: Duration = Duration::from_millis(100);

/// `inputs` are files or patterns. If it `follows` them, it goes on until it is interrupted.
pub(super) fn export(
    job: &ExportJob,
    inputs: &[PathBuf],
    follows: bool,
    view: &mut dyn ExportView,
    tell: Tell,
) -> Result<bool> {
    let target = job.target()?;
    let reader = job.table.reader(Source::Files)?;
    let settings = job.table.settings(follows);
    if follows {
        raise_open_files(FOLLOWED_FILES);
    }
    let mut outages = Outages::new(job.timeout(), tell);
    let open = if follows { FileExport::follow } else { FileExport::open };
    let mut files = outages.retry(|| open(&target, reader.clone(), settings, inputs))?;
    let is_interrupted = catch_interrupts()?;
    let mut read = |files: &mut FileExport| -> Result<bool, ExportError> {
        while !is_interrupted.load(Ordering::Relaxed) {
            let has_more = files.step()?;
            files.take_warnings().iter().for_each(|warning| tell("warning", warning));
            view.show(&[files.export()], &|| (!follows).then(|| files.share_done()));
            match (has_more, follows) {
                (true, _) => {}
                (false, true) => thread::sleep(PAUSE),
                // The last step commits by itself.
                (false, false) => return Ok(true),
            }
        }
        files.commit().map(|()| follows)
    };
    let is_complete = loop {
        match read(&mut files) {
            Ok(is_complete) => break is_complete,
            Err(error) => {
                outages.recover(error, files.export().summary().commits, || files.reconnect())?
            }
        }
    };
    view.show(&[files.export()], &|| Some(1.0));
    let outcome = ExportOutcome::of(files.export(), job.settings.max_rejected, !is_complete);
    view.conclude(files.export(), &outcome, files.notes());
    Ok(outcome.has_passed())
}
