//! Adds one run's verification and lag to the metrics that all runs of a command share.

use std::sync::Arc;

use linerate_metrics::{LiveFigure, LiveMetrics, Verification};
use linerate_results::Verdict;

const OUTCOMES: [&str; 6] = ["received", "lost", "duplicated", "reordered", "corrupt", "expired"];

pub(crate) struct LiveCounts {
    live: Arc<LiveMetrics>,
    /// What its own consumers are called, beside watched groups.
    label: String,
    published: [u64; 6],
}

impl LiveCounts {
    /// Streams run at the same time, so each gives its name.
    pub(crate) fn new(live: &Arc<LiveMetrics>, stream: Option<&str>) -> Self {
        let label = stream.map_or("linerate".to_owned(), |name| format!("linerate/{name}"));
        let mut counts = Self { live: Arc::clone(live), label, published: [0; 6] };
        counts.set_verified(&Verification::default());
        counts
    }

    /// `found` is the run's total so far.
    pub(crate) fn set_verified(&mut self, found: &Verification) {
        let totals = [
            found.received,
            found.lost,
            found.duplicated,
            found.reordered,
            found.corrupt,
            found.expired,
        ];
        for ((outcome, published), total) in
            OUTCOMES.into_iter().zip(&mut self.published).zip(totals)
        {
            self.live.add(LiveFigure::Verified, outcome, total.saturating_sub(*published));
            *published = total.max(*published);
        }
    }

    pub(crate) fn set_lag(&self, records: u64) {
        self.live.set(LiveFigure::LagRecords, &self.label, records as f64);
    }

    pub(crate) fn count_run(&self, verdict: Verdict) {
        self.live.add(LiveFigure::Runs, verdict.as_str(), 1);
    }
}
