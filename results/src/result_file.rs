//! All that `result.json` holds.

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};

use crate::ceilings::IngestCeiling;
use crate::instrument::{CLIENT_WAIT, Instrument, NO_IO_URING};
use crate::judge::{Ending, diagnose, judge};
use crate::model::RunResult;
use crate::warning::{CORE_TAKEN, GENERATOR_LATE, Notice};

/// New keys go here. Programs build a [`RunResult`] field by field, so that type cannot grow.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ResultFile {
    #[serde(flatten)]
    pub run: RunResult,
    #[serde(default)]
    pub instrument: Instrument,
    /// With `--probe` and the run's own server.
    pub ingest_ceiling: Option<IngestCeiling>,
}

impl From<RunResult> for ResultFile {
    fn from(run: RunResult) -> Self {
        Self { run, ..Self::default() }
    }
}

impl Deref for ResultFile {
    type Target = RunResult;

    fn deref(&self) -> &RunResult {
        &self.run
    }
}

impl DerefMut for ResultFile {
    fn deref_mut(&mut self) -> &mut RunResult {
        &mut self.run
    }
}

impl ResultFile {
    /// As [`judge`], with the warnings about the instrument too.
    pub fn judge(&mut self, ending: Ending, rate_slack_records: f64) {
        let Self { run, instrument, .. } = self;
        judge(run, ending, rate_slack_records);
        run.warnings.extend(instrument.about_fallback());
        if let Some(notice) = instrument.about_client_wait(run) {
            // Only its cause comes before it.
            run.warnings.insert(usize::from(run.has_warning(CORE_TAKEN)), notice);
            diagnose(run);
        }
    }

    /// As [`RunResult::of_trials`]. Every trial's figures count, so a warning about the instrument
    /// is kept from whichever trial had it.
    pub fn of_trials(files: Vec<Self>) -> (usize, Self) {
        let first_with = |code: &str| {
            (1..).zip(&files).find_map(|(number, file): (usize, _)| {
                let notice = file.warnings.iter().find(|notice| notice.code == code)?;
                Some(Notice {
                    message: format!("In trial {number}: {}", notice.message),
                    ..notice.clone()
                })
            })
        };
        let notices = [CORE_TAKEN, CLIENT_WAIT, GENERATOR_LATE, NO_IO_URING].map(first_with);
        let take_run = |mut file: Self| (std::mem::take(&mut file.run), file);
        let (runs, mut rests): (_, Vec<_>) = files.into_iter().map(take_run).unzip();
        let (chosen, mut run) = RunResult::of_trials(runs);
        for notice in notices.into_iter().flatten() {
            if !run.has_warning(&notice.code) {
                run.warnings.push(notice);
            }
        }
        (chosen, Self { run, ..rests.swap_remove(chosen) })
    }
}
