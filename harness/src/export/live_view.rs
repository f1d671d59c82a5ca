//! Adds an export's counts to the metrics, on their way to the display.

use std::sync::Arc;

use linerate_export::Export;
use linerate_results::{LiveFigure, LiveMetrics};

use super::outcome::{ExportOutcome, ExportView};

pub(super) struct LiveView<'a> {
    pub(super) display: &'a mut dyn ExportView,
    pub(super) live: Option<Arc<LiveMetrics>>,
}

impl LiveView<'_> {
    fn publish(&self, export: &Export) {
        let (Some(live), counters) = (&self.live, &export.summary().counters) else { return };
        for (outcome, records) in [
            ("written", counters.written),
            ("rejected", counters.without_tombstones().rejected_in_all()),
            ("tombstone", counters.tombstones()),
            ("expired", counters.expired),
        ] {
            live.set(LiveFigure::Exported, outcome, records as f64);
        }
    }
}

impl ExportView for LiveView<'_> {
    fn show(&mut self, export: &Export, share_done: &dyn Fn() -> Option<f64>) {
        self.publish(export);
        self.display.show(export, share_done);
    }

    fn conclude(&mut self, export: &Export, outcome: &ExportOutcome, notes: &[String]) {
        self.publish(export);
        self.display.conclude(export, outcome, notes);
    }
}
