//! `--sweep`: a run for each value, and their figures side by side.

use anyhow::{Result, anyhow};
use linerate_config::{Scenario, Sweep};
use linerate_results::{LatencyKind, ResultFile, SweepPoint, Verdict};

use crate::series::{Series, is_unsound};

/// A missed goal is a finding, and the sweep goes on. Its result is the first run that did not
/// pass, or else the best.
pub(crate) fn sweep(
    series: &Series<'_>,
    sweep: &Sweep,
    variants: Vec<Scenario>,
) -> Result<Verdict> {
    let (Sweep { key, values }, mut runs) = (sweep, Vec::<ResultFile>::new());
    let name = |index: usize| format!("{key}-{}", index + 1);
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
    let point = |(run, value): (&ResultFile, &String)| SweepPoint {
        value: value.clone(),
        verdict: run.verdict,
        records_per_second: run.records_per_second(),
        payload_bytes_per_second: run.last_flow().payload_bytes_per_second
            / run.subscriptions() as f64,
        p99_us: run.p99_us(),
        latency_kind: run.last_flow().latency_us.kind,
        bottleneck: run.bottleneck().to_owned(),
    };
    let points = Vec::from_iter(runs.iter().zip(values).map(point));
    // Runs that all kept one set rate differ only in latency.
    let kept_one_rate = runs.iter().all(|run| {
        run.key("rate") == runs[0].key("rate")
            && run.last_flow().latency_us.kind == LatencyKind::OpenLoop
            && !run.has_warning("rate_missed")
    });
    let speed = |index: &usize| match &points[*index] {
        point if kept_one_rate => -(point.p99_us.unwrap_or(u64::MAX) as f64),
        point => point.payload_bytes_per_second,
    };
    let shown = (runs.iter().position(is_unsound))
        .or_else(|| runs.iter().position(|run| run.verdict != Verdict::Pass))
        .or_else(|| (0..runs.len()).max_by(|a, b| speed(a).total_cmp(&speed(b))))
        .expect("a sweep has values");

    let mut result = runs.swap_remove(shown);
    let which = match result.verdict {
        Verdict::Pass if kept_one_rate => "The lowest p99 was with",
        Verdict::Pass => "The highest throughput was with",
        Verdict::Fail | Verdict::Interrupted => "With",
    };
    result.conclusion = format!("{which} {key} {}: {}", values[shown], result.conclusion);
    if let Some(refusal) = &refusal {
        result.verdict =
            if result.verdict == Verdict::Pass { Verdict::Fail } else { result.verdict };
        result.conclusion =
            format!("The sweep is incomplete, since {refusal}. {}", result.conclusion);
    }
    let typed = format!("{key}={}", values.join(","));
    result.command += &format!(" --sweep {}", shlex::try_quote(&typed).unwrap_or_default());
    result.sweep =
        Some(linerate_results::Sweep { key: key.clone(), shown: values[shown].clone(), points });
    let verdict = series.conclude(&name(shown), &result)?;
    refusal.map_or(Ok(verdict), Err)
}
