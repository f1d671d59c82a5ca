//! What a page shows of each broker.

use linerate_metrics::units::{byte_rate, count, duration, figure, percent};
use linerate_metrics::{BrokerFlow, BrokerPoint, Side, TcpFacts};

use super::points::over_time;
use crate::report::brokers::BrokerTable;
use crate::report::chart::{Axis, Cell, Line, PALETTE, Plot, Stroke, decades};
use crate::report::page::{Block, Table, or_dash};
use crate::schema::{BrokerFacts, RunResult};

const ROWS_MAX: usize = 200;
/// The heat map has a row for each of the worst brokers, and one for all the others.
const HEAT_ROWS_MAX: usize = 12;
/// Its palest cell is at least this many powers of ten below its strongest, so that small
/// differences between healthy brokers stay small.
const HEAT_DECADES_MIN: f64 = 1.5;

/// Nothing for a run's own server, whose shards are one process.
pub(super) fn all(run: &RunResult) -> Vec<Block> {
    if run.server.is_some() {
        return Vec::new();
    }
    let has_several = run.brokers.len() > 1;
    let blocks = [
        table(run),
        has_several.then(|| heat_map(run)).flatten(),
        has_several.then(|| latencies(run)).flatten(),
        connections(run),
        slowest_partitions(run).filter(|_| has_several),
    ];
    blocks.into_iter().flatten().collect()
}

fn table(run: &RunResult) -> Option<Block> {
    let BrokerTable { header, rows, others } = run.broker_table(ROWS_MAX);
    let mut note = "The three times are means, and add up to the mean latency. Our queue includes the linger. The network's part is an estimate.".to_owned();
    if others > 0 {
        note += &format!(" {others} faster brokers are left out.");
    }
    Table::new("Brokers", &note, &header, rows).block()
}

fn what_is_timed(side: Side) -> &'static str {
    match side {
        Side::Produce => "acknowledgement",
        Side::Consume => "fetch",
    }
}

/// The series of the `count` worst brokers, and of all the others as one, each with its label.
fn worst_series(run: &RunResult, count: usize) -> (Vec<(String, Vec<BrokerPoint>)>, f64) {
    let side = run.headline_side();
    let brokers = run.brokers_worst_first().into_iter();
    let mut flows = Vec::from_iter(brokers.filter_map(|one| Some((one.id, one.flow(side)?))));
    let step = flows.iter().map(|(_, flow)| flow.interval_seconds).fold(0.0, f64::max);
    let joined = |flows: &[(i32, &BrokerFlow)]| {
        BrokerPoint::in_steps(flows.iter().flat_map(|(_, flow)| flow.series.iter().copied()), step)
    };
    let others = flows.split_off(if flows.len() > count { count - 1 } else { flows.len() });
    flows.sort_by_key(|(id, _)| *id);
    let named = flows.iter().map(|one| (one.0.to_string(), joined(&[*one])));
    let others = (!others.is_empty()).then(|| ("others".to_owned(), joined(&others)));
    (named.chain(others).collect(), step)
}

fn heat_map(run: &RunResult) -> Option<Block> {
    let (mut rows, step) = worst_series(run, HEAT_ROWS_MAX);
    let lines = latency_lines(rows.clone(), step);
    let cell_values = Some((Axis::latency(&lines), lines));
    rows.reverse();
    let all_us = || rows.iter().flat_map(|(_, series)| series).filter_map(|point| point.max_us);
    let (fastest_us, slowest_us) = all_us().min().zip(all_us().max())?;
    let span = (decades(slowest_us) - decades(fastest_us)).max(HEAT_DECADES_MIN);
    let mut cells = Vec::new();
    for (row, (_, series)) in (0..).map(f64::from).zip(&rows) {
        cells.extend(series.iter().filter_map(|point| {
            let strength = (decades(point.max_us?) - decades(fastest_us)) / span;
            Some(Cell {
                x: point.seconds..point.seconds + step,
                y: row - 0.45..row + 0.45,
                // In steps, since each opacity is a shape of its own.
                opacity_percent: 10 + 5 * (18.0 * strength).round() as u8,
            })
        }));
    }
    let y = Axis::rows("broker", rows.into_iter().map(|(label, _)| label).collect());
    let note = format!(
        "The slowest {} of each moment, from {} in the palest blue to {} in the strongest. Nothing completed where it is blank.",
        what_is_timed(run.headline_side()),
        duration(fastest_us),
        duration(slowest_us)
    );
    Plot { cells, cell_values, ..over_time(run, y, Vec::new()) }.block("Brokers over time", &note)
}

fn latency_lines(rows: Vec<(String, Vec<BrokerPoint>)>, step: f64) -> Vec<Line> {
    let line = |((label, series), colour): ((String, Vec<BrokerPoint>), _)| {
        let at = |point: BrokerPoint| Some((point.seconds + step / 2.0, decades(point.max_us?)));
        let label = if label == "others" { label } else { format!("broker {label}") };
        Line::with_gaps(label, colour, Stroke::Bold, series.into_iter().filter_map(at), 1.5 * step)
    };
    rows.into_iter().zip(PALETTE.into_iter().cycle()).map(line).collect()
}

fn latencies(run: &RunResult) -> Option<Block> {
    let (rows, step) = worst_series(run, PALETTE.len());
    let lines = latency_lines(rows, step);
    let note = format!("The slowest {} of each moment.", what_is_timed(run.headline_side()));
    over_time(run, Axis::latency(&lines), lines).block("Latency by broker", &note)
}

fn connections(run: &RunResult) -> Option<Block> {
    let mut brokers = run.brokers_worst_first();
    brokers.truncate(ROWS_MAX);
    brokers.sort_by_key(|broker| broker.id);
    let row = |broker: &BrokerFacts| {
        let flows = || Side::BOTH.into_iter().filter_map(|side| broker.flow(side));
        let mut tcp = TcpFacts::default();
        flows().for_each(|flow| tcp.add(&flow.tcp));
        let if_used = |text: String| or_dash((tcp.segments_sent > 0).then_some(text));
        let place = broker.address.iter().chain(&broker.rack).cloned();
        [
            format!(
                "{} at {}",
                broker.id,
                or_dash(Some(Vec::from_iter(place).join(", ")).filter(|text| !text.is_empty()))
            ),
            or_dash(broker.heartbeat_us.as_ref().and_then(|latency| latency.p99).map(duration)),
            or_dash(tcp.round_trip_min_us.map(duration)),
            if_used(format!("{}%", figure(100.0 * tcp.lost_share()))),
            if_used(percent(tcp.receive_window_share())),
            if_used(percent(tcp.send_buffer_share())),
            format!("{:.1} s", flows().fold(0.0, |sum, flow| sum + flow.throttled_seconds)),
        ]
    };
    let header = [
        "broker",
        "empty request p99",
        "round trip",
        "lost",
        "its window",
        "our buffer",
        "throttled",
    ];
    let mut note =
        "The window and the buffer give the share of the sending time in which each was full."
            .to_owned();
    if let Some(interface) = &run.interface {
        note += &format!(
            " {} sent {} and received {} for all processes, and dropped {} packets.",
            interface.name,
            byte_rate(interface.sent_bytes_per_second),
            byte_rate(interface.received_bytes_per_second),
            count(interface.send_drops.saturating_add(interface.receive_drops))
        );
    }
    Table::new("Connections", &note, &header, brokers.into_iter().map(row)).block()
}

fn slowest_partitions(run: &RunResult) -> Option<Block> {
    let rows = run.slowest_partitions.iter().map(|one| {
        [
            format!("{}-{}", one.topic, one.partition),
            one.leader.to_string(),
            duration(one.request_us),
        ]
    });
    Table::new("Slowest partitions", "", &["partition", "leader", "mean request"], rows).block()
}
