//! Implements [`Destination`] by staging Parquet files and committing them to a folder.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::mem::replace;
use std::sync::Arc;

use super::stage::Stage;
use super::table::Table;
use crate::checkpoint::Checkpoint;
use crate::counters::Counters;
use crate::destination::codec::Codec;
use crate::destination::hive;
use crate::destination::interface::{
    Destination, PartitionRows, RejectedBatch, RejectedRecord, RowForm, Stored, batch_for_each,
};
use crate::destination::parquet::{Compressor, Schema};
use crate::destination::table_files::{Layout, Manifest, rejected_line};
use crate::error::{IoContext, Result};
use crate::resources::Resources;
use crate::target::Target;

const BUFFER_BYTES: usize = 128 << 20;

pub(crate) struct Folder {
    table: Table,
    schema: Schema,
    codec: Codec,
    stage: Stage,
    resources: Arc<Resources>,
}

impl Folder {
    pub(crate) fn open(target: &Target, wanted: &Checkpoint, codec: Codec) -> Result<Self> {
        let table = Table::open(&target.to, Layout::new(target.worker), wanted)?;
        let schema = Schema::new(&wanted.definition, codec);
        let resources = Arc::clone(&target.resources);
        Ok(Self { schema, codec, stage: table.stage(), table, resources })
    }
}

impl Destination for Folder {
    fn add_file_name(&mut self, name: &str) {
        self.schema.add_file_name(name);
    }

    fn checkpoint(&self) -> &Checkpoint {
        &self.table.checkpoint
    }

    fn check_has_rows(&mut self) -> Result<()> {
        self.table.check_has_rows()
    }

    fn unlock(&mut self) {
        self.table.locks.release();
    }

    fn row_form(&self) -> RowForm {
        RowForm {
            encoder: Box::new(Compressor::new(self.codec)),
            partition_naming: Some(hive::partition_folder),
            takes_tombstones: false,
            keeps_records: true,
            buffer_bytes: BUFFER_BYTES,
        }
    }

    fn write(&mut self, partitions: Vec<PartitionRows>, are_last: bool) -> Result<()> {
        self.stage.write(&self.schema, partitions, are_last, &self.resources)
    }

    fn reject(&mut self, rejected: RejectedRecord<'_>) -> Result<()> {
        self.stage.reject(&rejected_line(rejected, &self.table.checkpoint.definition, true))
    }

    fn keep_rejected(&mut self, _reason: &str, line: &str) -> Result<()> {
        self.stage.reject(line)
    }

    fn rejected_batches(&mut self) -> Result<Vec<RejectedBatch>> {
        self.table.commits_with_rejections().map(batch_for_each)
    }

    fn take_rejected(&mut self, batch: &RejectedBatch) -> Result<Box<dyn BufRead>> {
        let path = self.table.rejected(*batch.end());
        Ok(Box::new(BufReader::new(File::open(&path).reading(&path)?)))
    }

    fn delete_rejected(&mut self, batch: &RejectedBatch) -> Result<()> {
        self.table.delete_rejected(*batch.end())
    }

    fn is_full(&self) -> bool {
        self.stage.is_full()
    }

    fn commit(&mut self, next: Checkpoint, counters: &Counters) -> Result<Stored> {
        let stage = replace(&mut self.stage, self.table.stage());
        let manifest = (counters.read > 0)
            .then(|| stage.finish(counters, self.resources.threads()))
            .transpose()?;
        self.table.commit(manifest.as_ref(), next)?;
        // Only now does the table know the number of the next commit.
        self.stage = self.table.stage();
        Ok(manifest.as_ref().map(Manifest::stored).unwrap_or_default())
    }
}
