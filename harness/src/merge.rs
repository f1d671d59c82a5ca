//! Makes and saves one result from those of a run's workers.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use linerate_results::{LATENCY_LOG_FILE, Merged, ResultError, RunResult, Verdict};

use crate::command_line::without_flags;
use crate::listener::Listener;
use crate::out_folder::{default_folder, forget_withdrawn, withdraw_result};
use crate::run_folders::all_runs;
use crate::scenario::{Slo, how_compared};

pub fn merge(runs: &[PathBuf], out: Option<PathBuf>, listener: &dyn Listener) -> Result<Verdict> {
    let mut runs = all_runs(runs);
    if let Some(out) = out.as_ref().and_then(|out| out.canonicalize().ok()) {
        ensure!(
            !RunResult::load(&out).is_ok_and(|earlier| earlier.worker.is_some()),
            "--out would overwrite a worker's result; choose another folder"
        );
        // An earlier merge may lie among the workers.
        runs.retain(|run| !run.canonicalize().is_ok_and(|run| run == out));
        ensure!(!runs.is_empty(), "--out names the only run; give the workers' folders");
        withdraw_result(&out)?;
    }
    let parse_goals = |text: &str| text.parse().map(|Slo(goals)| goals);
    let Merged { mut result, latency_log } =
        linerate_results::merge(how_compared, parse_goals, &runs)?;
    // `scripts/workers.sh` adds these.
    result.command = without_flags(&result.command, &["--worker", "--start-at"]);

    let folder = out.map_or_else(|| default_folder(&result.name), Ok)?;
    let path = folder.join(LATENCY_LOG_FILE);
    fs::create_dir_all(&folder)
        .and_then(|()| fs::write(&path, latency_log))
        .map_err(|cause| ResultError::Write { path, cause })?;
    result.save(&folder)?;
    forget_withdrawn(&folder);
    listener.conclude(&result, Some(&folder));
    Ok(result.verdict)
}
