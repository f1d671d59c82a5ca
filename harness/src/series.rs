//! Several runs that make one result. Each has a folder of its own inside the result's.

use std::path::PathBuf;
use std::{fs, thread};

use anyhow::Result;
use linerate_metrics::units::wire_rate;
use linerate_results::{LATENCY_LOG_FILE, ResultError, RunResult, Verdict};

use crate::context::Context;
use crate::out_folder;
use crate::scenario::Scenario;

/// Runs a scenario, and saves its result.
pub(crate) type Runner = fn(Scenario, &Context) -> Result<Verdict>;

pub(crate) struct Series<'a> {
    pub(crate) folder: PathBuf,
    pub(crate) runner: Runner,
    pub(crate) context: &'a Context,
}

impl Series<'_> {
    pub(crate) fn run(&self, name: &str, mut scenario: Scenario) -> Result<RunResult> {
        let folder = self.folder.join(name);
        let runner = self.runner;
        scenario.general.out = Some(folder.clone());
        let context = Context { is_in_series: true, ..self.context.clone() };
        // A run confines its thread to some cores, and the next must find them all again.
        thread::spawn(move || runner(scenario, &context))
            .join()
            .expect("a panic ends the process")?;
        let result = RunResult::load(&folder)?;
        let rate = wire_rate(result.last_flow().wire_bytes_per_second);
        self.context.listener.tell(name, &format_args!("{rate}. {}", result.conclusion));
        Ok(result)
    }

    /// Saves `result`, which has the figures of the run called `name`, as the result of all.
    pub(crate) fn conclude(&self, name: &str, result: &RunResult) -> Result<Verdict> {
        let path = self.folder.join(LATENCY_LOG_FILE);
        fs::copy(self.folder.join(name).join(LATENCY_LOG_FILE), &path)
            .map_err(|cause| ResultError::Write { path, cause })?;
        result.save(&self.folder)?;
        out_folder::forget_withdrawn(&self.folder);
        if !self.context.is_in_series {
            self.context.listener.conclude(result, Some(&self.folder));
        }
        Ok(result.verdict)
    }
}
