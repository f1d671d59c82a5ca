//! The pages of `compare`, `plan` and `probe`.

use linerate_metrics::units::{byte_rate, figure, percent};
use linerate_metrics::{Ceilings, Probe};

use super::axis::Axis;
use super::line::{Line, Stroke};
use super::page::{Block, Headline, Page, Table, or_dash};
use super::plot::{PALETTE, Plot};
use crate::analysis::compare::{Comparison, Judgement, Row};
use crate::analysis::plan::Plan;
use crate::schema::Verdict;

pub fn of_comparison(comparison: &Comparison) -> String {
    let (judgement, rows) = (comparison.judgement(), &comparison.rows);
    let tone = match judgement {
        Judgement::Worse => Verdict::Fail,
        Judgement::Inconclusive => Verdict::Interrupted,
        Judgement::Better | Judgement::Same => Verdict::Pass,
    };
    let sentence = |(judgement, opening): (Judgement, &str)| {
        let names = Vec::from_iter(
            rows.iter().filter(|row| row.judgement == judgement).map(|row| row.metric.name),
        );
        (!names.is_empty()).then(|| format!("{opening}: {}.", names.join(", ")))
    };
    let kinds = [
        (Judgement::Worse, "Worse"),
        (Judgement::Better, "Better"),
        (Judgement::Inconclusive, "Too noisy to tell"),
        (Judgement::Same, "No worse than the threshold"),
    ];
    let table = Table::new(
        "Metrics",
        "Geometric means of the trials. Bytes are of payload.",
        &Row::HEADER,
        rows.iter().map(Row::cells),
    );
    let page = Page {
        title: comparison.name.clone(),
        badge: Some((judgement.word(), tone)),
        conclusions: kinds.into_iter().filter_map(sentence).collect(),
        byline: format!(
            "The new run against the base, at a threshold of {}",
            percent(comparison.threshold)
        ),
        faults: comparison.fault.iter().cloned().collect(),
        warnings: comparison.warnings.clone(),
        blocks: table.block().into_iter().chain(rows.iter().filter_map(trials)).collect(),
        ..Page::default()
    };
    page.html()
}

fn trials(row: &Row) -> Option<Block> {
    let count = Some(row.base.len().max(row.new.len()))
        .filter(|count| *count > 1 && row.judgement != Judgement::Same)?;
    let sides = [("base", &row.base), ("new", &row.new)].into_iter().zip(PALETTE);
    let lines = Vec::from_iter(sides.map(|((label, values), colour)| {
        Line::new(
            label,
            colour,
            Stroke::Marked,
            values.iter().enumerate().map(|(number, value)| (number as f64, *value)),
        )
    }));
    let x =
        Axis::names("trials, lowest first", (1..=count).map(|number| number.to_string()).collect());
    let note = if row.metric.is_more_better { "More is better." } else { "Less is better." };
    Plot::new(x, Axis::of_values(row.metric.unit, &lines), lines)
        .block(&format!("{}: {}", row.metric.name, row.judgement.word()), note)
}

pub fn of_plan(plan: &Plan, run_name: &str) -> String {
    let headline = |label: &str, value, detail: &str| Headline {
        label: label.to_owned(),
        value,
        detail: detail.to_owned(),
    };
    let needs =
        plan.needs.iter().enumerate().map(|(number, need)| (number as f64, need.nodes as f64));
    let (lines, resources) = (
        vec![Line::new("needed", PALETTE[0], Stroke::Bars, needs)],
        plan.needs.iter().map(|need| need.resource.to_owned()),
    );
    let arithmetic = plan
        .needs
        .iter()
        .map(|need| [need.resource.to_owned(), need.nodes.to_string(), need.arithmetic.clone()]);
    let note =
        format!("What is needed, over what each node gives after headroom; {}.", Plan::ROUNDING);
    let grounds = plan.grounds().map(|(kind, text)| [kind.to_owned(), text]);
    let blocks = [
        Plot::new(
            Axis::names("resource", resources.collect()),
            Axis::of_values("nodes", &lines),
            lines,
        )
        .block("Nodes for each resource", "The highest binds."),
        Table::new("Arithmetic", &note, &["resource", "nodes", ""], arithmetic)
            .with_prose()
            .block(),
        Table::new("Grounds", "", &[""; 0], grounds).with_prose().block(),
    ];
    let page = Page {
        title: format!("Capacity for {}", byte_rate(plan.assumed.bytes_per_second)),
        conclusions: vec![plan.conclusion(), plan.about_consumers()],
        byline: format!("From the run {run_name}"),
        warnings: plan.caveats.clone(),
        headlines: vec![
            headline("Nodes", plan.nodes.to_string(), "with one to lose"),
            headline(
                "Stored",
                format!("{} TB", figure(plan.stored_bytes / 1e12)),
                "all replicas, before headroom",
            ),
            headline("Peak", byte_rate(plan.peak_bytes_per_second), "of payload, from producers"),
            headline(
                "Consumers",
                or_dash(plan.consumers_per_group.map(|count| count.to_string())),
                "in each group",
            ),
        ],
        blocks: blocks.into_iter().flatten().collect(),
        ..Page::default()
    };
    page.html()
}

pub(super) fn machine_notes(probe: &Probe) -> Option<Block> {
    let rows = probe.notes.iter().map(|note| [note.name.clone(), note.value.clone()]);
    Table::new("What can spoil a run", "", &[""; 0], rows).with_prose().block()
}

pub fn of_probe(probe: &Probe, host: &str) -> String {
    of_ceilings(&Ceilings::new(probe.clone(), None), host)
}

pub fn of_ceilings(ceilings: &Ceilings, host: &str) -> String {
    let probe = &ceilings.probe;
    let ingest = ceilings.ingest.map(|ingest| ("one core's ingest", ingest.bytes_per_second));
    let disk = probe.disk.iter().map(|disk| ("the disk", disk.write_bytes_per_second));
    let link = probe.link.iter().map(|link| ("one stream on the link", link.send_bytes_per_second));
    let lowest = disk.chain(link).chain(ingest).min_by(|a, b| a.1.total_cmp(&b.1));
    let page = Page {
        title: format!("The ceilings of {host}"),
        conclusions: lowest
            .iter()
            .map(|(name, rate)| {
                format!("For writing, the lowest is that of {name}, at {}.", byte_rate(*rate))
            })
            .collect(),
        byline: "The bare hardware, without Kafka's protocol".to_owned(),
        warnings: probe.advice().collect(),
        headlines: ceilings
            .figures()
            .map(|(label, value, detail)| Headline { label: label.to_owned(), value, detail })
            .collect(),
        blocks: machine_notes(probe).into_iter().collect(),
        ..Page::default()
    };
    page.html()
}
