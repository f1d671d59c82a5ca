//! All that `result.json` holds.

use std::ops::{Deref, DerefMut};

use linerate_metrics::{IngestCeiling, TransactionFacts};
use serde::{Deserialize, Serialize};

use super::instrument::Instrument;
use super::payloads::{LogSize, PayloadFacts};
use super::run_result::RunResult;
use super::series::{SearchDetails, TrialHistograms};

/// The whole of `result.json`. New keys go here, because callers build a [`RunResult`] with a
/// struct literal.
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
    /// One for each of `trials`.
    #[serde(default)]
    pub trial_histograms: Vec<TrialHistograms>,
    /// Only with `search`.
    pub search_details: Option<SearchDetails>,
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
