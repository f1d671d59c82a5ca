//! A few runs next to each other.

use std::collections::BTreeSet;

use linerate_metrics::LatencyKind;
use linerate_metrics::units::{byte_rate, duration, figure, record_rate};

use super::axis::Axis;
use super::labelled::Labelled;
use super::line::{Line, Stroke};
use super::page::{Block, Headline, Page, Table, or_dash, typed};
use super::plot::{PALETTE, Plot};
use super::run_charts::{percentile_points, rate_points, run_seconds};
use crate::analysis::compare::has_like_hardware;
use crate::analysis::diagnosis::bottleneck;
use crate::analysis::metric::METRICS;
use crate::analysis::workload::{KeyRule, first_release_rule, unlike_keys_by};
use crate::schema::{RunResult, Verdict};

/// The most runs that fit side by side, since each needs a colour of its own.
pub const SIDE_BY_SIDE_MAX: usize = PALETTE.len();
/// Throughputs within this ratio are called alike, since single runs vary that much.
const ALIKE: f64 = 1.05;

/// [`of_several_by`], for the keys of the first release.
pub fn of_several(runs: &[Labelled]) -> String {
    of_several_by(first_release_rule, runs)
}

pub fn of_several_by(rule: KeyRule, runs: &[Labelled]) -> String {
    let notes = |is_wanted: fn(&RunResult) -> bool, of: fn(&RunResult) -> Vec<&str>| {
        let wanted = runs.iter().filter(move |(_, run)| is_wanted(run));
        wanted.flat_map(move |(label, run)| {
            of(run).into_iter().map(move |text| format!("{label}: {text}"))
        })
    };
    let warnings = notes(
        |_| true,
        |run| run.warnings.iter().map(|warning| warning.message.as_str()).collect(),
    );
    let headline = |(label, run): &Labelled| Headline {
        label: label.clone(),
        value: byte_rate(run.wire_bytes_per_second()),
        detail: format!(
            "{}, p99 {}",
            record_rate(run.records_per_second()),
            or_dash(run.shown_p99())
        ),
    };
    let page = Page {
        title: Vec::from_iter(runs.iter().map(|(label, _)| label.as_str())).join(" against "),
        conclusions: conclusions(runs),
        byline: "One run of each says nothing about noise; `linerate compare` judges that"
            .to_owned(),
        faults: notes(|run| run.verdict != Verdict::Pass, |run| vec![&run.conclusion]).collect(),
        warnings: differences(rule, runs).into_iter().chain(warnings).collect(),
        headlines: runs.iter().map(headline).collect(),
        blocks: [figures(runs), throughput(runs), latency(runs), settings(runs)]
            .into_iter()
            .flatten()
            .collect(),
        ..Page::default()
    };
    page.html()
}

/// Only runs that passed are ranked.
fn conclusions(runs: &[Labelled]) -> Vec<String> {
    let ranked = |value: fn(&RunResult) -> Option<f64>| {
        let passed = runs.iter().filter(|(_, run)| run.verdict == Verdict::Pass);
        let mut values =
            Vec::from_iter(passed.filter_map(|(label, run)| {
                Some((value(run).filter(|value| *value > 0.0)?, label))
            }));
        values.sort_by(|a, b| a.0.total_cmp(&b.0));
        values
    };
    let throughput = match &ranked(|run| Some(run.records_per_second()))[..] {
        [.., (next, second), (most, first)] if most / next < ALIKE => {
            format!("{first} and {second} carried about as many records a second.")
        }
        [.., (next, second), (most, first)] => format!(
            "{first} carried the most: {} times as many records a second as {second}.",
            figure(most / next)
        ),
        _ => "Fewer than two of the runs passed, so none is ranked.".to_owned(),
    };
    let is_paced = |run: &RunResult| run.last_flow().latency_us.kind == LatencyKind::OpenLoop;
    let is_open_loop = runs
        .iter()
        .all(|(_, run)| is_paced(run) && (run.verify.passes > 0) == (runs[0].1.verify.passes > 0));
    let kept_pace = runs.iter().filter(|(_, run)| {
        is_paced(run) && run.search.is_none() && !run.has_warning("rate_missed")
    });
    let kept_pace = Vec::from_iter(kept_pace.map(|(label, _)| label.as_str())).join(", ");
    let caveat = (!kept_pace.is_empty())
        .then(|| format!("These only kept a set rate, and may do more: {kept_pace}."));
    let latency = match &ranked(|run| Some(run.p99_us()? as f64))[..] {
        [(least, first), (next, second), ..] if is_open_loop => Some(format!(
            "{first} had the lowest p99, {}, against {} for {second}.",
            duration(*least as u64),
            duration(*next as u64)
        )),
        _ => None,
    };
    [throughput].into_iter().chain(caveat).chain(latency).collect()
}

fn differences(rule: KeyRule, runs: &[Labelled]) -> Vec<String> {
    let (first, others) = (&runs[0].1, || runs[1..].iter().map(|(_, run)| run));
    let keys = Vec::from_iter(BTreeSet::from_iter(
        others().flat_map(|run| unlike_keys_by(rule, first, run)),
    ));
    let differences = [
        (!keys.is_empty(), format!("The workloads differ in {}.", keys.join(", "))),
        (
            others().any(|run| run.durability != first.durability),
            "An acknowledgement promised more in one run than in another.".to_owned(),
        ),
        (
            others().any(|run| !has_like_hardware(first, run)),
            "The runs had different CPUs, cores, memory or brokers.".to_owned(),
        ),
    ];
    differences.into_iter().filter(|(is_so, _)| *is_so).map(|(_, text)| text).collect()
}

/// `None` if no run has a value.
fn row(
    runs: &[Labelled],
    name: &str,
    value: impl Fn(&RunResult) -> Option<String>,
) -> Option<Vec<String>> {
    let values = Vec::from_iter(runs.iter().map(|(_, run)| value(run)));
    values
        .iter()
        .any(Option::is_some)
        .then(|| [name.to_owned()].into_iter().chain(values.into_iter().map(or_dash)).collect())
}

fn table(
    runs: &[Labelled],
    title: &str,
    note: &str,
    rows: impl Iterator<Item = Option<Vec<String>>>,
) -> Option<Block> {
    let header =
        Vec::from_iter([""].into_iter().chain(runs.iter().map(|(label, _)| label.as_str())));
    Table::new(title, note, &header, rows.flatten()).block()
}

fn figures(runs: &[Labelled]) -> Option<Block> {
    let metrics = METRICS.iter().map(|metric| {
        row(runs, metric.name, |run| Some(format!("{} {}", figure(metric.of(run)?), metric.unit)))
    });
    let words = [
        row(runs, "verdict", |run| Some(run.verdict.as_str().to_owned())),
        row(runs, "bottleneck", |run| Some(bottleneck(run).to_owned())),
    ];
    table(
        runs,
        "Figures",
        "Bytes here are of payload. Latency is given for runs at a set rate.",
        words.into_iter().chain(metrics),
    )
}

fn settings(runs: &[Labelled]) -> Option<Block> {
    let keys = BTreeSet::from_iter(runs.iter().flat_map(|(_, run)| run.scenario.keys()));
    let unlike = keys
        .into_iter()
        .filter(|key| runs.iter().any(|(_, run)| run.key(key) != runs[0].1.key(key)));
    let facts = [
        row(runs, "started", |run| Some(run.started_at.clone())),
        row(runs, "durability", |run| run.durability.clone()),
        row(runs, "brokers, replicas", |run| {
            Some(format!("{}, {}", run.cluster.brokers, run.cluster.replicas))
        }),
        row(runs, "load host", |run| {
            Some(format!("{} cores of {}", run.hardware.cores, run.hardware.cpu))
        }),
    ];
    let keys = unlike.map(|key| row(runs, key, |run| run.key(key).map(typed)));
    table(
        runs,
        "Settings",
        "Of the scenarios' keys, those that differ.",
        facts.into_iter().chain(keys),
    )
}

fn lines(runs: &[Labelled], points: impl Fn(&RunResult) -> Vec<(f64, f64)>) -> Vec<Line> {
    runs.iter()
        .zip(PALETTE)
        .map(|((label, run), colour)| {
            Line::new(label, colour, Stroke::Bold, points(run).into_iter())
        })
        .collect()
}

fn throughput(runs: &[Labelled]) -> Option<Block> {
    let lines = lines(runs, |run| {
        rate_points(run, run.last_flow(), |point| {
            point.wire_bytes as f64 / 1e6 / run.subscriptions() as f64
        })
        .collect()
    });
    let time = Axis::seconds(runs.iter().map(|(_, run)| run_seconds(run)).fold(0.0, f64::max));
    Plot::new(time, Axis::of_values("MB/s", &lines), lines)
        .block("Throughput", "Bytes of record batches at the far end, warm-up included.")
}

fn latency(runs: &[Labelled]) -> Option<Block> {
    let lines = lines(runs, |run| {
        run.p99_us().into_iter().flat_map(|_| percentile_points(run.last_flow())).collect()
    });
    let note = "End to end, which for an export is until a record is queryable, or without consumers to the acknowledgement. \
                At --rate max it is that of a closed loop.";
    Plot::new(Axis::percentiles(), Axis::latency(&lines), lines)
        .block("Latency by percentile", note)
}
