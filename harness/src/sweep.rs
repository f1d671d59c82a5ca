//! `--sweep`: a run for each value, and their figures side by side.

use anyhow::{Result, anyhow};
use linerate_config::{Scenario, Sweep, Sweeps};
use linerate_results::{LatencyKind, Medians, ResultFile, SweepPoint, Verdict, sweep_folder};

use crate::series::{Series, is_unsound};

/// A missed goal is a finding, and the sweep goes on. Its result is the first run that did not
/// pass, or else the best.
pub(crate) fn sweep(
    series: &Series<'_>,
    sweeps: &Sweeps,
    variants: Vec<Scenario>,
) -> Result<Verdict> {
    let (Sweep { key, values }, mut runs) = (&sweeps.joined(), Vec::<ResultFile>::new());
    let name = |index: usize| sweep_folder(key, index);
    let mut refusal = None;
    for (variant, value) in variants.into_iter().zip(values) {
        match series.run(&name(runs.len()), variant) {
            Ok(run) => runs.push(run),
            Err(error) if runs.is_empty() => return Err(error),
            Err(error) => refusal = Some(anyhow!("{key} {value} could not run: {error}")),
        }
        if refusal.is_some() || runs.last().is_some_and(is_unsound) {
            break;
        }
    }
    let point = |(run, value): (&ResultFile, &String)| {
        let Medians { records_per_second, payload_bytes_per_second, p99_us, .. } = Medians::of(run);
        SweepPoint {
            value: value.clone(),
            verdict: run.verdict,
            records_per_second,
            payload_bytes_per_second,
            p99_us,
            latency_kind: run.last_flow().latency_us.kind,
            bottleneck: run.bottleneck().to_owned(),
        }
    };
    let points = Vec::from_iter(runs.iter().zip(values).map(point));
    let best = best_that_passed(&runs, &points);
    let shown = (runs.iter().position(is_unsound))
        .or_else(|| runs.iter().position(|run| run.verdict != Verdict::Pass))
        .or(best.map(|(index, _)| index))
        .expect("a sweep has values");

    let mut result = runs.swap_remove(shown);
    let (value, conclusion) = (&values[shown], &result.conclusion);
    result.conclusion = match best {
        Some((index, merit)) if index == shown => {
            format!("The {merit} was with {key} {value}: {conclusion}")
        }
        Some((index, merit)) => format!(
            "With {key} {value}: {conclusion} Of the values that passed, the {merit} was with {key} {}.",
            values[index]
        ),
        None => format!("With {key} {value}: {conclusion} No value passed."),
    };
    if let Some(refusal) = &refusal {
        result.verdict =
            if result.verdict == Verdict::Pass { Verdict::Fail } else { result.verdict };
        result.conclusion =
            format!("The sweep is incomplete, since {refusal}. {}", result.conclusion);
    }
    result.command += &sweeps.flags();
    result.sweep =
        Some(linerate_results::Sweep { key: key.clone(), shown: values[shown].clone(), points });
    let verdict = series.conclude(&name(shown), &result)?;
    refusal.map_or(Ok(verdict), Err)
}

/// Its index, and what makes it the best.
fn best_that_passed(runs: &[ResultFile], points: &[SweepPoint]) -> Option<(usize, &'static str)> {
    let passed =
        Vec::from_iter((0..runs.len()).filter(|index| runs[*index].verdict == Verdict::Pass));
    // Runs that all kept one set rate differ only in latency.
    let kept_one_rate = runs.iter().all(|run| {
        run.key("rate") == runs[0].key("rate")
            && run.last_flow().latency_us.kind == LatencyKind::OpenLoop
            && (run.verdict != Verdict::Pass || !run.has_warning("rate_missed"))
    });
    let speed = |index: &usize| match &points[*index] {
        point if kept_one_rate => -(point.p99_us.unwrap_or(u64::MAX) as f64),
        point => point.payload_bytes_per_second,
    };
    let best = passed.into_iter().max_by(|a, b| speed(a).total_cmp(&speed(b)))?;
    Some((best, if kept_one_rate { "lowest p99" } else { "highest throughput" }))
}
