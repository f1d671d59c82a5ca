//! `linerate report`.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use linerate_harness::default_folder;
use linerate_harness::run_folders::{all_runs, label, path_from_page, runs_in};
use linerate_harness::scenario::how_compared;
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
    let Loaded { runs: loaded, left_out } = load(&all_runs(&runs), is_history)?;
    let page_path = prepare_page(&out.map_or_else(|| default_folder("report"), Ok)?)?;
    let page = match &loaded[..] {
        _ if is_history => report::of_history(how_compared, &named(loaded, &page_path), left_out),
        [(path, result)] => report::of_result(result, path_from_page(&page_path, path).as_deref()),
        _ => side_by_side(named(loaded, &page_path)),
    };
    write_whole(&page_path, &page)?;
    Ok(writeln!(io::stdout(), "{}", page_path.display())?)
}

struct Loaded {
    /// Each result with the path that it was read from.
    runs: Vec<(PathBuf, RunResult)>,
    /// Why the other runs could not be read.
    left_out: Vec<String>,
}

/// A history `may_leave_out` runs, so that one which was killed does not prevent the whole page.
fn load(paths: &[PathBuf], may_leave_out: bool) -> Result<Loaded> {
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
    for error in &left_out {
        tell("left out", error);
    }
    Ok(Loaded { runs: loaded, left_out: left_out.iter().map(ToString::to_string).collect() })
}

/// Labels each run with its folder's name, or with its path if two folders have the same name.
fn named(loaded: Vec<(PathBuf, RunResult)>, page_path: &Path) -> Vec<NamedResult> {
    let are_distinct =
        BTreeSet::from_iter(loaded.iter().map(|(path, _)| label(path))).len() == loaded.len();
    let name = |(path, result): (PathBuf, RunResult)| NamedResult {
        label: if are_distinct { label(&path) } else { path.display().to_string() },
        result,
        link: path_from_page(page_path, &path).map(|folder| format!("{folder}/{REPORT_FILE}")),
    };
    loaded.into_iter().map(name).collect()
}

fn side_by_side(mut runs: Vec<NamedResult>) -> String {
    for NamedResult { result, .. } in &mut runs {
        // Show the I/O that each run used, since the setting `auto` would hide a difference.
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
