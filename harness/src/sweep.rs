//! `--sweep`: a run for each value.

use anyhow::{Result, anyhow};
use linerate_results::{Combined, RunResult, Verdict, conceal, sweep_folder, sweep_result};

use crate::scenario::{Scenario, Sweep, Sweeps};
use crate::series::Series;

/// A missed goal or rate is a finding, and the sweep goes on.
pub(crate) fn sweep(
    series: &Series<'_>,
    sweeps: &Sweeps,
    variants: Vec<Scenario>,
) -> Result<Verdict> {
    let Sweep { key, values } = &sweeps.joined();
    let variables = variants[0].variables.clone();
    let mut runs = Vec::<RunResult>::new();
    let mut refusal = None;
    for (variant, value) in variants.into_iter().zip(values) {
        match series.run(&sweep_folder(key, runs.len()), variant) {
            Ok(run) => runs.push(run),
            Err(error) if runs.is_empty() => return Err(error),
            Err(error) => refusal = Some(anyhow!("{key} {value} could not run: {error}")),
        }
        if refusal.is_some() || runs.last().is_some_and(|run| run.is_unsound()) {
            break;
        }
    }
    let Combined { mut result, shown } = sweep_result(key, values, runs);
    if let Some(refusal) = &refusal {
        result.verdict =
            if result.verdict == Verdict::Pass { Verdict::Fail } else { result.verdict };
        result.conclusion =
            format!("The sweep is incomplete, since {refusal}. {}", result.conclusion);
        conceal(&mut result, &variables.substitutions);
    }
    result.command += &sweeps.flags();
    let verdict = series.conclude(&sweep_folder(key, shown), &result)?;
    refusal.map_or(Ok(verdict), Err)
}
