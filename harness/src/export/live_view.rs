//! Adds an export's counts to the metrics, on their way to the display.

use std::sync::Arc;

use linerate_export::{Counters, Export};
use linerate_metrics::{LiveFigure, LiveMetrics};

use super::outcome::{ExportOutcome, ExportView};

pub(super) struct LiveView<'a> {
    pub(super) display: &'a mut dyn ExportView,
    pub(super) live: Option<Arc<LiveMetrics>>,
}

impl ExportView for LiveView<'_> {
    fn show(&mut self, exports: &[&Export], share_done: &dyn Fn() -> Option<f64>) {
        if let Some(live) = &self.live {
            let all = || exports.iter().map(|export| &export.summary().counters);
            let tombstones: u64 = all().map(Counters::tombstones).sum();
            for (outcome, records) in [
                ("written", all().map(|counters| counters.written).sum()),
                ("rejected", all().map(Counters::rejected_in_all).sum::<u64>() - tombstones),
                ("tombstone", tombstones),
                ("expired", all().map(|counters| counters.expired).sum()),
            ] {
                live.set(LiveFigure::Exported, outcome, records as f64);
            }
        }
        self.display.show(exports, share_done);
    }

    fn conclude(&mut self, export: &Export, outcome: &ExportOutcome, notes: &[String]) {
        self.display.conclude(export, outcome, notes);
    }
}
