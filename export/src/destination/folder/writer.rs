//! Implements [`Destination`] by staging Parquet files and committing them to a folder.

use std::mem::replace;
use std::path::Path;

use super::stage::Stage;
use super::table::Table;
use crate::checkpoint::Checkpoint;
use crate::counters::Counters;
use crate::definition::Definition;
use crate::destination::codec::Codec;
use crate::destination::hive;
use crate::destination::interface::{Destination, RejectedRecord, Stored};
use crate::destination::pages::PageEncoder;
use crate::destination::parquet::{Compressor, Schema};
use crate::destination::rows::Rows;
use crate::error::Result;
use crate::rejection::Rejection;

pub(crate) struct Folder {
    table: Table,
    schema: Schema,
    codec: Codec,
    stage: Stage,
}

impl Folder {
    pub(crate) fn open(root: &Path, definition: &Definition, codec: Codec) -> Result<Self> {
        let table = Table::open(root, definition)?;
        Ok(Self { schema: Schema::new(definition, codec), codec, stage: table.stage(), table })
    }
}

impl Destination for Folder {
    fn add_file_name(&mut self, name: &str) {
        self.schema.file_names.iter_mut().for_each(|names| names.push(name.into()));
    }

    fn location(&self) -> &Path {
        self.table.root()
    }

    fn checkpoint(&self) -> &Checkpoint {
        &self.table.checkpoint
    }

    fn missing_commit(&self) -> Option<u64> {
        self.table.missing_commit
    }

    fn page_encoder(&self) -> Box<dyn PageEncoder> {
        Box::new(Compressor::new(self.codec))
    }

    fn partition_name(&self, values: &[String]) -> std::result::Result<String, Rejection> {
        hive::partition_folder(&self.table.checkpoint.definition.partition_by.0, values)
    }

    fn write(&mut self, partition: usize, name: &str, rows: Rows) -> Result<()> {
        self.stage.write(&self.schema, (partition, name), rows)
    }

    fn reject(&mut self, rejected: RejectedRecord<'_>) -> Result<()> {
        self.stage.rejected()?.append(rejected, &self.table.checkpoint.definition)
    }

    fn is_full(&self) -> bool {
        self.stage.is_full()
    }

    fn commit(&mut self, next: Checkpoint, counters: &Counters) -> Result<Stored> {
        let stage = replace(&mut self.stage, self.table.stage());
        let manifest = (counters.read > 0).then(|| stage.finish(counters)).transpose()?;
        self.table.commit(manifest.as_ref(), next)?;
        // Only now does the table know the number of the next commit.
        self.stage = self.table.stage();
        Ok(manifest.map_or_else(Stored::default, |manifest| Stored {
            files: manifest.files.len() as u64,
            bytes: manifest.files.iter().map(|file| file.bytes).sum(),
        }))
    }
}
