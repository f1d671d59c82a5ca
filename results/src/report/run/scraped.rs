//! The brokers' own figures, on the run's time axis.

use super::points::over_time;
use crate::report::chart::{Axis, Line, PALETTE, Stroke};
use crate::report::page::Block;
use crate::schema::{RunResult, ScrapedSeries, ScrapedUnit};

pub(super) fn all(run: &RunResult) -> Vec<Block> {
    let mut figures = Vec::<&ScrapedSeries>::new();
    for series in run.scraped.iter().flat_map(|endpoint| &endpoint.series) {
        if figures.iter().all(|known| known.name != series.name) {
            figures.push(series);
        }
    }
    let charts = Vec::from_iter(figures.into_iter().filter_map(|figure| chart(run, figure)));
    let heading =
        (!charts.is_empty()).then(|| Block::Heading("The brokers' own figures".to_owned()));
    heading.into_iter().chain(charts).collect()
}

/// Has a line for the broker to blame, and for those with the highest means. `None` if all are 0.
fn chart(run: &RunResult, figure: &ScrapedSeries) -> Option<Block> {
    let (unit, scale) = match figure.unit {
        ScrapedUnit::Count => ("in all", 1.0),
        ScrapedUnit::Share => ("%", 100.0),
        ScrapedUnit::Cores => ("cores", 1.0),
        ScrapedUnit::Milliseconds => ("ms", 1.0),
        ScrapedUnit::BytesPerSecond => ("MB/s", 1e-6),
        ScrapedUnit::PerSecond => ("a second", 1.0),
    };
    let mut drawn = Vec::from_iter(run.scraped.iter().filter_map(|endpoint| {
        Some((endpoint, endpoint.series.iter().find(|series| series.name == figure.name)?))
    }));
    drawn.iter().flat_map(|(_, series)| &series.values).find(|value| **value > 0.0)?;
    let mut note = format!("Worked out from {}.", figure.metric);
    if drawn.len() > PALETTE.len() {
        note += &format!(" The highest {} of {} are drawn.", PALETTE.len(), drawn.len());
        let blamed = run.diagnosis.as_ref().and_then(|diagnosis| diagnosis.broker);
        drawn.sort_by(|a, b| b.1.mean.unwrap_or(0.0).total_cmp(&a.1.mean.unwrap_or(0.0)));
        drawn.sort_by_key(|(endpoint, _)| blamed.is_none() || endpoint.broker != blamed);
    }
    let lines =
        Vec::from_iter(drawn.into_iter().zip(PALETTE).map(|((endpoint, series), colour)| {
            let values = series.values.iter().map(|value| value * scale);
            Line::new(
                endpoint.label(),
                colour,
                Stroke::Bold,
                series.seconds.iter().copied().zip(values),
            )
        }));
    over_time(run, Axis::of_values(unit, &lines), lines).block(&figure.title, &note)
}
