//! All that `result.json` holds.

use std::ops::{Deref, DerefMut};

use linerate_metrics::{GroupFacts, IngestCeiling, TransactionFacts, WatchedGroup};
use serde::{Deserialize, Serialize};

use super::instrument::Instrument;
use super::payloads::{LogSize, PayloadFacts};
use super::run_result::RunResult;
use super::series::{
    FLAT_OUT_FOLDER, SearchDetails, TrialHistograms, step_folder, sweep_folder, trial_folder,
};
use super::stream::{StreamSummary, stream_folder};

/// The whole of `result.json`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ResultFile {
    #[serde(flatten)]
    pub run: RunResult,
    #[serde(default)]
    pub instrument: Instrument,
    /// With `--probe` and the run's own server.
    pub ingest_ceiling: Option<IngestCeiling>,
    /// Only when the run produced.
    pub payloads: Option<PayloadFacts>,
    /// Only if the brokers told.
    pub log_size: Option<LogSize>,
    /// Only if the producers used transactions.
    pub transactions: Option<TransactionFacts>,
    /// With a ramp or a curve: the scheduled rate in each interval, as a multiple of the target.
    pub rate_curve: Option<Vec<f64>>,
    /// One for each `[[stream]]`. The other fields are their totals.
    #[serde(default)]
    pub streams: Vec<StreamSummary>,
    /// Only with `--group`.
    pub group: Option<GroupFacts>,
    /// With `--group` at a set rate: the lag, members and partitions of the first subscription.
    pub own_group: Option<WatchedGroup>,
    /// One for each of `trials`.
    #[serde(default)]
    pub trial_histograms: Vec<TrialHistograms>,
    /// Only with `search`.
    pub search_details: Option<SearchDetails>,
}

impl ResultFile {
    /// The folders, inside its own, of the runs that it stands for. Each may have parts in turn.
    pub fn part_folders(&self) -> Vec<String> {
        if let Some(sweep) = &self.sweep {
            return (0..sweep.points.len()).map(|index| sweep_folder(&sweep.key, index)).collect();
        }
        if let Some(search) = &self.search {
            let has_climbed =
                self.search_details.as_ref().is_some_and(|details| details.has_climbed);
            let flat_out = (!has_climbed).then(|| FLAT_OUT_FOLDER.to_owned());
            return flat_out.into_iter().chain((0..search.steps.len()).map(step_folder)).collect();
        }
        match self.trials.len() {
            0 => (0..self.streams.len()).map(stream_folder).collect(),
            trials => (0..trials).map(trial_folder).collect(),
        }
    }

    /// Whether it only watched groups, with no load.
    pub fn is_only_watched(&self) -> bool {
        !self.watched.is_empty() && self.key("rate").is_none()
    }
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
