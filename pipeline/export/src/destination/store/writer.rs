//! Implements [`Destination`] by sending whole Parquet files to a store.
//!
//! Each file is made in memory and sent in one request. So the export needs no local disk, and a
//! crash leaves no multipart upload to pay for.

use std::io::{self, BufRead, Cursor};
use std::mem::take;
use std::path::PathBuf;
use std::sync::Arc;

use super::interface::Store;
use super::table::{CONCURRENCY, Table};
use crate::checkpoint::Checkpoint;
use crate::counters::Counters;
use crate::definition::Field;
use crate::destination::codec::Codec;
use crate::destination::hive;
use crate::destination::interface::{
    Claim, Destination, PartitionRows, RejectedBatch, RejectedRecord, RowForm, Stored,
    batch_for_each,
};
use crate::destination::parquet::{Compressor, ParquetFile, Schema};
use crate::destination::rows::Rows;
use crate::destination::table_files::{Manifest, NewFile, rejected_line};
use crate::error::{IoContext, Result};
use crate::rejection::{Reason, Rejection};
use crate::resources::{Resources, map_concurrently};
use crate::target::Target;

/// Half of a folder's, since a file is in memory beside its rows.
const BUFFER_BYTES: usize = 64 << 20;
/// A commit is due at any of these.
const FILES_PER_COMMIT: usize = 10_000;
const WRITES_PER_COMMIT: usize = 8;
const REJECTED_BYTES_PER_COMMIT: usize = 32 << 20;
/// S3 takes keys of 1,024 bytes, which include the table's own path and the file's name.
const PARTITION_PATH_BYTES_MAX: usize = 600;

pub(crate) struct StoreTable {
    table: Table,
    location: PathBuf,
    schema: Schema,
    codec: Codec,
    resources: Arc<Resources>,
    /// What the next commit has so far.
    files: Vec<NewFile>,
    writes: usize,
    rejected_lines: String,
    rejected_records: u64,
}

impl StoreTable {
    pub(crate) fn open(
        store: Arc<dyn Store>,
        target: &Target,
        wanted: &Checkpoint,
        codec: Codec,
        claim: Claim,
    ) -> Result<Self> {
        Ok(Self {
            table: Table::open(store, target, wanted, claim)?,
            location: target.shown(),
            schema: Schema::new(&wanted.definition, codec),
            codec,
            resources: Arc::clone(&target.resources),
            files: Vec::new(),
            writes: 0,
            rejected_lines: String::new(),
            rejected_records: 0,
        })
    }

    fn next_commit(&self) -> u64 {
        self.table.checkpoint().commit + 1
    }

    fn stage(&self, path: String, records: u64, contents: Vec<u8>) -> Result<NewFile> {
        let bytes = contents.len() as u64;
        self.table.stage(&path, contents.into()).map(|()| NewFile { path, records, bytes })
    }

    fn encode(&self, rows: Rows) -> io::Result<(u64, Vec<u8>)> {
        let mut contents = Vec::with_capacity(rows.memory_bytes());
        let mut file = ParquetFile::new(&mut contents, &self.schema)?;
        let records = file.append(&self.schema, rows).and_then(|()| file.finish())?;
        drop(file);
        Ok((records, contents))
    }
}

fn partition_folder(keys: &[Field], values: &[String]) -> std::result::Result<String, Rejection> {
    Some(hive::partition_folder(keys, values)?)
        .filter(|path| path.len() <= PARTITION_PATH_BYTES_MAX)
        .ok_or_else(|| {
            Reason::LongPartitionValue.because(format!(
                "its partition's path would be above {PARTITION_PATH_BYTES_MAX} bytes"
            ))
        })
}

impl Destination for StoreTable {
    fn checkpoint(&self) -> &Checkpoint {
        self.table.checkpoint()
    }

    fn check_has_rows(&mut self) -> Result<()> {
        self.table.check_has_rows()
    }

    fn add_file_name(&mut self, name: &str) {
        self.schema.add_file_name(name);
    }

    fn row_form(&self) -> RowForm {
        RowForm {
            encoder: Box::new(Compressor::new(self.codec)),
            partition_naming: Some(partition_folder),
            takes_tombstones: false,
            keeps_records: true,
            buffer_bytes: BUFFER_BYTES,
        }
    }

    fn write(&mut self, partitions: Vec<PartitionRows>, _are_last: bool) -> Result<()> {
        let numbered = Vec::from_iter((self.files.len()..).zip(partitions));
        let files = map_concurrently(
            numbered,
            CONCURRENCY,
            |(number, PartitionRows { name, rows, .. })| {
                let (records, contents) = self.encode(rows).writing(&self.location)?;
                self.stage(
                    self.table.layout.rows(&name, self.next_commit(), number),
                    records,
                    contents,
                )
            },
        )?;
        self.files.extend(files);
        self.writes += 1;
        Ok(())
    }

    fn reject(&mut self, rejected: RejectedRecord<'_>) -> Result<()> {
        let line = rejected_line(rejected, &self.checkpoint().definition, true);
        self.keep_rejected(rejected.rejection.reason.name(), &line)
    }

    fn keep_rejected(&mut self, _reason: &str, line: &str) -> Result<()> {
        self.rejected_lines.extend([line, "\n"]);
        self.rejected_records += 1;
        Ok(())
    }

    fn rejected_batches(&mut self) -> Result<Vec<RejectedBatch>> {
        self.table.commits_with_rejections().map(batch_for_each)
    }

    fn take_rejected(&mut self, batch: &RejectedBatch) -> Result<Box<dyn BufRead>> {
        Ok(Box::new(Cursor::new(self.table.rejected(*batch.end())?)))
    }

    fn delete_rejected(&mut self, batch: &RejectedBatch) -> Result<()> {
        self.table.delete_rejected(*batch.end())
    }

    fn is_full(&self) -> bool {
        self.files.len() >= FILES_PER_COMMIT
            || self.writes >= WRITES_PER_COMMIT
            || self.rejected_lines.len() >= self.resources.share_of(REJECTED_BYTES_PER_COMMIT)
    }

    fn commit(&mut self, next: Checkpoint, counters: &Counters) -> Result<Stored> {
        let commit = self.next_commit();
        let lines = take(&mut self.rejected_lines);
        let records = take(&mut self.rejected_records);
        let rejected = (records > 0)
            .then(|| self.stage(self.table.layout.rejected(commit), records, lines.into()))
            .transpose()?;
        let manifest = (counters.read > 0)
            .then(|| Manifest::new(commit, counters.clone(), take(&mut self.files), rejected));
        self.writes = 0;
        self.table.commit(manifest.as_ref(), next)?;
        Ok(manifest.as_ref().map(Manifest::stored).unwrap_or_default())
    }
}
