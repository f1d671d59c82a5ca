//! The table that an export writes, whether on its own or as a run's consumer.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use linerate_export::{Codec, Definition, Fields, Format, Reader, Settings, Source};
use serde::Serialize;

use super::{Scenario, TableKeys, lossy};
use crate::quantity::Span;

const USUAL_COMMIT_GAP: Span = Span(Duration::from_secs(5));

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Table {
    #[serde(serialize_with = "lossy")]
    pub to: Option<PathBuf>,
    format: Format,
    #[serde(serialize_with = "lossy")]
    descriptor_set: Option<PathBuf>,
    message: Option<String>,
    partition_by: Option<Fields>,
    column: Option<Fields>,
    commit_every: Span,
    parquet_compression: Codec,
}

impl Table {
    pub fn resolve(keys: TableKeys) -> Self {
        Self {
            to: keys.to,
            format: keys.format.unwrap_or(Format::Json),
            descriptor_set: keys.descriptor_set,
            message: keys.message,
            partition_by: keys.partition_by.map(Fields::from_iter),
            column: keys.column.map(Fields::from_iter),
            commit_every: keys.commit_every.unwrap_or(USUAL_COMMIT_GAP),
            parquet_compression: keys.parquet_compression.unwrap_or_default(),
        }
    }

    pub fn definition(&self, source: Source) -> Definition {
        let [partition_by, columns] =
            [&self.partition_by, &self.column].map(|fields| fields.clone().unwrap_or_default());
        Definition {
            source,
            format: self.format,
            message: self.message.clone(),
            partition_by,
            columns,
        }
    }

    pub fn reader(&self, source: Source) -> Result<Reader> {
        Ok(Reader::new(self.definition(source), self.descriptor_set.as_deref())?)
    }

    pub fn settings(&self, is_endless: bool) -> Settings {
        Settings { codec: self.parquet_compression, commit_every: self.commit_every.0, is_endless }
    }
}

impl Scenario {
    pub(super) fn check_table(&self, is_swept: bool) -> Result<()> {
        let Some(table) = &self.table else { return Ok(()) };
        ensure!(
            self.consumers_in_all() == 1 && self.topics == 1 && self.worker.is_none(),
            "an export is one consumer of one topic; leave out --consumers, --subscriptions, --topics and --worker"
        );
        if let Some(to) = &table.to {
            ensure!(
                self.repeat == 1 && !self.finds_max && !is_swept,
                "--to keeps the table of one run; leave out either it, or --repeat, --find-max and --sweep"
            );
            ensure!(
                !to.read_dir().is_ok_and(|mut entries| entries.next().is_some()),
                "{} is not empty, and a run measures a new table; choose another --to",
                to.display()
            );
        }
        table.reader(Source::Topic(String::new())).map(drop)
    }
}
