//! All that `result.json` holds.

use std::ops::{Deref, DerefMut};

use linerate_metrics::{GroupFacts, IngestCeiling, TransactionFacts, WatchedGroup};
use serde::{Deserialize, Serialize};

use super::instrument::Instrument;
use super::payloads::{LogSize, PayloadFacts};
use super::run_result::RunResult;
use super::series::{SearchDetails, TrialHistograms};
use super::stream::StreamSummary;

/// The whole of `result.json`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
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
    /// One for each group that was watched.
    #[serde(default)]
    pub watched: Vec<WatchedGroup>,
    /// One for each of `trials`.
    #[serde(default)]
    pub trial_histograms: Vec<TrialHistograms>,
    /// Only with `search`.
    pub search_details: Option<SearchDetails>,
}

impl ResultFile {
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
