//! Runs a scenario once, or as trials, a search or a sweep.

use anyhow::Result;
use linerate_results::{Combined, RunResult, Verdict, combine_trials, trial_folder};

use crate::context::Context;
use crate::listener::Listener;
use crate::live::with_metrics;
use crate::scenario::{Role, Scenario, Sweeps};
use crate::series::Series;
use crate::{consume, out_folder, probe, run, search, streams, sweep};

/// Runs a scenario as often as it asks for, and saves the result.
pub fn conduct(scenario: Scenario, listener: &'static dyn Listener) -> Result<Verdict> {
    with_metrics(scenario.general.metrics.clone().as_deref(), |live| {
        run_all(scenario, &Context::new(listener, live))
    })
}

fn run_all(scenario: Scenario, context: &Context) -> Result<Verdict> {
    let mut context = context.clone();
    let swept = scenario.sweeps.clone();
    // Each disk and each cluster has ceilings of its own, so those are probed for each value.
    let changes_hardware =
        |sweeps: &Sweeps| sweeps.keys().any(|key| ["data-dir", "brokers"].contains(&key));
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
        _ if !scenario.streams.is_empty() => streams::run(scenario, context),
        Role::Run | Role::Produce => run::run(scenario, context),
        Role::Consume => consume::consume(scenario, context),
    }
}

/// It ends at the first trial that does not pass.
fn repeat(series: &Series<'_>, scenario: &Scenario) -> Result<Verdict> {
    let mut runs = Vec::<RunResult>::new();
    while runs.len() < scenario.general.repeat as usize
        && runs.last().is_none_or(|run| run.verdict == Verdict::Pass)
    {
        runs.push(series.run(&trial_folder(runs.len()), scenario.clone())?);
    }
    let Combined { result, shown } = combine_trials(runs);
    series.conclude(&trial_folder(shown), &result)
}
