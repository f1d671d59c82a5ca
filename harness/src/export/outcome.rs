//! How an export ends, and who is told.

use linerate_export::Export;
use linerate_metrics::units::{count, plural};
use linerate_results::Verdict;

pub trait ExportView {
    /// Called often, with an export for each table. `share_done` gives `None` if the end is not known.
    fn show(&mut self, exports: &[&Export], share_done: &dyn Fn() -> Option<f64>);

    /// Called once for each table.
    fn conclude(&mut self, export: &Export, outcome: &ExportOutcome, notes: &[String]);
}

pub struct ExportOutcome {
    pub verdict: Verdict,
    /// Why the verdict is a failure.
    pub failure: Option<String>,
    /// It was stopped with input left to read.
    pub is_cut_short: bool,
}

impl ExportOutcome {
    /// `max_rejected` is the limit that the user gave.
    pub(super) fn of(export: &Export, max_rejected: Option<f64>, is_cut_short: bool) -> Self {
        let verdict = if is_cut_short { Verdict::Interrupted } else { Verdict::Pass };
        Self { verdict, failure: None, is_cut_short }
            .failing(corruption(export))
            .failing(expiry(export))
            .failing(rejections(export, max_rejected.is_some()))
    }

    /// Adds a reason to fail, if there is one.
    pub(super) fn failing(self, reason: Option<String>) -> Self {
        let Some(reason) = reason else { return self };
        let failure = match self.failure {
            Some(earlier) => format!("{earlier}\n{reason}"),
            None => reason,
        };
        Self { verdict: Verdict::Fail, failure: Some(failure), ..self }
    }
}

fn corruption(export: &Export) -> Option<String> {
    let corrupt = export.last_run().rejected.get("corrupt")?;
    let earlier = match export.summary().counters.read {
        0 => "The last run that read anything failed. ",
        _ => "",
    };
    Some(format!(
        "{earlier}{} could not be read, however often they were fetched. This table has passed them, so once the log is restored, export to a new one.",
        plural(*corrupt, "corrupt record")
    ))
}

fn expiry(export: &Export) -> Option<String> {
    let expired = export.standing().expired;
    (expired > 0).then(|| {
        format!(
            "The table lacks {} that expired unread. Export more often or raise the retention, and accept this loss with --allow-expired.",
            plural(expired, "record")
        )
    })
}

fn rejections(export: &Export, is_limit_given: bool) -> Option<String> {
    let standing = export.standing();
    if !standing.exceeds(export.max_rejected()) {
        return None;
    }
    let run = &export.summary().counters;
    let earlier =
        if standing.faults > run.faults() { ", counting earlier runs that failed" } else { "" };
    let has_no_row = standing.faults >= standing.read && export.last_run().written == 0;
    if has_no_row && !is_limit_given && export.target().table.is_none() {
        return Some(format!(
            "Every record was rejected{earlier}. If --format or a path is wrong, correct it and export to a new table."
        ));
    }
    let limit = match is_limit_given {
        true => "--max-rejected".to_owned(),
        false => format!("the limit of {}%", export.max_rejected() * 100.0),
    };
    let cure = match export.target().latest_by {
        Some(_) => "Mend the cause and fill the table again",
        None if export.totals().without_tombstones().rejected.is_empty() => {
            "Export to a new table with other types"
        }
        None => "Mend the cause and add --retry-rejected",
    };
    Some(format!(
        "{} of {} were rejected or mistyped{earlier}, which is above {limit}. {cure}, or accept them with a higher --max-rejected.",
        count(standing.faults.min(standing.read)),
        count(standing.read)
    ))
}
