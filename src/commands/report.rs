//! `linerate report`.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use linerate_config::how_compared;
use linerate_harness::default_folder;
use linerate_harness::run_folders::{all_runs, label, path_from_page, runs_in};
use linerate_results::report::{self, SIDE_BY_SIDE_MAX};
use linerate_results::{NamedResult, REPORT_FILE, ResultError, RunResult, write_whole};

use super::page::prepare_page;
use crate::terminal::tell;

#[derive(Args)]
pub struct ReportArguments {
    /// One run, several to set side by side, or a folder of runs for their history
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<PathBuf>,
    /// NAME.html, or a folder for report.html [default: runs/TIME-report]
    #[arg(long, value_name = "FILE|DIR")]
    out: Option<PathBuf>,
    /// In place of a page, write each of one run's series as a CSV file into this folder
    #[arg(long, value_name = "DIR", conflicts_with = "out")]
    csv: Option<PathBuf>,
}

pub fn report(ReportArguments { runs, out, csv }: ReportArguments) -> Result<()> {
    let is_history = runs.iter().any(|path| runs_in(path).is_some());
    if let Some(folder) = csv {
        ensure!(
            runs.len() == 1 && !is_history,
            "--csv writes the series of one run; name only that"
        );
        return write_csv(&RunResult::load(&runs[0])?, &folder);
    }
    ensure!(
        is_history || runs.len() <= SIDE_BY_SIDE_MAX,
        "up to {SIDE_BY_SIDE_MAX} runs fit side by side; for their history, give the folder that holds them"
    );
    let (loaded, left_out) = load(&all_runs(&runs), is_history)?;
    let page_path = prepare_page(&out.map_or_else(|| default_folder("report"), Ok)?)?;
    let page = match &loaded[..] {
        _ if is_history => report::of_history(how_compared, &named(loaded, &page_path), left_out),
        [(path, result)] => report::of_result(result, path_from_page(&page_path, path).as_deref()),
        _ => side_by_side(named(loaded, &page_path)),
    };
    write_whole(&page_path, &page)?;
    Ok(writeln!(io::stdout(), "{}", page_path.display())?)
}

type Loaded = Vec<(PathBuf, RunResult)>;

/// Also returns why runs were left out. One that was killed must not cost the history of all.
fn load(paths: &[PathBuf], may_leave_out: bool) -> Result<(Loaded, Vec<String>)> {
    let mut loaded = Vec::new();
    let mut left_out = Vec::new();
    for path in paths {
        match RunResult::load(path) {
            Ok(result) => loaded.push((path.clone(), result)),
            Err(error) if may_leave_out => left_out.push(error),
            Err(error) => return Err(error.into()),
        }
    }
    if loaded.is_empty() {
        return Err(left_out.swap_remove(0).into());
    }
    left_out.iter().for_each(|error| tell("left out", error));
    Ok((loaded, left_out.iter().map(ToString::to_string).collect()))
}

/// Runs whose folders have the same name go by their paths.
fn named(loaded: Loaded, page_path: &Path) -> Vec<NamedResult> {
    let are_distinct =
        BTreeSet::from_iter(loaded.iter().map(|(path, _)| label(path))).len() == loaded.len();
    let name = |(path, result): (PathBuf, RunResult)| {
        let mut named = NamedResult::new(
            if are_distinct { label(&path) } else { path.display().to_string() },
            result,
        );
        named.link =
            path_from_page(page_path, &path).map(|folder| format!("{folder}/{REPORT_FILE}"));
        named
    };
    loaded.into_iter().map(name).collect()
}

fn side_by_side(mut runs: Vec<NamedResult>) -> String {
    for NamedResult { result, .. } in &mut runs {
        // Among the settings, `auto` would hide a difference.
        let io = result.describe_io();
        result.scenario.insert("io".to_owned(), io.into());
    }
    report::of_several(how_compared, &runs)
}

fn write_csv(result: &RunResult, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)
        .map_err(|cause| ResultError::Write { path: folder.to_owned(), cause })?;
    for (name, contents) in report::series_as_csv(result) {
        let path = folder.join(name);
        write_whole(&path, &contents)?;
        writeln!(io::stdout(), "{}", path.display())?;
    }
    Ok(())
}
