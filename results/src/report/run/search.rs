//! The steps of a search, as a chart and as a table.

use linerate_metrics::units::{count, duration};

use super::limits::limits;
use super::links::Links;
use crate::report::chart::{Axis, GREY, Line, PALETTE, Plot, RED, Stroke, decades};
use crate::report::page::{Block, Table, or_dash};
use crate::schema::{
    Bottleneck, Diagnosis, FLAT_OUT_FOLDER, Search, SearchDetails, Step, StepDetails, step_folder,
};

/// `diagnosis` is the result's, which is of the run that showed the bottleneck.
pub(super) fn all(
    search: &Search,
    details: &SearchDetails,
    diagnosis: Option<&Diagnosis>,
    links: &Links,
) -> [Option<Block>; 4] {
    let overloaded = match details.overloaded_step {
        _ if !details.has_climbed => Some("in the run that went flat out".to_owned()),
        Some(index) => Some(format!("in step {}", index + 1)),
        // An earlier release did not note the step.
        None if details.last_diagnosis.is_none() => {
            Some("in the step that was diagnosed".to_owned())
        }
        None => None,
    };
    let its_limits = overloaded.zip(diagnosis).and_then(|(place, diagnosis)| {
        limits(&format!("How near each limit was {place}"), diagnosis)
    });
    let heading = Block::Heading(format!("Step {}, the last", search.steps.len()));
    [chart(search, details), table(search, details, links), its_limits, Some(heading)]
}

fn chart(search: &Search, details: &SearchDetails) -> Option<Block> {
    let rates = search.steps.iter().map(|step| step.target_records_per_second);
    let x = Axis::up_to(rates.reduce(f64::max)? * 1.05, "records/s offered", "records/s");
    let p99_where = |is_wanted: fn(&Step) -> bool| {
        let wanted = search.steps.iter().filter(move |step| is_wanted(step));
        wanted.filter_map(|step| Some((step.target_records_per_second, decades(step.p99_us?))))
    };
    let mut lines = vec![Line::new("p99", PALETTE[0], Stroke::Marked, p99_where(|_| true))];
    let colours = PALETTE[3..].iter().cycle();
    for ((index, goal), colour) in details.goals.iter().enumerate().zip(colours) {
        let is_p99 = goal.percentile == "p99";
        let measured = search.steps.iter().zip(&details.steps).filter_map(|(step, details)| {
            Some((step.target_records_per_second, decades((*details.measured_us.get(index)?)?)))
        });
        lines.extend(
            (!is_p99).then(|| Line::new(&goal.percentile, colour, Stroke::Marked, measured)),
        );
        let label = format!("the goal for {}", goal.percentile);
        let colour = if is_p99 { GREY } else { colour };
        lines.push(Line::level(&label, colour, &x.range, decades(goal.limit_us)));
    }
    let confirmed = p99_where(|step| step.holds && step.is_confirmation);
    lines.extend([
        Line::new("a step that failed", RED, Stroke::Rings, p99_where(|step| !step.holds)),
        Line::new("the highest rate that holds", PALETTE[2], Stroke::Rings, confirmed),
    ]);
    let beyond = search.highest_records_per_second.unwrap_or(0.0).min(x.range.end)..x.range.end;
    let note = "Each point is a run at a set rate. Rates above the highest that held are shaded.";
    Plot { shaded: vec![beyond], ..Plot::new(x, Axis::latency(&lines), lines) }
        .block("Latency against throughput", note)
}

fn table(search: &Search, details: &SearchDetails, links: &Links) -> Option<Block> {
    let rows = search.steps.iter().enumerate().map(|(index, step)| {
        let outcome = match (step.holds, details.steps.get(index)) {
            (true, _) if step.is_confirmation => "It held for the whole duration.".to_owned(),
            (true, _) => "It held.".to_owned(),
            (false, None) => "It failed.".to_owned(),
            (false, Some(StepDetails { failure, bottleneck, .. })) => {
                let limit = Bottleneck::is_identified_by(bottleneck)
                    .then(|| format!(" Its bottleneck: {bottleneck}."));
                failure.iter().cloned().chain(limit).collect()
            }
        };
        let [offered, achieved] = [step.target_records_per_second, step.records_per_second]
            .map(|rate| count(rate.round() as u64));
        [
            format!("step {}", index + 1),
            offered,
            achieved,
            or_dash(step.p99_us.map(duration)),
            outcome,
        ]
    });
    let flat_out = ["flat out", "–", "–", "–", "It gave the first guess, and the diagnosis."]
        .map(str::to_owned);
    let (flat_out, first) =
        (!details.has_climbed).then(|| (flat_out, FLAT_OUT_FOLDER.to_owned())).unzip();
    let folders = first.into_iter().chain((0..search.steps.len()).map(step_folder));
    let note = "In the order in which they ran. Rates are in records a second.";
    Table::new(
        "Steps",
        note,
        &["", "offered", "achieved", "p99", "outcome"],
        flat_out.into_iter().chain(rows),
    )
    .with_prose()
    .with_links(folders.map(|folder| links.report_in(&folder)))
    .block()
}
