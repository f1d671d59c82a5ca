//! Whether a run's endpoints could be scraped.

use linerate_metrics::units::plural;

use crate::schema::{Notice, RunResult, ScrapedEndpoint, WarningCode};

/// About the endpoints that gave too little to judge by.
pub(super) fn scrape_warning(run: &RunResult) -> Option<Notice> {
    let has_wrong_id = |one: &ScrapedEndpoint| {
        one.broker.filter(|id| run.brokers.iter().all(|broker| broker.id != *id))
    };
    let is_useless = |one: &&ScrapedEndpoint| {
        has_wrong_id(one).is_some()
            || one.failures > one.scrapes / 4
            || one.series.iter().all(|series| series.mean.is_none())
    };
    let mut useless = run.scraped.iter().filter(is_useless);
    let first = useless.next()?;
    let endpoint = &first.endpoint;
    let reason = match (&first.first_error, first.scrapes) {
        _ if has_wrong_id(first).is_some() => {
            format!(
                "{endpoint} is given as {}, which the cluster lacks; correct the id before `=`",
                first.label()
            )
        }
        (Some(error), _) => error.clone(),
        (None, 2..) if first.series.is_empty() => {
            format!(
                "{endpoint} has no metric with a known name; add its names with --scrape-names, or for Redpanda give its path /public_metrics"
            )
        }
        (None, _) => format!("{endpoint} did not answer twice in time; run for longer"),
    };
    let message = format!(
        "{} of {} gave too little to judge by. The first: {reason}.",
        1 + useless.count(),
        plural(run.scraped.len() as u64, "scraped endpoint")
    );
    Some(Notice::new(WarningCode::ScrapeFailed, message))
}
