//! The page of `compare` and `ab`.

use super::words::HEADER;
use crate::analysis::compare::{Comparison, Judgement, Pair, Row};
use crate::analysis::metric::THROUGHPUT_UNIT;
use crate::report::chart::{Axis, Line, PALETTE, Plot, Stroke};
use crate::report::page::{Block, Page, Table};
use crate::schema::Verdict;

pub fn of_comparison(comparison: &Comparison) -> String {
    let judgement = comparison.judgement();
    let rows = &comparison.rows;
    let tone = match judgement {
        Judgement::Worse => Verdict::Fail,
        Judgement::Inconclusive => Verdict::Interrupted,
        Judgement::Better | Judgement::Same => Verdict::Pass,
    };
    let sentence = |(judgement, opening): (Judgement, &str)| {
        Some(format!("{opening}: {}.", comparison.names_where(|row| row.judgement == judgement)?))
    };
    let kinds = [
        (Judgement::Worse, "Worse"),
        (Judgement::Better, "Better"),
        (Judgement::Inconclusive, "Too noisy to tell"),
        (Judgement::Same, "No worse than the threshold"),
    ];
    let cells = rows.iter().map(|row| comparison.cells(row));
    let table = Table::new("Metrics", &comparison.legend(), &HEADER, cells).block();
    let runs =
        comparison.runs.iter().map(|run| Block::List(run.heading(), run.remarks().collect()));
    let Pair { base, new } = comparison.runs.as_ref().map(|run| &run.label);
    let page = Page {
        title: comparison.name.clone(),
        badge: Some((judgement.word(), tone)),
        conclusions: kinds
            .into_iter()
            .filter_map(sentence)
            .chain(comparison.explanations())
            .collect(),
        byline: format!("{new} against {base}, {}", comparison.about_threshold()),
        faults: comparison.fault.iter().cloned().collect(),
        warnings: comparison.warnings.clone(),
        blocks: table.into_iter().chain(runs).chain(rows.iter().filter_map(trials)).collect(),
        ..Page::default()
    };
    page.html()
}

fn trials(row: &Row) -> Option<Block> {
    let count = row.values.iter().map(Vec::len).max().filter(|count| *count > 1 && row.decides)?;
    let sides = ["base", "new"].into_iter().zip(row.values.iter()).zip(PALETTE);
    let lines = Vec::from_iter(sides.map(|((label, values), colour)| {
        let points =
            values.iter().enumerate().filter_map(|(trial, value)| Some((trial as f64, (*value)?)));
        Line::new(label, colour, Stroke::Marked, points)
    }));
    let x = Axis::names("trial", (1..=count).map(|number| number.to_string()).collect());
    let note = match row.is_more_better {
        true if row.unit == THROUGHPUT_UNIT => "Of payload. More is better.",
        true => "More is better.",
        false => "Less is better.",
    };
    Plot::new(x, Axis::of_values(row.unit, &lines), lines)
        .block(&format!("{}: {}", row.name, row.judgement.word()), note)
}
