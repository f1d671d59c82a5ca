//! The names of the files and folders in a table.

use linerate_client::Share;

pub const CHECKPOINT_FILE: &str = "_checkpoint.json";
pub const REJECTED_FOLDER: &str = "_rejected";
pub(crate) const MANIFEST_FOLDER: &str = "_manifests";
pub(crate) const STAGING_FOLDER: &str = "_staging";
pub(crate) const LOCK_FILE: &str = "_lock";
/// An empty checkpoint, by which the workers of a table agree on its options.
pub(crate) const WORKERS_FILE: &str = "_workers.json";

/// The names of one export's files. Each worker numbers its own commits, so its names have a suffix.
#[derive(Debug, Clone, Default)]
pub(crate) struct Layout {
    suffix: String,
}

impl Layout {
    pub(crate) fn new(worker: Option<Share>) -> Self {
        Self { suffix: worker.map(|worker| format!("-w{}", worker.index)).unwrap_or_default() }
    }

    pub(crate) fn checkpoint(&self) -> String {
        format!("_checkpoint{}.json", self.suffix)
    }

    pub(crate) fn staging(&self) -> String {
        format!("{STAGING_FOLDER}{}", self.suffix)
    }

    pub(crate) fn lock(&self) -> String {
        format!("{LOCK_FILE}{}", self.suffix)
    }

    /// Only a store has it.
    pub(crate) fn commit_log(&self) -> String {
        format!("_commits{}", self.suffix)
    }

    pub(crate) fn manifest(&self, commit: u64) -> String {
        format!("{MANIFEST_FOLDER}/{commit:010}{}.json", self.suffix)
    }

    pub(crate) fn rejected(&self, commit: u64) -> String {
        format!("{REJECTED_FOLDER}/{commit:010}{}.jsonl", self.suffix)
    }

    /// Within a partition's folder, one export's names sort in the order of their rows.
    pub(crate) fn rows(&self, folder: &str, commit: u64, number: usize) -> String {
        format!("{folder}part-{commit:010}-{number:06}{}.parquet", self.suffix)
    }

    /// The commit in the name of one of this export's files.
    pub(crate) fn commit_of(&self, name: &str, is_bookkeeping: bool) -> Option<u64> {
        let digits = match is_bookkeeping {
            true => name.split_once(".json")?.0.strip_suffix(&self.suffix)?,
            false => {
                name.strip_prefix("part-")?
                    .strip_suffix(".parquet")?
                    .strip_suffix(&self.suffix)?
                    .split_once('-')?
                    .0
            }
        };
        digits.parse().ok().filter(|_| digits.len() == 10)
    }
}

/// Whether `name` is that of a file of rows, of any worker.
pub(crate) fn is_row_file(name: &str) -> bool {
    name.ends_with(".parquet")
}

/// What the file for `path` is called while it is staged. Globs for Parquet files do not match it.
pub(crate) fn staged_name(path: &str) -> String {
    format!("{}.staged", path.rsplit('/').next().unwrap_or(path))
}
