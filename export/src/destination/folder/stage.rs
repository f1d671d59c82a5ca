//! Writes the files of the next commit into the staging folder.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::layout::{REJECTED_FOLDER, staged_path};
use super::manifest::{Manifest, NewFile};
use super::rejected::RejectedFile;
use crate::counters::Counters;
use crate::destination::parquet::{ParquetFile, Schema};
use crate::destination::rows::Rows;
use crate::error::{IoContext, Result};

/// This many files stay open for more row groups. Further partitions get a file per row group.
const OPEN_FILES_MAX: usize = 128;
/// A commit is due at this many files, since each takes memory until then.
const FILES_PER_COMMIT: usize = 10_000;

pub(super) struct Stage {
    folder: PathBuf,
    commit: u64,
    /// Each partition's open file, and its path in the table.
    open: BTreeMap<usize, (String, ParquetFile)>,
    closed: Vec<NewFile>,
    rejected: Option<RejectedFile>,
}

impl Stage {
    pub(super) fn new(folder: PathBuf, commit: u64) -> Self {
        Self { folder, commit, open: BTreeMap::new(), closed: Vec::new(), rejected: None }
    }

    /// Writes one row group. Within a partition, file names sort in the order of their rows.
    pub(super) fn write(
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

    pub(super) fn rejected(&mut self) -> Result<&mut RejectedFile> {
        let file = match self.rejected.take() {
            Some(file) => file,
            None => RejectedFile::create(staged_path(&self.folder, &self.rejected_path()))?,
        };
        Ok(self.rejected.insert(file))
    }

    fn rejected_path(&self) -> String {
        format!("{REJECTED_FOLDER}/{:010}.jsonl", self.commit)
    }

    pub(super) fn is_full(&self) -> bool {
        self.closed.len() >= FILES_PER_COMMIT
    }

    /// Closes the files, and checks them against what was counted.
    pub(super) fn finish(mut self, counters: &Counters) -> Result<Manifest> {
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
