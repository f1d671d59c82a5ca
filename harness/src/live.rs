//! `--metrics` for the commands that make runs.

use std::sync::Arc;

use anyhow::Result;
use linerate_client::catch_interrupts;
use linerate_metrics::{LiveEndpoint, LiveFigure, LiveMetrics};
use linerate_results::Verdict;

/// Does `work`, with metrics served at `address` if there is one.
pub(crate) fn with_metrics<T>(
    address: Option<&str>,
    work: impl FnOnce(Option<Arc<LiveMetrics>>) -> Result<T>,
) -> Result<T> {
    let endpoint = LiveEndpoint::start(address)?;
    if let Some(live) = endpoint.metrics() {
        // A counter that first appears above 0 shows no increase.
        for verdict in [Verdict::Pass, Verdict::Fail] {
            live.add(LiveFigure::Runs, verdict.as_str(), 0);
        }
    }
    let outcome = work(endpoint.metrics())?;
    endpoint.await_last_scrape(&*catch_interrupts()?);
    Ok(outcome)
}
