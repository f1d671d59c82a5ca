//! Exports files.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use linerate_config::ExportJob;
use linerate_export::{FileExport, Source};
use linerate_results::Verdict;

use super::outcome::{ExportOutcome, ExportView};
use crate::interrupts::catch_interrupts;
use crate::limits;
use crate::listener::Listener;

const PAUSE: Duration = Duration::from_millis(100);

pub(super) fn export(
    job: &ExportJob,
    paths: &[PathBuf],
    view: &mut dyn ExportView,
) -> Result<Verdict> {
    let reader = job.table.reader(Source::Files)?;
    let mut files = FileExport::open(&job.to, reader, job.table.settings(false), paths)?;
    let (is_interrupted, mut has_more) = (catch_interrupts()?, true);
    while has_more && !is_interrupted.load(Ordering::Relaxed) {
        has_more = files.step()?;
        view.show(files.export(), &|| Some(files.share_done()));
    }
    // The last step commits by itself.
    if has_more {
        files.commit()?;
    }
    let outcome = ExportOutcome::of(files.export(), job.max_rejected, has_more);
    view.conclude(files.export(), &outcome, files.notes());
    Ok(outcome.verdict)
}

/// Until it is interrupted.
pub(super) fn follow(
    job: &ExportJob,
    patterns: &[PathBuf],
    view: &mut dyn ExportView,
    listener: &dyn Listener,
) -> Result<Verdict> {
    limits::raise_open_files(limits::FOLLOWED_FILES);
    let mut files = FileExport::follow(
        &job.to,
        job.table.reader(Source::Files)?,
        job.table.settings(true),
        patterns,
    )?;
    let is_interrupted = catch_interrupts()?;
    while !is_interrupted.load(Ordering::Relaxed) {
        let has_more = files.step()?;
        files.take_warnings().iter().for_each(|warning| listener.tell("warning", warning));
        view.show(files.export(), &|| None);
        if !has_more {
            thread::sleep(PAUSE);
        }
    }
    files.commit()?;
    let outcome = ExportOutcome::of(files.export(), job.max_rejected, false);
    view.conclude(files.export(), &outcome, &[]);
    Ok(outcome.verdict)
}
