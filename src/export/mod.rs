//! `linerate export`: a topic or files into a partitioned table.

mod options;
mod outcome;
mod sink;
mod topic;

use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use anyhow::{Result, anyhow, bail};
use linerate_export::{Dialect, FileExport, Source, ddl, definition_of};
use linerate_results::Verdict;
pub use options::ExportArguments;
use options::{Dialects, Input, Job};
use outcome::Watch;
pub use sink::TableSink;

use crate::harness::catch_interrupts;

pub fn export(arguments: ExportArguments) -> Result<Verdict> {
    let job = arguments.job()?;
    match (job.print_ddl, &job.input) {
        (Some(dialects), _) => print_ddl(&job, dialects).map(|()| Verdict::Pass),
        (None, Some(Input::Files(paths))) => from_files(&job, paths),
        (None, Some(Input::Topic { scenario, follows })) => topic::export(&job, scenario, *follows),
        (None, None) => bail!(
            "it has nothing to read; give --input FILE..., or --brokers HOST:PORT and --topic NAME"
        ),
    }
}

fn from_files(job: &Job, paths: &[PathBuf]) -> Result<Verdict> {
    let (reader, mut watch) = (job.table.reader(Source::Files)?, Watch::start());
    let mut files = FileExport::open(&job.to, reader, job.table.settings(false), paths)?;
    let (is_interrupted, mut is_left) = (catch_interrupts()?, true);
    while is_left && !is_interrupted.load(Ordering::Relaxed) {
        is_left = files.step()?;
        watch.show(files.export(), || Some(files.share_done()));
    }
    // The last step commits by itself.
    if is_left {
        files.commit()?;
    }
    Ok(watch.conclude(files.export(), job.max_rejected, is_left, files.notes()))
}

/// Without a source, it describes the table that is there.
fn print_ddl(job: &Job, dialects: Dialects) -> Result<()> {
    let wanted = job.source.clone().map(|source| job.table.definition(source));
    let definition = definition_of(&job.to, wanted)?.ok_or_else(|| {
        anyhow!("the source decides the origin's columns, and there is no table yet; add --input or --topic")
    })?;
    let dialects: &[Dialect] = match dialects {
        Dialects::Both => &[Dialect::Hive, Dialect::Spark],
        Dialects::Hive => &[Dialect::Hive],
        Dialects::Spark => &[Dialect::Spark],
    };
    let statements = dialects.iter().map(|dialect| ddl(&definition, &job.to, *dialect));
    let statements = statements.collect::<Result<Vec<_>, _>>()?;
    Ok(std::io::stdout().write_all(statements.join("\n").as_bytes())?)
}
