//! The input of a merge.

use std::path::{Path, PathBuf};

use super::error::MergeError;
use crate::analysis::workload::{KeyRule, unlike_keys};
use crate::schema::{RunResult, WorkerFacts};

/// One worker's result, and the folder that it came from.
pub(crate) struct WorkerResult {
    pub(super) folder: PathBuf,
    pub(super) run: RunResult,
    pub(super) worker: WorkerFacts,
}

impl WorkerResult {
    /// `path` is where `run` was read from, and `folder` holds its latency log.
    pub(crate) fn new(path: &Path, folder: PathBuf, run: RunResult) -> Result<Self, MergeError> {
        let worker = run.worker.clone().filter(|worker| worker.index < worker.count);
        Ok(Self {
            folder,
            worker: worker.ok_or_else(|| MergeError::NoWorker(path.to_owned()))?,
            run,
        })
    }

    pub(super) fn unlike(&self, rule: KeyRule, first: &Self) -> Vec<String> {
        let mut keys = unlike_keys(rule, &first.run, &self.run);
        keys.retain(|key| key != "worker");
        let [ours, theirs] = [self, first].map(|part| &part.run.cluster);
        let others = [
            (self.worker.origin_us != first.worker.origin_us, "start-at"),
            (self.worker.count != first.worker.count, "the number of workers"),
            (self.run.settings().goals != first.run.settings().goals, "slo"),
            (
                (&ours.id, &ours.topics, ours.partitions)
                    != (&theirs.id, &theirs.topics, theirs.partitions),
                "its cluster or topics",
            ),
        ];
        keys.extend(
            others.into_iter().filter(|(differs, _)| *differs).map(|(_, key)| key.to_owned()),
        );
        keys
    }
}
