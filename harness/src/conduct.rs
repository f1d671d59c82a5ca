//! Runs a scenario once, or as trials, a search or a sweep.

use anyhow::Result;
use linerate_config::{Role, Scenario, Sweep};
use linerate_results::{ResultFile, Verdict, trial_folder};

use crate::context::Context;
use crate::listener::Listener;
use crate::series::Series;
use crate::{consume, out_folder, probe, run, search, sweep};

/// Runs a scenario as often as it asks for, and saves the result.
pub fn conduct(scenario: Scenario, listener: &'static dyn Listener) -> Result<Verdict> {
    run_all(scenario, &Context { listener, ceilings: None, is_in_series: false })
}

fn run_all(scenario: Scenario, context: &Context) -> Result<Verdict> {
    let (mut context, swept) = (context.clone(), scenario.general.sweep.clone());
    // Each disk and each cluster has ceilings of its own, so those are probed for each value.
    let changes_hardware = |sweep: &Sweep| ["data-dir", "brokers"].contains(&sweep.key.as_str());
    if context.ceilings.is_none() && !swept.as_ref().is_some_and(changes_hardware) {
        context.ceilings = probe::before(&scenario, context.listener)?;
    }
    if !scenario.is_series() {
        return run_once(scenario, &context);
    }
    let series =
        Series { folder: out_folder::prepare(&scenario)?, runner: run_once, context: &context };
    match swept {
        // Each value may have trials or a search of its own.
        Some(swept) => {
            sweep::sweep(&Series { runner: run_all, ..series }, &swept, scenario.variants)
        }
        None if scenario.finds_max() => search::find_max(&series, &scenario),
        None => repeat(&series, &scenario),
    }
}

pub(crate) fn run_once(scenario: Scenario, context: &Context) -> Result<Verdict> {
    match scenario.role {
        Role::Run | Role::Produce => run::run(scenario, context),
        Role::Consume => consume::consume(scenario, context),
    }
}

/// It ends at the first trial that does not pass.
fn repeat(series: &Series<'_>, scenario: &Scenario) -> Result<Verdict> {
    let mut runs = Vec::<ResultFile>::new();
    while runs.len() < scenario.general.repeat as usize
        && runs.last().is_none_or(|run| run.verdict == Verdict::Pass)
    {
        runs.push(series.run(&trial_folder(runs.len()), scenario.clone())?);
    }
    let (chosen, result) = ResultFile::of_trials(runs);
    series.conclude(&trial_folder(chosen), &result)
}
