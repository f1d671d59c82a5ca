//! How an export ends, and who is told.

use linerate_export::{Counters, Export};
use linerate_results::Verdict;
use linerate_results::units::{count, plural};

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
    pub(super) fn of(export: &Export, max_rejected: Option<f64>, is_cut_short: bool) -> Self {
        // Merely trying again must not turn a failure into a pass.
        let failure =
            failure_of(&export.last_run().without_tombstones(), max_rejected).map(|failure| {
                match export.summary().counters.read {
                    0 => format!("The last run that read anything failed. {failure}"),
                    _ => failure,
                }
            });
        let verdict = match failure {
            Some(_) => Verdict::Fail,
            None if is_cut_short => Verdict::Interrupted,
            None => Verdict::Pass,
        };
        Self { verdict, failure, is_cut_short }
    }
}

fn failure_of(counters: &Counters, max_rejected: Option<f64>) -> Option<String> {
    let (rejected, read) = (counters.rejected_in_all(), counters.read);
    if let Some(corrupt) = counters.rejected.get("corrupt") {
        return Some(format!(
            "{} could not be read, however often they were fetched. This table has passed them, so once the log is restored, export to a new one.",
            plural(*corrupt, "corrupt record")
        ));
    }
    match max_rejected {
        Some(limit) => (rejected as f64 / read as f64 > limit).then(|| {
            format!("{} of {} were rejected, which is above --max-rejected.", count(rejected), count(read))
        }),
        None => (read > 0 && rejected == read).then(|| {
            "Every record was rejected. If --format or a path is wrong, correct it and export to a new table.".to_owned()
        }),
    }
}
