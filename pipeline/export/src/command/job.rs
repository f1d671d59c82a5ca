//! An export's flags, which are also the keys of its file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use clap::Args;
use clap::builder::BoolishValueParser;
use linerate_settings::{ClusterKeys, keys, toml_file, values};

use super::input::{Input, SourceKeys};
use super::table::{Table, TableKeys};
use crate::backend::Backend;
use crate::definition::{Format, Source};
use crate::resources::THREADS_MAX;
use crate::target::Target;

keys! {
    "Export" struct ExportKeys => ExportSettings {
        /// Exit with 1 if more than this share is rejected or mistyped [default: 1%; from a database or with --latest-by, 0]
        #[arg(value_name = "SHARE", value_parser = share)]
        max_rejected: f64,
        /// First export the table's rejected records again, after their cause has been mended
        #[arg(value_name = "true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
        retry_rejected: bool,
        /// Accept the loss of records that expired before they were exported
        #[arg(value_name = "true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
        allow_expired: bool,
        /// Go on from the checkpoint of a table that has been emptied, or has missed a database's rows
        #[arg(value_name = "true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
        allow_missing_rows: bool,
        /// For a database: how many of its newest rows each run reads again, to find late ones [default: 10000]
        #[arg(value_name = "ROWS", value_parser = values::count::<0, 100_000>)]
        since_overlap: u64,
        /// Serve Prometheus metrics here while it runs, like 127.0.0.1:9464
        #[arg(value_name = "HOST:PORT")]
        metrics: String,
        /// The threads that parse and compress [default: one for each core, up to 8; for a database, one less]
        #[arg(value_name = "N", value_parser = values::count::<1, { THREADS_MAX as u64 }>)]
        threads: u64,
        /// From one database into another: the table to write [default: the name in --table]
        #[arg(value_name = "NAME", value_parser = values::text::<200>)]
        to_table: String,
    }
}

#[derive(Args)]
pub struct ExportFlags {
    #[command(flatten)]
    source: SourceKeys,
    #[command(flatten)]
    table: TableKeys,
    #[command(flatten)]
    export: ExportKeys,
    #[command(flatten)]
    cluster: ClusterKeys,
}

impl ExportFlags {
    /// Its paths count from the file, so that it can be run from anywhere.
    fn load(path: &Path) -> Result<Self> {
        let is_named_as_job = path.extension() == Some("toml".as_ref());
        let mut keys: Self =
            toml_file::keys_in(path, "export").map_err(|error| match is_named_as_job {
                true => error,
                false => anyhow!("{error}. To export a file's records, put --input before it"),
            })?;
        keys.cluster.check_runs_nothing(path)?;
        keys.source.resolve_paths(path);
        keys.table.resolve_paths(path);
        keys.cluster.resolve_paths(path);
        Ok(keys)
    }

    /// These keys, with `base` for the rest. A source among them stands in for that of `base`.
    fn over(self, mut base: Self) -> Self {
        if self.source.input.is_some() {
            let since_column =
                base.source.since_column.filter(|_| self.source.database().is_some());
            base.source = SourceKeys { since_column, ..SourceKeys::default() };
            base.cluster = ClusterKeys { timeout: base.cluster.timeout, ..ClusterKeys::default() };
        } else if self.source.topic.is_some() {
            base.source.input = None;
            base.source.since_column = None;
        }
        let source = self.source.over(base.source);
        if source.database().is_none() {
            base.export.since_overlap = None;
        }
        Self {
            source,
            table: self.table.over(base.table),
            export: self.export.over(base.export),
            cluster: self.cluster.over(base.cluster),
        }
    }
}

/// An export's flags, merged with the keys of its file.
pub struct ExportJob {
    source: SourceKeys,
    cluster: ClusterKeys,
    pub(super) settings: ExportSettings,
    pub to: PathBuf,
    pub table: Table,
}

impl ExportJob {
    pub fn new(file: Option<&Path>, mut flags: ExportFlags) -> Result<Self> {
        let mut inputs = flags.source.input.iter().flatten().map(|input| &input.0);
        if let Some(job) = inputs.find(|path| path.extension() == Some("toml".as_ref())) {
            bail!("{} follows --input, and would be read as records; put it first", job.display());
        }
        if let Some(path) = file {
            flags = flags.over(ExportFlags::load(path)?);
        }
        let ExportFlags { source, table, export, cluster } = flags;
        let settings = export.settle();
        let table = table.resolve()?;
        let to = table
            .to
            .clone()
            .ok_or_else(|| anyhow!("it needs a table's folder or a URL; add --to DIR"))?;
        let is_from_database = source.database().is_some();
        let is_to_database = Backend::of(&to)?.is_database();
        ensure!(
            settings.to_table.is_none() || (is_from_database && is_to_database),
            "--to-table is for an export from one database into another; leave it out, or give --table"
        );
        ensure!(
            !is_from_database || table.format == Some(Format::Json),
            "a database's rows are read as JSON; leave out --format and its options"
        );
        ensure!(
            !is_from_database || table.timezone.is_none(),
            "a database's times are read as they are; leave out --timezone, or convert them in a view"
        );
        ensure!(
            is_from_database || settings.since_overlap.is_none(),
            "--since-overlap is for a database; leave it out, or give --input a postgres:// or mysql:// URL"
        );
        Ok(Self { source, cluster, settings, to, table })
    }

    /// The kind of source, which decides some of the table's columns. Several topics have no one table.
    pub fn source(&self) -> Result<Option<Source>> {
        let SourceKeys { topic, input, .. } = &self.source;
        let Some(topics) = topic else { return Ok(input.as_ref().map(|_| Source::Files)) };
        let only = topics.only().ok_or_else(|| {
            anyhow!("each topic has a table of its own; name one topic, and its folder in --to")
        })?;
        Ok(Some(Source::Topic(only.to_owned())))
    }

    pub fn is_from_database(&self) -> bool {
        self.source.database().is_some()
    }

    pub(super) fn input(&self) -> Result<Input> {
        let mut input =
            self.source.clone().input(self.cluster.clone(), self.table.table.as_deref())?;
        if let Input::Database(database) = &mut input {
            database.overlap_rows = self.settings.since_overlap;
            database.timeout = self.timeout();
        }
        Ok(input)
    }

    /// How long an outage may last.
    pub(super) fn timeout(&self) -> Duration {
        self.cluster.clone().settle().timeout.0
    }

    /// It starts the threads.
    pub(super) fn target(&self) -> Result<Target> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        // A database is loaded by a thread of its own.
        let cores = cores - usize::from(Backend::of(&self.to)?.is_database());
        let mut target = self
            .table
            .target(&self.to)
            .with_threads(self.settings.threads.map_or(cores, |threads| threads as usize));
        target.max_rejected = self.settings.max_rejected;
        target.retries_rejected = self.settings.retry_rejected == Some(true);
        target.allows_expired = self.settings.allow_expired == Some(true);
        target.allows_missing_rows = self.settings.allow_missing_rows == Some(true);
        target.worker = self.source.worker.filter(|worker| worker.count > 1);
        if let Some(input_table) = self.table.table.as_deref().filter(|_| self.is_from_database()) {
            let bare_name = input_table.split_once('.').map_or(input_table, |(_, name)| name);
            let written = self.settings.to_table.clone().unwrap_or(bare_name.to_owned());
            target.table = Backend::of(&self.to)?.is_database().then_some(written);
        }
        target.backend()?;
        Ok(target)
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    // Dividing by 100 would round, and a share that is exactly at the limit must pass.
    let number = text.trim().strip_suffix('%').map(|percent| format!("{}e-2", percent.trim()));
    values::share(number.as_deref().unwrap_or(text)).or(Err("give a share like 0.5% or 0.005"))
}
