//! `--sweep`: a run for each value, and their figures side by side.

use anyhow::Result;
use linerate_results::{RunResult, SweepPoint, Verdict};

use super::trials::Series;
use crate::scenario::{Scenario, Sweep};

/// A missed goal is a finding, and the sweep goes on. Its result is the first run that did not
/// pass, or else the fastest.
pub(super) fn sweep(series: &Series, sweep: &Sweep, variants: Vec<Scenario>) -> Result<Verdict> {
    let (Sweep { key, values }, mut runs) = (sweep, Vec::<RunResult>::new());
    let name = |index: usize| format!("{key}-{}", index + 1);
    for variant in variants {
        runs.push(series.conduct(&name(runs.len()), variant)?);
        if runs.last().is_some_and(Series::is_unsound) {
            break;
        }
    }
    let point = |(run, value): (&RunResult, &String)| SweepPoint {
        value: value.clone(),
        verdict: run.verdict,
        records_per_second: run.records_per_second(),
        wire_bytes_per_second: run.wire_bytes_per_second(),
        p99_us: run.p99_us(),
        latency_kind: run.last_flow().latency_us.kind,
        bottleneck: run.bottleneck().to_owned(),
    };
    let points = Vec::from_iter(runs.iter().zip(values).map(point));
    let speed = |index: &usize| points[*index].wire_bytes_per_second;
    let shown = (runs.iter().position(Series::is_unsound))
        .or_else(|| runs.iter().position(|run| run.verdict != Verdict::Pass))
        .or_else(|| (0..runs.len()).max_by(|a, b| speed(a).total_cmp(&speed(b))))
        .expect("a sweep has values");

    let mut result = runs.swap_remove(shown);
    let which = if result.verdict == Verdict::Pass { "The fastest was" } else { "With" };
    result.conclusion = format!("{which} {key} {}: {}", values[shown], result.conclusion);
    let typed = format!("{key}={}", values.join(","));
    result.command += &format!(" --sweep {}", shlex::try_quote(&typed).unwrap_or_default());
    result.sweep =
        Some(linerate_results::Sweep { key: key.clone(), shown: values[shown].clone(), points });
    series.conclude(&name(shown), &result)
}
