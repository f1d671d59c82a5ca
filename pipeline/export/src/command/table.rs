//! The table that an export writes, whether on its own or as a run's consumer.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use linerate_settings::quantity::Span;
use linerate_settings::values::{duration, text};
use linerate_settings::{KeyValue, keys, plain_key_values};
use serde_json::{Value, json};

use crate::definition::{Definition, Fields, Format, Source};
use crate::destination::{Codec, completed_definition};
use crate::format::{Reader, TimeOptions};
use crate::pipeline::Settings;
use crate::target::Target;

keys! {
    "Table" struct TableKeys => Table {
        /// A folder, or a URL like s3://bucket/path, hdfs://namenode:8020/path, postgres://user@host/db or mysql://user@host/db. In a run, any key here makes the consumer export, and this one keeps the table
        #[arg(value_name = "DIR|URL")]
        to: PathBuf => Incidental,
        /// The table in a database, like events or logs.events. {topic} stands for the topic's name [default: {topic}]
        #[arg(value_name = "NAME", value_parser = text::<200>)]
        table: String => Incidental,
        /// In a database, keep only the latest row for each value of this --column. A tombstone deletes it
        #[arg(value_name = "COLUMN", value_parser = text::<64>)]
        latest_by: String,
        /// One level of folders, like 'ts=date($.TimeStamp)' or 'stackid=$.Properties.StackId'. May be repeated
        #[arg(value_name = "NAME=PATH")]
        partition_by: Vec<Fields>,
        /// Beside the raw record, like 'status=$.Status:int' or 'id=@key'. Types: string, int, double, boolean, timestamp, date. May be repeated
        #[arg(value_name = "NAME=PATH[:TYPE]")]
        column: Vec<Fields>,
        /// How the records are written [default: json, or what --log-format or --pattern needs]
        #[arg(ignore_case = true)]
        format: Format,
        /// The server's own Apache LogFormat or nginx log_format, like '%h %l %u %t "%r" %>s %b %D'
        #[arg(value_name = "FORMAT", value_parser = format_text, allow_hyphen_values = true)]
        log_format: String,
        /// For text: a regular expression whose named groups are the fields, like '^(?<time>\S+) (?<level>\w+)'
        #[arg(value_name = "REGEX", value_parser = format_text, allow_hyphen_values = true)]
        pattern: String,
        /// The zone of times that have none, like Europe/Paris or +01:00 [default: the table's; for a new one, this machine's]
        #[arg(value_name = "ZONE", value_parser = text::<100>, allow_hyphen_values = true)]
        timezone: String,
        /// The unit of counts since 1970: days, s, ms, us or ns. With NAME= in front it is for one field. May be repeated [default: by their size]
        #[arg(value_name = "[NAME=]UNIT")]
        time_unit: Vec<String>,
        /// For protobuf, from `protoc --include_imports --descriptor_set_out=FILE`
        #[arg(value_name = "FILE")]
        descriptor_set: PathBuf => Presence,
        /// The records' type, if the descriptor set has several
        #[arg(value_name = "NAME")]
        message: String,
        /// How long a record may wait for its commit. A longer time makes larger files
        #[arg(value_name = "TIME", value_parser = duration)]
        commit_every: Span = "5s",
        /// snappy or zstd
        #[arg(value_name = "CODEC")]
        parquet_compression: Codec = "snappy",
    }
}

plain_key_values!(Codec, Format);

impl KeyValue for Fields {
    fn to_json(&self) -> Value {
        json!(self)
    }

    fn list_to_json(lists: &[Self]) -> Value {
        Self::from_iter(lists.iter().cloned()).to_json()
    }
}

fn format_text(text: &str) -> Result<String, &'static str> {
    (1..=16 << 10)
        .contains(&text.len())
        .then(|| text.to_owned())
        .ok_or("give 1 byte to 16 KiB of text")
}

impl TableKeys {
    /// Settles the keys, with the format that they imply.
    pub fn resolve(self) -> Result<Table> {
        let mut table = self.settle();
        let needs = [
            (table.log_format.is_some(), "--log-format", Format::Apache),
            (table.pattern.is_some(), "--pattern", Format::Text),
        ];
        for (_, flag, format) in needs.into_iter().filter(|(is_given, ..)| *is_given) {
            ensure!(
                *table.format.get_or_insert(format) == format,
                "{flag} is for --format {}; give that format, or leave {flag} out",
                format.name()
            );
        }
        table.format.get_or_insert(Format::Json);
        Ok(table)
    }
}

impl Table {
    pub fn definition(&self, source: Source) -> Definition {
        let [partition_by, columns] = [&self.partition_by, &self.column]
            .map(|fields| fields.iter().flatten().cloned().collect());
        let chosen = Definition {
            log_format: self.log_format.clone(),
            pattern: self.pattern.clone(),
            message: self.message.clone(),
            partition_by,
            columns,
            ..Definition::new(source, self.format.unwrap_or(Format::Json))
        };
        completed_definition(self.to.as_deref(), chosen)
    }

    pub fn reader(&self, source: Source) -> Result<Reader> {
        let reader = Reader::new(self.definition(source), self.descriptor_set.as_deref())?;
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
