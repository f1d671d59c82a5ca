//! A run's series as the points of a chart.

use linerate_metrics::{Flow, Point};

use crate::report::chart::{decades, nines};
use crate::schema::RunResult;

pub(crate) fn run_seconds(run: &RunResult) -> f64 {
    let ends = [&run.produce, &run.consume].map(|flow| flow.series.last());
    ends.into_iter().flatten().map(|point| point.seconds).fold(0.0, f64::max) + run.interval_seconds
}

/// A side begins and ends within an interval. Taken for a whole one, that would draw a false drop.
fn whole_intervals<'a>(run: &RunResult, flow: &'a Flow) -> &'a [Point] {
    const ROUNDING_SECONDS: f64 = 1e-6;
    let window_end = flow.start_seconds + flow.seconds + ROUNDING_SECONDS;
    let in_window =
        flow.series.partition_point(|point| point.seconds + run.interval_seconds <= window_end);
    let before_last = flow.series.iter().rposition(|point| point.records > 0).unwrap_or(0);
    let points = &flow.series[..in_window.max(before_last)];
    match points.split_first() {
        Some((first, later)) if first.seconds > 0.0 => later,
        _ => points,
    }
}

/// `amount` a second, at the middle of each interval.
pub(crate) fn rate_points(
    run: &RunResult,
    flow: &Flow,
    amount: impl Fn(&Point) -> f64,
) -> impl Iterator<Item = (f64, f64)> {
    let (points, step) = (whole_intervals(run, flow), run.interval_seconds);
    let mut rates = Vec::from_iter(
        points.iter().map(|point| (point.seconds + step / 2.0, amount(point) / step)),
    );
    // A side that lasted no whole interval has only the mean over its window.
    if rates.is_empty() && flow.records > 0 {
        let &Flow { records, payload_bytes, wire_bytes, .. } = flow;
        let total = amount(&Point { records, payload_bytes, wire_bytes, ..Point::default() });
        rates.push((flow.start_seconds + flow.seconds / 2.0, total / flow.seconds));
    }
    rates.into_iter()
}

pub(super) fn latency_points(
    run: &RunResult,
    flow: &Flow,
    value: fn(&Point) -> Option<u64>,
) -> impl Iterator<Item = (f64, f64)> {
    let middle = run.interval_seconds / 2.0;
    flow.series
        .iter()
        .filter_map(move |point| Some((point.seconds + middle, decades(value(point)?))))
}

pub(crate) fn percentile_points(flow: &Flow) -> impl Iterator<Item = (f64, f64)> {
    let latencies = flow.latency_us.decode();
    nines().filter_map(move |nines| {
        Some((nines, decades(latencies.as_ref()?.quantile(1.0 - 0.1f64.powf(nines))?)))
    })
}
