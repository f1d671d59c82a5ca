//! What each of a report's charts shows.

use plotters::style::RGBColor;

use super::plot::{Axis, Line, Stroke, draw};
use crate::LINE_RATE;
use crate::model::{Flow, Point, RunResult, Step, Usage};
use crate::units::count;

// From Okabe and Ito's palette, which colour-blind readers can tell apart.
const PRODUCE: RGBColor = RGBColor(0, 114, 178);
const CONSUME: RGBColor = RGBColor(230, 159, 0);
const SERVER: RGBColor = RGBColor(0, 158, 115);
const REFERENCE: RGBColor = RGBColor(128, 128, 128);
/// A longer series is drawn in buckets.
const POINTS_MAX: usize = 500;
const NINES_MAX: u32 = 4;
const MIB: f64 = (1 << 20) as f64;

pub(super) struct Chart {
    pub(super) title: &'static str,
    pub(super) note: &'static str,
    pub(super) lines: Vec<Line>,
    pub(super) svg: String,
}

pub(super) fn all(result: &RunResult) -> Vec<Chart> {
    let charts = [
        knee(result),
        throughput(result),
        records(result),
        latency_by_percentile(result),
        latency_over_time(result),
        cpu(result),
        memory(result),
    ];
    charts.into_iter().flatten().collect()
}

fn line(
    label: impl Into<String>,
    colour: RGBColor,
    stroke: Stroke,
    points: impl Iterator<Item = (f64, f64)>,
) -> Line {
    Line { label: label.into(), colour, stroke, points: points.collect() }
}

fn sides(result: &RunResult) -> impl Iterator<Item = (&Flow, RGBColor, &'static str, String)> {
    let sides = [
        (&result.produce, PRODUCE, "produced", "acknowledgement"),
        (&result.consume, CONSUME, "consumed", "end to end"),
    ];
    sides.into_iter().filter(|(flow, ..)| !flow.series.is_empty()).map(
        |(flow, colour, verb, latency)| (flow, colour, verb, flow.latency_us.kind.qualify(latency)),
    )
}

/// Runs of points, each with the time at its middle.
fn buckets(flow: &Flow, interval_seconds: f64) -> impl Iterator<Item = (f64, &[Point])> {
    let buckets = flow.series.chunks(flow.series.len().div_ceil(POINTS_MAX).max(1));
    buckets.map(move |bucket| {
        (bucket[0].seconds + bucket.len() as f64 * interval_seconds / 2.0, bucket)
    })
}

fn run_seconds(result: &RunResult) -> f64 {
    let ends = sides(result).filter_map(|(flow, ..)| flow.series.last()).map(|point| point.seconds);
    ends.fold(0.0, f64::max) + result.interval_seconds
}

fn values(lines: &[Line]) -> impl Iterator<Item = f64> {
    lines.iter().flat_map(|line| &line.points).map(|(_, value)| *value)
}

fn plain(value: &f64) -> String {
    if value.fract() == 0.0 {
        count(*value as u64)
    } else {
        ((value * 1e4).round() / 1e4).to_string()
    }
}

fn linear_axis(title: &'static str, at_least: f64, lines: &[Line]) -> Axis {
    Axis {
        title,
        range: 0.0..values(lines).fold(at_least, f64::max) * 1.08,
        ticks_max: 8,
        label: plain,
    }
}

fn decades(microseconds: u64) -> f64 {
    (microseconds.max(1) as f64).log10()
}

/// For values from [`decades`].
fn latency_axis(lines: &[Line]) -> Axis {
    let low = values(lines).reduce(f64::min).unwrap_or(0.0).floor();
    let high = values(lines).fold(low + 1.0, f64::max).ceil();
    let label = |exponent: &f64| match exponent.round() as u32 {
        exponent @ ..3 => format!("{} µs", 10u64.pow(exponent)),
        exponent @ 3..6 => format!("{} ms", 10u64.pow(exponent - 3)),
        exponent => format!("{} s", count(10u64.saturating_pow(exponent - 6))),
    };
    Axis { title: "latency", range: low..high, ticks_max: (high - low) as usize + 1, label }
}

fn chart(
    title: &'static str,
    note: &'static str,
    axes: [&Axis; 2],
    shaded: &[std::ops::Range<f64>],
    mut lines: Vec<Line>,
) -> Option<Chart> {
    lines.retain(|line| !line.points.is_empty());
    (!lines.is_empty()).then(|| Chart {
        title,
        note,
        svg: draw(axes[0], axes[1], shaded, &lines),
        lines,
    })
}

fn knee(result: &RunResult) -> Option<Chart> {
    let search = result.search.as_ref()?;
    let mut steps = search.steps.clone();
    steps.sort_by(|a, b| a.target_records_per_second.total_cmp(&b.target_records_per_second));
    let point = |step: &Step| Some((step.target_records_per_second, decades(step.p99_us?)));
    let highest = steps.iter().filter(|step| step.holds && step.is_confirmation);
    let lines = vec![
        line("p99 of each step", PRODUCE, Stroke::Bold, steps.iter().filter_map(point)),
        line("the highest rate that holds", SERVER, Stroke::Bold, highest.filter_map(point)),
    ];
    let end = steps.iter().map(|step| step.target_records_per_second).fold(1.0, f64::max) * 1.05;
    let x = Axis { title: "records/s offered", range: 0.0..end, ticks_max: 7, label: plain };
    let beyond = search.highest_records_per_second.unwrap_or(0.0).min(end)..end;
    let note = "Each point is a run at a set rate. Rates above the highest that held are shaded.";
    chart("Latency against throughput", note, [&x, &latency_axis(&lines)], &[beyond], lines)
}

fn over_time(
    result: &RunResult,
    title: &'static str,
    note: &'static str,
    y: &Axis,
    lines: Vec<Line>,
) -> Option<Chart> {
    let end = run_seconds(result);
    let (last, ..) = sides(result).last()?;
    let shaded = [0.0..last.start_seconds.min(end), last.start_seconds + last.seconds..end];
    chart(
        title,
        note,
        [&Axis { title: "seconds", range: 0.0..end, ticks_max: 14, label: plain }, y],
        &shaded,
        lines,
    )
}

fn rates(result: &RunResult, amount: fn(&Point) -> f64) -> Vec<Line> {
    let step = result.interval_seconds;
    Vec::from_iter(sides(result).map(|(flow, colour, verb, _)| {
        let rate = |bucket: &[Point]| {
            bucket.iter().map(amount).sum::<f64>() / (bucket.len() as f64 * step)
        };
        // Where the two agree, the second would hide the first.
        let stroke = if colour == CONSUME && !result.produce.series.is_empty() {
            Stroke::Dashed
        } else {
            Stroke::Bold
        };
        line(
            verb,
            colour,
            stroke,
            buckets(flow, step).map(|(seconds, bucket)| (seconds, rate(bucket))),
        )
    }))
}

fn throughput(result: &RunResult) -> Option<Chart> {
    let mut lines = rates(result, |point| point.wire_bytes as f64 / 1e6);
    let level = [0.0, run_seconds(result)].map(|seconds| (seconds, LINE_RATE / 1e6));
    lines.push(line("10GbE line rate", REFERENCE, Stroke::Dashed, level.into_iter()));
    let note = "Bytes of record batches. Grey stretches lie outside the measured window.";
    over_time(result, "Throughput", note, &linear_axis("MB/s", 1.0, &lines), lines)
}

fn records(result: &RunResult) -> Option<Chart> {
    let lines = rates(result, |point| point.records as f64);
    over_time(
        result,
        "Records",
        "The same flow, at its own scale.",
        &linear_axis("records/s", 1.0, &lines),
        lines,
    )
}

fn latency_by_percentile(result: &RunResult) -> Option<Chart> {
    let lines = Vec::from_iter(sides(result).filter_map(|(flow, colour, _, label)| {
        let histogram = flow.latency_us.decode()?;
        let at =
            |nines: f64| (nines, decades(histogram.value_at_quantile(1.0 - 0.1f64.powf(nines))));
        Some(line(
            label,
            colour,
            Stroke::Bold,
            (0..=NINES_MAX * 50).map(|step| at(f64::from(step) / 50.0)),
        ))
    }));
    let label =
        |nines: &f64| ["min", "p90", "p99", "p99.9", "p99.99"][nines.round() as usize].to_owned();
    let x = Axis {
        title: "percentile",
        range: 0.0..f64::from(NINES_MAX),
        ticks_max: NINES_MAX as usize + 1,
        label,
    };
    chart(
        "Latency by percentile",
        "Every record of the measured window, linger included.",
        [&x, &latency_axis(&lines)],
        &[],
        lines,
    )
}

fn latency_over_time(result: &RunResult) -> Option<Chart> {
    let mut lines = Vec::new();
    for (flow, colour, _, label) in sides(result) {
        let mut add = |name: &str, stroke, value: fn(&Point) -> Option<u64>| {
            let worst = |(seconds, bucket): (f64, &[Point])| {
                Some((seconds, decades(bucket.iter().filter_map(value).max()?)))
            };
            lines.push(line(
                format!("{label} {name}"),
                colour,
                stroke,
                buckets(flow, result.interval_seconds).filter_map(worst),
            ));
        };
        add("p50", Stroke::Dashed, |point| point.p50_us);
        add("p99", Stroke::Bold, |point| point.p99_us);
        add("max", Stroke::Thin, |point| point.max_us);
    }
    over_time(
        result,
        "Latency over time",
        "A record is drawn at the time when it completed.",
        &latency_axis(&lines),
        lines,
    )
}

fn usage(result: &RunResult) -> Vec<&Usage> {
    let (series, end) = (&result.resources.series, run_seconds(result));
    series
        .iter()
        .step_by(series.len().div_ceil(POINTS_MAX).max(1))
        .filter(|usage| usage.seconds <= end)
        .collect()
}

fn cpu(result: &RunResult) -> Option<Chart> {
    let (resources, usage) = (&result.resources, usage(result));
    let busy = |label: &str, colour, cpu_seconds: fn(&Usage) -> f64| {
        // A sample soon after another shows the counter's ticks and not the load.
        let pairs = usage
            .windows(2)
            .filter(|pair| pair[1].seconds - pair[0].seconds > result.interval_seconds / 2.0);
        let points = pairs.map(|pair| {
            let share =
                (cpu_seconds(pair[1]) - cpu_seconds(pair[0])) / (pair[1].seconds - pair[0].seconds);
            (pair[0].seconds.midpoint(pair[1].seconds), share * 100.0)
        });
        line(label, colour, Stroke::Bold, points)
    };
    let lines = [
        resources.server.as_ref().map(|_| busy("server", SERVER, |usage| usage.server_cpu_seconds)),
        resources
            .generator
            .as_ref()
            .map(|_| busy("load generator", PRODUCE, |usage| usage.generator_cpu_seconds)),
        resources
            .consumer
            .as_ref()
            .map(|_| busy("consumers", CONSUME, |usage| usage.consumer_cpu_seconds)),
    ];
    let lines = Vec::from_iter(lines.into_iter().flatten());
    let note = "User and system time. The server's includes its io_uring workers.";
    over_time(result, "CPU", note, &linear_axis("% of one core", 100.0, &lines), lines)
}

fn memory(result: &RunResult) -> Option<Chart> {
    let usage = usage(result);
    let resident = |label: &str, colour, bytes: fn(&Usage) -> u64| {
        let known = usage.iter().filter(|usage| bytes(usage) > 0);
        line(
            label,
            colour,
            Stroke::Bold,
            known.map(|usage| (usage.seconds, bytes(usage) as f64 / MIB)),
        )
    };
    let lines = vec![
        resident("server", SERVER, |usage| usage.server_bytes),
        resident("load generator and consumers", PRODUCE, |usage| usage.harness_bytes),
    ];
    over_time(
        result,
        "Memory",
        "Resident memory, without the kernel's socket buffers.",
        &linear_axis("MiB", 1.0, &lines),
        lines,
    )
}
