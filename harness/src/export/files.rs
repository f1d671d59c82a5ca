//! Exports files.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use anyhow::Result;
use linerate_config::ExportJob;
use linerate_export::{FileExport, Source};
use linerate_results::Verdict;

use super::outcome::{ExportOutcome, ExportView};
use crate::interrupts::catch_interrupts;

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
