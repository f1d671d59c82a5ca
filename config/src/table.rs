//! The table that an export writes, whether on its own or as a run's consumer.

use anyhow::Result;
use linerate_export::{Definition, Reader, Settings, Source};

use crate::keys::Table;

impl Table {
    pub fn definition(&self, source: Source) -> Definition {
        let [partition_by, columns] = [&self.partition_by, &self.column]
            .map(|fields| fields.iter().flatten().cloned().collect());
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
