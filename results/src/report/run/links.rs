//! Links from a page to the reports of the runs inside its result.

use crate::schema::{RunResult, sweep_folder};

/// The name of a result's page.
pub const REPORT_FILE: &str = "report.html";

/// The path from the page to the result's folder, if the page can reach it. It is empty if the
/// page is in that folder.
#[derive(Clone)]
pub(super) struct Links(pub(super) Option<String>);

impl Links {
    fn inside(&self, name: &str) -> Self {
        Self(self.0.as_ref().map(|path| match path.is_empty() {
            true => name.to_owned(),
            false => format!("{path}/{name}"),
        }))
    }

    pub(super) fn report_in(&self, folder: &str) -> Option<String> {
        self.inside(folder).inside(REPORT_FILE).0
    }

    /// In a sweep, the trials and the search are those of the value that is shown.
    pub(super) fn of_shown_run(&self, run: &RunResult) -> Self {
        let Some(sweep) = &run.sweep else { return self.clone() };
        let shown = sweep.points.iter().position(|point| point.value == sweep.shown);
        shown.map_or(Self(None), |index| self.inside(&sweep_folder(&sweep.key, index)))
    }
}
