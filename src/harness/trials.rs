//! Several runs that make one result. Each has a folder of its own inside the result's.

use std::path::PathBuf;
use std::{fs, thread};

use anyhow::Result;
use linerate_results::units::byte_rate;
use linerate_results::{LATENCY_LOG_FILE, ResultError, ResultFile, Verdict};

use super::{out_folder, search, summary, sweep};
use crate::scenario::{Scenario, Sweep};
use crate::{probe, tell};

type Once = fn(Scenario) -> Result<Verdict>;

pub(super) struct Series {
    folder: PathBuf,
    once: Once,
    is_quiet: bool,
}

impl Series {
    pub(super) fn run(&self, name: &str, scenario: Scenario) -> Result<ResultFile> {
        self.launch(name, scenario, |scenario, once| once(scenario))
    }

    /// With the trials or the search that it asks for.
    pub(super) fn conduct(&self, name: &str, scenario: Scenario) -> Result<ResultFile> {
        self.launch(name, scenario, conduct)
    }

    fn launch(
        &self,
        name: &str,
        scenario: Scenario,
        how: fn(Scenario, Once) -> Result<Verdict>,
    ) -> Result<ResultFile> {
        let (folder, once) = (self.folder.join(name), self.once);
        let scenario = Scenario { out: Some(folder.clone()), is_quiet: true, ..scenario };
        // A run narrows its thread's cores, and the next must find them all again.
        thread::spawn(move || how(scenario, once)).join().expect("a panic ends the process")?;
        let result = ResultFile::load(&folder)?;
        let rate = byte_rate(result.last_flow().wire_bytes_per_second);
        tell(name, &format_args!("{rate}. {}", result.conclusion));
        Ok(result)
    }

    /// Saves `result`, which has the figures of the run called `name`, as the result of all.
    pub(super) fn conclude(&self, name: &str, result: &ResultFile) -> Result<Verdict> {
        let path = self.folder.join(LATENCY_LOG_FILE);
        fs::copy(self.folder.join(name).join(LATENCY_LOG_FILE), &path)
            .map_err(|cause| ResultError::Write { path, cause })?;
        result.save(&self.folder)?;
        out_folder::forget_withdrawn(&self.folder);
        if !self.is_quiet {
            summary::print(result, Some(&self.folder));
        }
        Ok(result.verdict)
    }

    /// Neither says anything about speed, so either ends a search or a sweep.
    pub(super) fn is_unsound(result: &ResultFile) -> bool {
        result.verdict == Verdict::Interrupted || result.verify.faults() > 0
    }
}

/// Runs a scenario as often as it asks for.
pub fn conduct(mut scenario: Scenario, once: Once) -> Result<Verdict> {
    // Each place has ceilings of its own.
    let moves = |(swept, _): &(Sweep, _)| ["data-dir", "brokers"].contains(&swept.key.as_str());
    if scenario.ceilings.is_none() && !scenario.sweep.as_ref().is_some_and(moves) {
        let ceilings = probe::before(&scenario)?;
        scenario.change_all(|each| each.ceilings = ceilings.clone());
    }
    if scenario.repeat == 1 && !scenario.finds_max && scenario.sweep.is_none() {
        return once(scenario);
    }
    let series =
        Series { folder: out_folder::prepare(&scenario)?, once, is_quiet: scenario.is_quiet };
    match scenario.sweep.take() {
        Some((swept, variants)) => sweep::sweep(&series, &swept, variants),
        None if scenario.finds_max => search::find_max(&series, &scenario),
        None => repeat(&series, &scenario),
    }
}

/// It ends at the first trial that does not pass.
fn repeat(series: &Series, scenario: &Scenario) -> Result<Verdict> {
    let (name, mut runs) =
        (|index: usize| format!("trial-{}", index + 1), Vec::<ResultFile>::new());
    while runs.len() < scenario.repeat as usize
        && runs.last().is_none_or(|run| run.verdict == Verdict::Pass)
    {
        runs.push(series.run(&name(runs.len()), scenario.clone())?);
    }
    let (chosen, result) = ResultFile::of_trials(runs);
    series.conclude(&name(chosen), &result)
}
