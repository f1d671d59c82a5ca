//! The table that an export writes, whether on its own or as a run's consumer.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use linerate_export::{
    Definition, Format, LineLayout, Reader, Settings, Source, Target, TimeOptions,
    completed_definition,
};

use crate::keys::{Table, TableKeys};
use crate::values::RecordFormat;

impl TableKeys {
    /// Settles the keys, with the format that they imply.
    pub(crate) fn resolve(self) -> Result<Table> {
        let mut table = self.settle();
        let needs = [
            (table.log_format.is_some(), "--log-format", RecordFormat::Apache, "apache"),
            (table.pattern.is_some(), "--pattern", RecordFormat::Text, "text"),
        ];
        for (_, flag, format, name) in needs.into_iter().filter(|(is_given, ..)| *is_given) {
            ensure!(
                *table.format.get_or_insert(format) == format,
                "{flag} is for --format {name}; give that format, or leave {flag} out"
            );
        }
        table.format.get_or_insert(RecordFormat::Json);
        ensure!(
            table.layout().is_none() || (table.descriptor_set.is_none() && table.message.is_none()),
            "--descriptor-set and --message describe protobuf; add --format protobuf"
        );
        Ok(table)
    }
}

impl Table {
    pub fn definition(&self, source: Source) -> Definition {
        let [partition_by, columns] = [&self.partition_by, &self.column]
            .map(|fields| fields.iter().flatten().cloned().collect());
        let format = match self.format {
            Some(RecordFormat::Json) | None => Format::Json,
            Some(RecordFormat::Apache | RecordFormat::Syslog | RecordFormat::Text) => {
                Format::Apache
            }
            Some(RecordFormat::W3c) => Format::W3c,
            Some(RecordFormat::Protobuf) => Format::Protobuf,
        };
        let chosen =
            Definition { source, format, message: self.message.clone(), partition_by, columns };
        completed_definition(self.to.as_deref(), chosen)
    }

    fn layout(&self) -> Option<LineLayout> {
        match self.format? {
            RecordFormat::Syslog => Some(LineLayout::Syslog(None)),
            RecordFormat::Text => Some(LineLayout::Text(self.pattern.clone())),
            _ => self.log_format.clone().map(LineLayout::LogFormat),
        }
    }

    pub fn reader(&self, source: Source) -> Result<Reader> {
        let reader = match self.layout() {
            Some(layout) => Reader::with_layout(self.definition(source), layout)?,
            None => Reader::new(self.definition(source), self.descriptor_set.as_deref())?,
        };
        Ok(reader.with_times(&self.time_options()?)?)
    }

    pub fn time_options(&self) -> Result<TimeOptions> {
        let mut units = Vec::new();
        for given in self.time_unit.iter().flatten().flat_map(|list| list.split(',')) {
            let (name, unit) = given
                .split_once('=')
                .map_or((None, given), |(name, unit)| (Some(name.trim().to_owned()), unit));
            let unit =
                unit.parse().map_err(|cure| anyhow!("--time-unit has no unit `{unit}`; {cure}"))?;
            units.push((name, unit));
        }
        Ok(TimeOptions { zone: self.timezone.clone(), units })
    }

    /// With one thread. `to` stands in for the key, which a run may leave out.
    pub fn target(&self, to: &Path) -> Target {
        let mut target = Target::new(to);
        target.table = self.table.clone();
        target.latest_by = self.latest_by.clone();
        target
    }

    pub fn settings(&self, is_endless: bool) -> Settings {
        Settings { codec: self.parquet_compression, commit_every: self.commit_every.0, is_endless }
    }
}
