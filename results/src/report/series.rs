//! What a result shows if it stands for several runs: a search, a sweep or a fleet.

use linerate_metrics::units::{byte_rate, duration, record_rate};

use super::axis::{Axis, decades};
use super::line::{Line, Stroke};
use super::page::{Block, Table, or_dash};
use super::plot::{PALETTE, Plot};
use crate::schema::{Fleet, RunResult, Search, Step, Sweep, SweepPoint};

pub(super) fn all(run: &RunResult) -> impl Iterator<Item = Block> {
    let blocks = [run.search.as_ref().and_then(knee), run.fleet.as_ref().and_then(workers)];
    run.sweep.iter().flat_map(sweep).chain(blocks).flatten()
}

fn knee(search: &Search) -> Option<Block> {
    let mut steps = search.steps.clone();
    steps.sort_by(|a, b| a.target_records_per_second.total_cmp(&b.target_records_per_second));
    let point = |step: &Step| Some((step.target_records_per_second, decades(step.p99_us?)));
    let highest = steps.iter().filter(|step| step.holds && step.is_confirmation);
    let lines = vec![
        Line::new("p99 of each step", PALETTE[0], Stroke::Marked, steps.iter().filter_map(point)),
        Line::new(
            "the knee: the highest rate that holds",
            PALETTE[2],
            Stroke::Rings,
            highest.filter_map(point),
        ),
    ];
    let end = steps.last()?.target_records_per_second * 1.05;
    let beyond = search.highest_records_per_second.unwrap_or(0.0).min(end)..end;
    let note = "Each point is a run at a set rate. Rates above the highest that held are shaded.";
    Plot {
        shaded: vec![beyond],
        ..Plot::new(
            Axis::up_to(end, "records/s offered", "records/s"),
            Axis::latency(&lines),
            lines,
        )
    }
    .block("Latency against throughput", note)
}

fn sweep(Sweep { key, shown, points }: &Sweep) -> [Option<Block>; 4] {
    let x = || Axis::names(key, points.iter().map(|point| point.value.clone()).collect());
    let line = |label: &str, value: fn(&SweepPoint) -> Option<f64>| {
        let values = points
            .iter()
            .enumerate()
            .filter_map(|(number, point)| Some((number as f64, value(point)?)));
        vec![Line::new(label, PALETTE[0], Stroke::Marked, values)]
    };
    let rates = line("throughput", |point| Some(point.payload_bytes_per_second / 1e6));
    let label = points.first().map_or(String::new(), |first| first.latency_kind.qualify("p99"));
    let tails = line(&label, |point| point.p99_us.map(decades));
    let rows = points.iter().map(|point| {
        [
            point.value.clone(),
            point.verdict.as_str().to_owned(),
            byte_rate(point.payload_bytes_per_second),
            record_rate(point.records_per_second),
            or_dash(point.p99_us.map(|p99_us| point.latency_kind.qualify(&duration(p99_us)))),
            point.bottleneck.clone(),
        ]
    });
    [
        Plot::new(x(), Axis::of_values("MB/s", &rates), rates).block(
            &format!("Throughput against {key}"),
            "Payload at the far end, for each subscription.",
        ),
        Plot::new(x(), Axis::latency(&tails), tails).block(
            &format!("p99 against {key}"),
            "End to end, which for an export is until a record is queryable, or without consumers to the acknowledgement.",
        ),
        Table::new(
            "The sweep",
            "",
            &[key, "verdict", "throughput", "records", "p99", "bottleneck"],
            rows,
        )
        .block(),
        Some(Block::Heading(format!("The run with {key} {shown}"))),
    ]
}

fn workers(fleet: &Fleet) -> Option<Block> {
    let rows = fleet.workers.iter().enumerate().map(|(index, worker)| {
        [
            format!("{index} on {}", worker.host),
            worker.verdict.as_str().to_owned(),
            worker.partitions.to_string(),
            byte_rate(worker.wire_bytes_per_second),
            or_dash(worker.p99_us.map(duration)),
            worker.bottleneck.clone(),
        ]
    });
    let note =
        format!("Each times its own records on one clock. Between them, {}.", fleet.about_clocks());
    Table::new(
        "Workers",
        &note,
        &["worker", "verdict", "partitions", "throughput", "p99", "bottleneck"],
        rows,
    )
    .block()
}
