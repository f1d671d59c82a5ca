//! `linerate report`.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use linerate_config::how_compared;
use linerate_harness::default_folder;
use linerate_harness::run_folders::{all_runs, label, runs_in};
use linerate_results::report::{self, SIDE_BY_SIDE_MAX};
use linerate_results::{ResultFile, load};

use super::page::write_page;
use crate::terminal::tell;

#[derive(Args)]
pub struct ReportArguments {
    /// One run, several to set side by side, or a folder of runs for their history
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<PathBuf>,
    /// NAME.html, or a folder for report.html [default: runs/TIME-report]
    #[arg(long, value_name = "FILE|DIR")]
    out: Option<PathBuf>,
}

pub fn report(ReportArguments { runs, out }: ReportArguments) -> Result<()> {
    let page = match &runs[..] {
        _ if runs.iter().any(|path| runs_in(path).is_some()) => history(&all_runs(&runs))?,
        [run] => report::of_result(&ResultFile::load(run)?),
        several => side_by_side(several)?,
    };
    let out = out.map_or_else(|| default_folder("report"), Ok)?;
    Ok(writeln!(io::stdout(), "{}", write_page(&out, &page)?.display())?)
}

fn side_by_side(paths: &[PathBuf]) -> Result<String> {
    ensure!(
        paths.len() <= SIDE_BY_SIDE_MAX,
        "up to {SIDE_BY_SIDE_MAX} runs fit side by side; for their history, give the folder that holds them"
    );
    let are_distinct =
        BTreeSet::from_iter(paths.iter().map(|path| label(path))).len() == paths.len();
    let labelled = |path: &PathBuf| {
        let mut result = ResultFile::load(path)?;
        // Among the settings, `auto` would hide a difference.
        let io = result.instrument.describe_io(&result);
        result.scenario.insert("io".to_owned(), io.into());
        Ok((if are_distinct { label(path) } else { path.display().to_string() }, result.run))
    };
    Ok(report::of_several_by(
        how_compared,
        &paths.iter().map(labelled).collect::<Result<Vec<_>>>()?,
    ))
}

/// One run that was killed must not cost the history of all.
fn history(paths: &[PathBuf]) -> Result<String> {
    let (mut runs, mut left_out) = (Vec::new(), Vec::new());
    for path in paths {
        match load(path) {
            Ok(run) => runs.push((label(path), run)),
            Err(error) => left_out.push(error),
        }
    }
    if runs.is_empty() {
        return Err(left_out.swap_remove(0).into());
    }
    left_out.iter().for_each(|error| tell("left out", error));
    Ok(report::of_history_by(
        how_compared,
        &runs,
        left_out.iter().map(ToString::to_string).collect(),
    ))
}
