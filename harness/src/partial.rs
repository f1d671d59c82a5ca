//! Saves a long run's result from time to time, so that a run that is killed leaves one.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use linerate_results::{RunResult, conceal};
use linerate_settings::Variables;

const SAVE_EVERY: Duration = Duration::from_secs(60);
/// Drawing the page must not take the clients' core from them.
const NICENESS: i32 = 19;

/// Dropping it waits for the last save, which must not overwrite the whole result.
pub(crate) struct PartialSaver {
    folder: PathBuf,
    substitutions: BTreeMap<String, String>,
    due: Instant,
    saving: Option<JoinHandle<()>>,
}

impl PartialSaver {
    pub(crate) fn new(folder: PathBuf, variables: &Variables) -> Self {
        let substitutions = variables.substitutions.clone();
        Self { folder, substitutions, due: Instant::now() + SAVE_EVERY, saving: None }
    }

    pub(crate) fn is_due(&self) -> bool {
        Instant::now() >= self.due && self.saving.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Judges and saves `result` in the background. It has the figures of the first `seconds`.
    pub(crate) fn save(&mut self, mut result: RunResult, seconds: f64) {
        let folder = self.folder.clone();
        let substitutions = self.substitutions.clone();
        self.due = Instant::now() + SAVE_EVERY;
        self.saving = Some(thread::spawn(move || {
            _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), NICENESS);
            result.judge_partial(seconds);
            conceal(&mut result, &substitutions);
            // A disk that stays full is reported by the last save.
            _ = result.save(&folder);
        }));
    }
}

impl Drop for PartialSaver {
    fn drop(&mut self) {
        self.saving
            .take()
            .into_iter()
            .for_each(|saving| saving.join().expect("a panic ends the process"));
    }
}
