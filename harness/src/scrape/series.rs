//! One figure of one endpoint over time, in a bounded number of steps.

use std::ops::Range;

use linerate_metrics::Flow;
use linerate_results::ScrapedSeries;

use super::names::Figure;

/// A result with a larger number counts as damaged.
const VALUE_MAX: f64 = 1e18;

#[derive(Clone)]
pub(super) struct Series {
    steps: Vec<Step>,
    steps_max: usize,
    /// It doubles whenever there are too many steps.
    scrapes_per_step: usize,
    /// The index of the figure's source.
    source: usize,
}

#[derive(Clone)]
struct Step {
    span_us: Range<u64>,
    scrapes: usize,
    mean: f64,
    highest: f64,
}

impl Step {
    fn length_us(&self) -> f64 {
        self.span_us.end.saturating_sub(self.span_us.start).max(1) as f64
    }

    fn join(&mut self, later: &Self) {
        let weight = later.length_us() / (self.length_us() + later.length_us());
        self.mean += weight * (later.mean - self.mean);
        self.highest = self.highest.max(later.highest);
        self.scrapes += later.scrapes;
        self.span_us.end = later.span_us.end;
    }
}

impl Series {
    pub(super) fn new(steps_max: usize) -> Self {
        Self { steps: Vec::new(), steps_max, scrapes_per_step: 1, source: 0 }
    }

    pub(super) fn add(&mut self, span_us: Range<u64>, value: f64, source: usize) {
        if !(-VALUE_MAX..VALUE_MAX).contains(&value) {
            return;
        }
        self.source = source;
        self.steps.push(Step { span_us, scrapes: 1, mean: value, highest: value });
        self.join_short_steps();
        if self.steps.len() > self.steps_max {
            self.scrapes_per_step *= 2;
            self.join_short_steps();
        }
    }

    fn join_short_steps(&mut self) {
        self.steps.dedup_by(|later, kept| {
            let has_room = kept.scrapes < self.scrapes_per_step;
            if has_room {
                kept.join(later);
            }
            has_room
        });
    }

    /// `None` if the endpoint never had the figure. The mean is over the window of `flow`.
    pub(super) fn report(
        &self,
        figure: &Figure,
        flow: &Flow,
        origin_us: u64,
    ) -> Option<ScrapedSeries> {
        self.steps.first()?;
        let seconds = |time_us: u64| time_us.saturating_sub(origin_us) as f64 / 1e6;
        let overlap = |step: &Step| {
            let end = seconds(step.span_us.end).min(flow.start_seconds + flow.seconds);
            (end - seconds(step.span_us.start).max(flow.start_seconds)).max(0.0)
        };
        let covered = self.steps.iter().map(overlap).sum::<f64>();
        let sum = self.steps.iter().map(|step| step.mean * overlap(step)).sum::<f64>();
        let middle = |step: &Step| seconds(step.span_us.start.midpoint(step.span_us.end));
        Some(ScrapedSeries {
            name: figure.name.clone(),
            title: figure.title.clone(),
            unit: figure.unit,
            metric: figure.sources[self.source].metric.clone(),
            mean: (covered > 0.0).then(|| sum / covered),
            seconds: self.steps.iter().map(middle).collect(),
            values: self.steps.iter().map(|step| step.highest).collect(),
        })
    }
}
