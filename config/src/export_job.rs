//! An export's flags, which are also the keys of its file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use clap::Args;
use clap::builder::BoolishValueParser;
use linerate_export::{Backend, Source, THREADS_MAX, Target, Worker};

use crate::export_source::{ExportInput, SourceKeys};
use crate::keys::{Table, TableKeys};
use crate::values::RecordFormat;
use crate::{toml_file, values};

#[derive(Args)]
pub struct ExportKeys {
    /// Exit with 1 if more than this share is rejected or mistyped [default: 1%; from a database or with --latest-by, 0]
    #[arg(long, value_name = "SHARE", value_parser = share, allow_negative_numbers = true)]
    max_rejected: Option<f64>,
    /// First export the table's rejected records again, after their cause has been mended
    #[arg(long, value_name = "true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    retry_rejected: Option<bool>,
    /// Accept the loss of records that expired before they were exported
    #[arg(long, value_name = "true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    allow_expired: Option<bool>,
    /// Go on from the checkpoint of a table that has been emptied or restored, or has missed a database's rows
    #[arg(long, value_name = "true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    allow_missing_rows: Option<bool>,
    /// For a database: how many of its newest rows each run reads again, to find late ones [default: 10000]
    #[arg(long, value_name = "ROWS", value_parser = values::count::<0, 100_000>, allow_negative_numbers = true)]
    since_overlap: Option<u64>,
    /// Serve Prometheus metrics here while it runs, like 127.0.0.1:9464
    #[arg(long, value_name = "HOST:PORT")]
    metrics: Option<String>,
    /// The threads that parse and compress [default: one for each core, up to 8; for a database, one less]
    #[arg(long, value_name = "N", value_parser = values::count::<1, { THREADS_MAX as u64 }>, allow_negative_numbers = true)]
    threads: Option<u64>,
    /// From one database into another: the table to write [default: the name in --table]
    #[arg(long, value_name = "NAME", value_parser = values::text::<200>)]
    to_table: Option<String>,
    #[command(flatten)]
    source: SourceKeys,
    #[command(flatten)]
    table: TableKeys,
}

/// An export's keys, merged with those of its file.
pub struct ExportJob {
    source: SourceKeys,
    threads: Option<u64>,
    to_table: Option<String>,
    retries_rejected: bool,
    allows_expired: bool,
    allows_missing_rows: bool,
    since_overlap: Option<u64>,
    pub to: PathBuf,
    pub table: Table,
    pub max_rejected: Option<f64>,
    pub metrics: Option<String>,
}

impl ExportJob {
    pub fn new(file: Option<&Path>, flags: ExportKeys) -> Result<Self> {
        let ExportKeys {
            mut max_rejected,
            mut retry_rejected,
            mut allow_expired,
            mut allow_missing_rows,
            mut since_overlap,
            mut metrics,
            mut threads,
            mut to_table,
            mut source,
            mut table,
        } = flags;
        if let Some(job) =
            source.input.iter().flatten().find(|path| path.extension() == Some("toml".as_ref()))
        {
            bail!("{} follows --input, and would be read as records; put it first", job.display());
        }
        if let Some(path) = file {
            let mut base = load(path)?;
            // A source in the flags stands in for the file's.
            if source.input.is_some() {
                let since_column = base.source.since_column.filter(|_| source.database().is_some());
                base.source = SourceKeys {
                    since_column,
                    timeout: base.source.timeout,
                    ..SourceKeys::default()
                };
            } else if source.topic.is_some() {
                base.source.input = None;
                base.source.since_column = None;
            }
            source = source.over(base.source);
            table = table.over(base.table);
            max_rejected = max_rejected.or(base.max_rejected);
            retry_rejected = retry_rejected.or(base.retry_rejected);
            allow_expired = allow_expired.or(base.allow_expired);
            allow_missing_rows = allow_missing_rows.or(base.allow_missing_rows);
            since_overlap =
                since_overlap.or(base.since_overlap.filter(|_| source.database().is_some()));
            metrics = metrics.or(base.metrics);
            threads = threads.or(base.threads);
            to_table = to_table.or(base.to_table);
        }
        let table = table.resolve()?;
        let to = table
            .to
            .clone()
            .ok_or_else(|| anyhow!("it needs a table's folder or a URL; add --to DIR"))?;
        let is_from_database = source.database().is_some();
        let is_to_database = Backend::of(&to)?.is_database();
        ensure!(
            to_table.is_none() || (is_from_database && is_to_database),
            "--to-table is for an export from one database into another; leave it out, or give --table"
        );
        ensure!(
            !is_from_database || table.format == Some(RecordFormat::Json),
            "a database's rows are read as JSON; leave out --format and its options"
        );
        ensure!(
            !is_from_database || table.timezone.is_none(),
            "a database's times are read as they are; leave out --timezone, or convert them in a view"
        );
        ensure!(
            is_from_database || since_overlap.is_none(),
            "--since-overlap is for a database; leave it out, or give --input a postgres:// or mysql:// URL"
        );
        Ok(Self {
            source,
            threads,
            to_table,
            retries_rejected: retry_rejected == Some(true),
            allows_expired: allow_expired == Some(true),
            allows_missing_rows: allow_missing_rows == Some(true),
            since_overlap,
            to,
            table,
            max_rejected,
            metrics,
        })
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

    pub fn input(&self) -> Result<ExportInput> {
        let mut input = self.source.clone().input(self.table.table.as_deref())?;
        if let ExportInput::Database(database) = &mut input {
            database.overlap_rows = self.since_overlap;
            database.timeout = self.timeout();
        }
        Ok(input)
    }

    /// How long an outage may last.
    pub fn timeout(&self) -> Duration {
        self.source.clone().settle().timeout.0
    }

    /// It starts the threads.
    pub fn target(&self) -> Result<Target> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        // A database is loaded by a thread of its own.
        let cores = cores - usize::from(Backend::of(&self.to)?.is_database());
        let mut target = self
            .table
            .target(&self.to)
            .with_threads(self.threads.map_or(cores, |threads| threads as usize));
        target.max_rejected = self.max_rejected;
        target.retries_rejected = self.retries_rejected;
        target.allows_expired = self.allows_expired;
        target.allows_missing_rows = self.allows_missing_rows;
        target.worker = self
            .source
            .worker
            .map(|worker| Worker { index: worker.0.index, count: worker.0.count })
            .filter(|worker| worker.count > 1);
        if let Some(input_table) = self.table.table.as_deref().filter(|_| self.is_from_database()) {
            let bare_name = input_table.split_once('.').map_or(input_table, |(_, name)| name);
            let written = self.to_table.clone().unwrap_or(bare_name.to_owned());
            target.table = Backend::of(&self.to)?.is_database().then_some(written);
        }
        target.backend()?;
        Ok(target)
    }
}

/// Its paths count from the file, so that it can be run from anywhere.
fn load(path: &Path) -> Result<ExportKeys> {
    let mut keys: ExportKeys = toml_file::keys_in(path, "export")?;
    ensure!(
        keys.source.token_command.is_none(),
        "{}: a file may not run commands; give --token-command as a flag",
        path.display()
    );
    keys.source.resolve_paths(path);
    keys.table.resolve_paths(path);
    Ok(keys)
}

fn share(text: &str) -> Result<f64, &'static str> {
    // Dividing by 100 would round, and a share that is exactly at the limit must pass.
    let number = text.trim().strip_suffix('%').map(|percent| format!("{}e-2", percent.trim()));
    values::share(number.as_deref().unwrap_or(text)).or(Err("give a share like 0.5% or 0.005"))
}
