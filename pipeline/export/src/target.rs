//! Where an export writes, and with what share of the work.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use linerate_client::Share;
use linerate_settings::without_credentials;

use crate::backend::Backend;
use crate::error::{ExportError, Result};
use crate::resources::Resources;

/// In `--table`, it stands for the topic's name.
const TOPIC_PLACEHOLDER: &str = "{topic}";

/// Its clones share their threads and their memory. It holds a password, and so is not `Debug`.
#[derive(Clone)]
pub struct Target {
    /// A folder or a URL.
    pub to: PathBuf,
    /// In a database: `NAME` or `SCHEMA.NAME`.
    pub table: Option<String>,
    /// In a database: the column for each of whose values only the latest row is kept.
    pub latest_by: Option<String>,
    pub worker: Option<Share>,
    /// The share of records that may be rejected or mistyped. Without it, the kind of table decides.
    pub max_rejected: Option<f64>,
    /// Accepts the loss of records that expired unread.
    pub allows_expired: bool,
    /// Goes on from the checkpoint of a table that has been emptied or restored, or has missed a
    /// database's rows.
    pub allows_missing_rows: bool,
    /// Begins by exporting the table's rejected records again.
    pub retries_rejected: bool,
    pub(crate) resources: Arc<Resources>,
}

impl Target {
    /// Written by the caller's thread alone.
    pub fn new(to: &Path) -> Self {
        Self {
            to: to.to_owned(),
            table: None,
            latest_by: None,
            worker: None,
            max_rejected: None,
            allows_expired: false,
            allows_missing_rows: false,
            retries_rejected: false,
            resources: Arc::new(Resources::new(1)),
        }
    }

    /// Records are then parsed and compressed by this many threads, up to [`crate::THREADS_MAX`].
    pub fn with_threads(self, threads: usize) -> Self {
        Self { resources: Arc::new(Resources::new(threads)), ..self }
    }

    /// Where `topic` lands. If it is one of several, that is in a folder or a table of its own.
    pub fn for_topic(&self, topic: &str, is_one_of_several: bool) -> Result<Self> {
        let mut target = self.clone();
        if self.backend()?.is_database() {
            let table = self.table.as_deref().unwrap_or(TOPIC_PLACEHOLDER);
            if is_one_of_several && !table.contains(TOPIC_PLACEHOLDER) {
                return Err(ExportError::Definition(format!(
                    "each topic needs its own table; leave --table out, or write it like '{table}_{TOPIC_PLACEHOLDER}'"
                )));
            }
            let name = topic.to_lowercase().replace(['.', '-'], "_");
            target.table = Some(table.replace(TOPIC_PLACEHOLDER, &name));
        } else if is_one_of_several {
            if self.to.to_string_lossy().contains(TOPIC_PLACEHOLDER) {
                return Err(ExportError::Definition(format!(
                    "each topic gets a folder below --to by itself; leave {TOPIC_PLACEHOLDER} out"
                )));
            }
            target.to.push(topic);
        }
        Ok(target)
    }

    /// Fails if it cannot be written, or has options that it does not take.
    pub fn backend(&self) -> Result<Backend> {
        let backend = Backend::of(&self.to)?;
        if self.retries_rejected && self.latest_by.is_some() {
            return Err(ExportError::Definition(
                "under --latest-by, a rejected record could replace a later one's row; leave out \
                 --retry-rejected, and fill the table again from its source"
                    .to_owned(),
            ));
        }
        let options = [("--table", &self.table), ("--latest-by", &self.latest_by)];
        match options.iter().find(|(_, value)| value.is_some() && !backend.is_database()) {
            Some((flag, _)) => Err(ExportError::Definition(format!(
                "{flag} is for a table in a database; leave it out, or give --to a postgres:// or mysql:// URL"
            ))),
            None => Ok(backend),
        }
    }

    /// Whether a topic's partition is this export's to read. Adding partitions moves none.
    pub fn owns(&self, partition: usize) -> bool {
        self.worker.is_none_or(|Share { index, count }| partition % count == index)
    }

    /// For messages.
    pub fn shown(&self) -> PathBuf {
        match (&self.table, self.to.to_str()) {
            (Some(table), _) => format!("`{table}` at {}", without_credentials(&self.to)).into(),
            (None, Some(_)) => without_credentials(&self.to).into(),
            (None, None) => self.to.clone(),
        }
    }
}
