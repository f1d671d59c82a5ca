//! What a result shows if it stands for several runs: a sweep, a search, trials or a fleet.

use linerate_metrics::units::{byte_rate, duration, figure, percent, record_rate};

use super::links::Links;
use super::search;
use crate::analysis::metric::{METRICS, Spread};
use crate::analysis::trials::spread;
use crate::report::chart::{Axis, Line, PALETTE, Plot, RED, Stroke, decades};
use crate::report::page::{Block, Table, or_dash};
use crate::schema::{
    Fleet, RunResult, StreamSummary, Sweep, SweepPoint, Verdict, stream_folder, sweep_folder,
    trial_folder,
};

pub(super) fn all(run: &RunResult, links: &Links) -> Vec<Block> {
    let inner = links.of_shown_run(run);
    let details = run.search_details.clone().unwrap_or_default();
    let mut blocks = Vec::from_iter(run.sweep.iter().flat_map(|swept| sweep(swept, links)));
    let diagnosis = run.diagnosis.as_ref();
    blocks.extend(
        run.search.iter().flat_map(|found| search::all(found, &details, diagnosis, &inner)),
    );
    blocks.extend((run.trials.len() > 1).then(|| trials(run, &inner)).into_iter().flatten());
    blocks.push(run.fleet.as_ref().and_then(workers));
    blocks.push(streams(
        &run.streams,
        &if run.trials.len() > 1 || run.sweep.is_some() { Links(None) } else { links.clone() },
    ));
    blocks.into_iter().flatten().collect()
}

fn streams(streams: &[StreamSummary], links: &Links) -> Option<Block> {
    let rows = streams.iter().map(|stream| {
        [
            stream.name.clone(),
            stream.verdict.as_str().to_owned(),
            stream.target_records_per_second.map_or("max".to_owned(), record_rate),
            record_rate(stream.records_per_second),
            byte_rate(stream.wire_bytes_per_second),
            or_dash(stream.ack_p99_us.map(duration)),
            or_dash(stream.p99_us.map(duration)),
        ]
    });
    let header =
        ["stream", "verdict", "target", "produced", "on the wire", "ack p99", "end-to-end p99"];
    Table::new("Streams", "The rest of this page is their total.", &header, rows)
        .with_links((0..streams.len()).map(|index| links.report_in(&stream_folder(index))))
        .block()
}

fn trials(run: &RunResult, links: &Links) -> [Option<Block>; 3] {
    let spreads = METRICS.iter().filter_map(|metric| {
        let Spread { lowest, median, highest } = spread(run, metric)?;
        let figures =
            [lowest, median, highest].map(|value| format!("{} {}", figure(value), metric.unit));
        let range = percent((highest - lowest) / median);
        Some(Vec::from_iter([metric.name.to_owned()].into_iter().chain(figures).chain([range])))
    });
    let shown = Vec::from_iter(METRICS.iter().filter(|metric| {
        (metric.is_more_better || metric.name.ends_with("p99")) && spread(run, metric).is_some()
    }));
    let header = Vec::from_iter([""].into_iter().chain(shown.iter().map(|metric| metric.name)));
    let rows = (1..).zip(&run.trials).map(|(number, trial): (usize, _)| {
        let cells = shown.iter().map(|metric| {
            or_dash(
                trial.get(metric.name).map(|value| format!("{} {}", figure(*value), metric.unit)),
            )
        });
        Vec::from_iter([format!("trial {number}")].into_iter().chain(cells))
    });
    let note =
        "Bytes are of payload. The range is the highest less the lowest, as a share of the median.";
    [
        Table::new(
            "The spread of the trials",
            note,
            &["", "lowest", "median", "highest", "range"],
            spreads,
        )
        .block(),
        Table::new("Each trial", "Bytes are of payload.", &header, rows)
            .with_links((0..run.trials.len()).map(|index| links.report_in(&trial_folder(index))))
            .block(),
        Some(Block::Heading("One of the trials".to_owned())),
    ]
}

fn sweep(Sweep { key, shown, points }: &Sweep, links: &Links) -> [Option<Block>; 4] {
    let x = || Axis::names(key, points.iter().map(|point| point.value.clone()).collect());
    type Read = fn(&SweepPoint) -> Option<f64>;
    let values = |value: Read, is_wanted: fn(&SweepPoint) -> bool| {
        let wanted = points.iter().enumerate().filter(move |(_, point)| is_wanted(point));
        wanted.filter_map(move |(number, point)| Some((number as f64, value(point)?)))
    };
    let marks = |value: Read| {
        let slow = values(value, |point| point.has_missed_rate && point.verdict == Verdict::Pass);
        let failed = values(value, |point| point.verdict != Verdict::Pass);
        [
            Line::new("a run that missed its rate", PALETTE[1], Stroke::Rings, slow),
            Line::new("a run that did not pass", RED, Stroke::Rings, failed),
        ]
    };
    let rate: Read = |point| Some(point.payload_bytes_per_second / 1e6);
    let mut rates = vec![Line::new("payload", PALETTE[0], Stroke::Marked, values(rate, |_| true))];
    rates.extend(marks(rate));
    let p99: Read = |point| point.p99_us.map(decades);
    let kind = points.first().map(|first| first.latency_kind).unwrap_or_default();
    let mut tails = vec![
        Line::new(
            kind.qualify("p99"),
            PALETTE[0],
            Stroke::Marked,
            values(p99, |point| !point.is_ack_latency),
        ),
        Line::new(
            kind.qualify("ack p99"),
            PALETTE[2],
            Stroke::Marked,
            values(p99, |point| point.is_ack_latency),
        ),
    ];
    tails.extend(marks(p99));
    let rows = points.iter().map(|point| {
        [
            point.value.clone(),
            point.outcome(),
            byte_rate(point.payload_bytes_per_second),
            record_rate(point.records_per_second),
            or_dash(point.shown_p99().map(|p99| point.latency_kind.qualify(&p99))),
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
            &[key, "verdict", "payload", "records", "p99", "bottleneck"],
            rows,
        )
        .with_links((0..points.len()).map(|index| links.report_in(&sweep_folder(key, index))))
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
        &["worker", "verdict", "partitions", "on the wire", "p99", "bottleneck"],
        rows,
    )
    .block()
}
