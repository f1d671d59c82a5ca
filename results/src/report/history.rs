//! Many runs, as a trend for each scenario.

use linerate_metrics::units::{byte_rate, figure};

use super::axis::Axis;
use super::labelled::Labelled;
use super::line::{Line, Stroke};
use super::page::{Block, Page, Table, or_dash, typed};
use super::plot::{PALETTE, Plot};
use crate::analysis::compare::has_like_hardware;
use crate::analysis::diagnosis::bottleneck;
use crate::analysis::metric::{METRICS, Metric, median};
use crate::analysis::trials::all_trials;
use crate::analysis::workload::{KeyRule, first_release_rule, unlike_keys_by};
use crate::schema::{RunResult, Verdict};

/// Runs of one name and one workload, oldest first.
struct Trend<'a> {
    title: String,
    runs: Vec<&'a Labelled>,
}

/// [`of_history_by`], for the keys of the first release.
pub fn of_history(runs: &[Labelled], left_out: Vec<String>) -> String {
    of_history_by(first_release_rule, runs, left_out)
}

/// `left_out` says why other folders could not be read.
pub fn of_history_by(rule: KeyRule, runs: &[Labelled], left_out: Vec<String>) -> String {
    let trends = trends(rule, runs);
    let latest = |trend: &Trend<'_>| {
        let (label, run) = trend.runs.last()?;
        (run.verdict != Verdict::Pass).then(|| {
            format!("The latest run of {}, {label}, did not pass. {}", trend.title, run.conclusion)
        })
    };
    let moved = trends.iter().filter(|trend| {
        trend.runs.iter().any(|(_, run)| !has_like_hardware(run, &trend.runs[0].1))
    });
    let moved = moved.map(|trend| {
        format!("The runs of {} had different CPUs, cores, memory or brokers.", trend.title)
    });
    let page = Page {
        title: format!("A history of {} runs", runs.len()),
        conclusions: trends.iter().map(Trend::conclusion).collect(),
        byline:
            "Only runs that passed are drawn. `linerate compare` judges a change against its noise"
                .to_owned(),
        faults: trends.iter().filter_map(latest).collect(),
        warnings: left_out.into_iter().chain(moved).collect(),
        blocks: trends.iter().flat_map(Trend::blocks).flatten().collect(),
        ..Page::default()
    };
    page.html()
}

fn trends(rule: KeyRule, runs: &[Labelled]) -> Vec<Trend<'_>> {
    let (mut in_order, mut trends) = (Vec::from_iter(runs), Vec::<Trend<'_>>::new());
    in_order.sort_by_key(|(_, run)| &run.started_at);
    for labelled @ (_, run) in in_order {
        let is_alike = |first: &RunResult| {
            first.name == run.name
                && cluster_kind(first) == cluster_kind(run)
                && chosen_differences(rule, first, run).is_empty()
        };
        if let Some(trend) = trends.iter_mut().find(|trend| is_alike(&trend.runs[0].1)) {
            trend.runs.push(labelled);
            continue;
        }
        let same_name =
            trends.iter().map(|trend| &trend.runs[0].1).find(|first| first.name == run.name);
        let title = same_name.map_or(run.name.clone(), |first| {
            let keys = chosen_differences(rule, first, run)
                .into_iter()
                .map(|key| format!("{key} {}", or_dash(run.key(&key).map(typed))));
            let cluster = (cluster_kind(first) != cluster_kind(run)).then(|| cluster_kind(run));
            format!("{} ({})", run.name, Vec::from_iter(keys.chain(cluster)).join(", "))
        });
        trends.push(Trend { title, runs: vec![labelled] });
    }
    trends
}

/// The keys in which the workloads differ, except those that a search or sweep varied in both runs.
fn chosen_differences(rule: KeyRule, one: &RunResult, other: &RunResult) -> Vec<String> {
    let was_found = |run: &RunResult, key: &str| {
        (run.search.is_some() && key == "rate")
            || run.sweep.as_ref().is_some_and(|sweep| sweep.key == key)
    };
    let mut keys = unlike_keys_by(rule, one, other);
    keys.retain(|key| !(was_found(one, key) && was_found(other, key)));
    keys
}

fn cluster_kind(run: &RunResult) -> String {
    match (&run.server, &run.durability) {
        (Some(_), _) => "its own server".to_owned(),
        (None, Some(promise)) => format!("replicas {}, {promise}", run.cluster.replicas),
        (None, None) => format!("replicas {}", run.cluster.replicas),
    }
}

impl Trend<'_> {
    /// For each run that passed, the median of its trials.
    fn points(&self, metric: &Metric) -> Vec<(f64, f64)> {
        let passed =
            self.runs.iter().enumerate().filter(|(_, (_, run))| run.verdict == Verdict::Pass);
        let value = |run: &RunResult| {
            median(all_trials(run).iter().filter_map(|trial| trial.get(metric.name).copied()))
        };
        passed.filter_map(|(number, (_, run))| Some((number as f64, value(run)?))).collect()
    }

    /// How the latest throughput and p99 compare with earlier runs.
    fn conclusion(&self) -> String {
        let change = |names: [&str; 2]| {
            names.into_iter().find_map(|name| {
                let metric = METRICS.iter().find(|metric| metric.name == name)?;
                let mut earlier = self.points(metric);
                let (_, latest) = earlier.pop()?;
                let usual = median(earlier.into_iter().map(|(_, value)| value))?;
                Some(format!(
                    "{name} {} {} ({:+.1}%)",
                    figure(latest),
                    metric.unit,
                    100.0 * (latest / usual - 1.0)
                ))
            })
        };
        let changes = Vec::from_iter(
            [["consume", "produce"], ["end-to-end p99", "ack p99"]].into_iter().filter_map(change),
        );
        if changes.is_empty() {
            format!("{}: no trend until two runs have passed.", self.title)
        } else {
            format!(
                "{}: the latest pass had {}, against the median of those before.",
                self.title,
                changes.join(" and ")
            )
        }
    }

    fn blocks(&self) -> impl Iterator<Item = Option<Block>> {
        let time = |run: &RunResult| {
            String::from_iter(run.started_at.chars().take("2026-01-13T06:10:59".len()))
                .replace('T', " ")
        };
        let chart = move |(title, unit, note): (&str, &'static str, &str)| {
            let metrics = METRICS.iter().filter(|metric| metric.unit == unit).zip(PALETTE);
            let lines = Vec::from_iter(metrics.map(|(metric, colour)| {
                Line::new(metric.name, colour, Stroke::Marked, self.points(metric).into_iter())
            }));
            let names =
                self.runs.iter().map(|(_, run)| time(run).chars().skip("2026-".len()).collect());
            Plot::new(
                Axis::names("each run's start, UTC", names.collect()),
                Axis::of_values(unit, &lines),
                lines,
            )
            .block(title, note)
            .filter(|_| self.runs.len() > 1)
        };
        let charts = [
            ("Throughput", "MB/s", "Of payload."),
            ("Latency", "ms", "At a set rate."),
            ("CPU", "s/GB", "For each gigabyte of payload."),
        ];
        let rows = self.runs.iter().rev().map(|(label, run)| {
            let (verdict, rate) =
                (run.verdict.as_str().to_owned(), byte_rate(run.wire_bytes_per_second()));
            [
                label.clone(),
                time(run),
                verdict,
                rate,
                or_dash(run.shown_p99()),
                bottleneck(run).to_owned(),
            ]
        });
        let table = Table::new(
            "Runs",
            "The latest first.",
            &["folder", "started", "verdict", "on the wire", "p99", "bottleneck"],
            rows,
        );
        [Some(Block::Heading(self.title.clone()))]
            .into_iter()
            .chain(charts.map(chart))
            .chain([table.block()])
    }
}
