//! The files of a commit that has yet to happen.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::REJECTED_FOLDER;
use super::checkpoint::{Manifest, NewFile};
use super::parquet_file::{ParquetFile, Schema};
use super::rejected::RejectedFile;
use crate::buffer::Rows;
use crate::counters::Counters;
use crate::error::{Concerning, Result};

/// These stay open for more row groups. Any other partition gets a file for each.
const OPEN_FILES_MAX: usize = 128;
/// A commit is due at this many, since each is remembered until then.
const FILES_PER_COMMIT: usize = 10_000;

/// Where the file that will be at `path` waits. No glob for Parquet files matches it.
pub(super) fn staged_path(staging: &Path, path: &str) -> PathBuf {
    staging.join(format!("{}.staged", path.rsplit('/').next().unwrap_or(path)))
}

pub(crate) struct Stage {
    folder: PathBuf,
    commit: u64,
    /// By partition, each with its path in the table.
    open: BTreeMap<usize, (String, ParquetFile)>,
    closed: Vec<NewFile>,
    rejected: Option<RejectedFile>,
}

impl Stage {
    pub(super) fn new(folder: PathBuf, commit: u64) -> Self {
        Self { folder, commit, open: BTreeMap::new(), closed: Vec::new(), rejected: None }
    }

    /// As one row group. Within a partition, files' names sort in the order of their rows.
    pub(crate) fn write(
        &mut self,
        schema: &Schema,
        (partition, folder): (usize, &str),
        rows: Rows,
    ) -> Result<()> {
        let (path, mut file) = match self.open.remove(&partition) {
            Some(open) => open,
            None => {
                let number = self.open.len() + self.closed.len();
                let path = format!("{folder}part-{:010}-{number:06}.parquet", self.commit);
                let staged = staged_path(&self.folder, &path);
                (path, ParquetFile::create(&staged, schema).writing(&staged)?)
            }
        };
        file.append(schema, rows).writing(&staged_path(&self.folder, &path))?;
        if self.open.len() < OPEN_FILES_MAX {
            self.open.insert(partition, (path, file));
            return Ok(());
        }
        self.close(path, file)
    }

    fn close(&mut self, path: String, file: ParquetFile) -> Result<()> {
        let (records, bytes) = file.close().writing(&staged_path(&self.folder, &path))?;
        self.closed.push(NewFile { path, records, bytes });
        Ok(())
    }

    pub(crate) fn rejected(&mut self) -> Result<&mut RejectedFile> {
        let file = match self.rejected.take() {
            Some(file) => file,
            None => RejectedFile::create(staged_path(&self.folder, &self.rejected_path()))?,
        };
        Ok(self.rejected.insert(file))
    }

    fn rejected_path(&self) -> String {
        format!("{REJECTED_FOLDER}/{:010}.jsonl", self.commit)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.closed.len() >= FILES_PER_COMMIT
    }

    /// Closes the files, and checks them against what was counted.
    pub(crate) fn finish(mut self, counters: &Counters) -> Result<Manifest> {
        while let Some((_, (path, file))) = self.open.pop_first() {
            self.close(path, file)?;
        }
        self.closed.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        let path = self.rejected_path();
        let rejected = self.rejected.map(RejectedFile::close).transpose()?;
        let rejected = rejected.map(|(records, bytes)| NewFile { path, records, bytes });
        let [written, refused] = [&self.closed[..], rejected.as_slice()]
            .map(|files| files.iter().map(|file| file.records).sum::<u64>());
        assert_eq!(
            (written + refused, written, refused),
            (counters.read, counters.written, counters.rejected_in_all()),
            "every record that was read is in one file"
        );
        Ok(Manifest::new(self.commit, counters.clone(), self.closed, rejected))
    }
}
