//! An export's flags, which are also the keys of its file.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use clap::Args;
use clap::builder::BoolishValueParser;
use jiff::Timestamp;
use linerate_export::Source;

use crate::bound::Bound;
use crate::declare::keys;
use crate::keys::{GeneralKeys, Keys, RangeKeys, ReadKeys, Table, TableKeys};
use crate::quantity::{Size, Span};
use crate::resolve::resolve;
use crate::scenario::{Role, Scenario};
use crate::scenario_file::DEFAULT_SCENARIO;
use crate::ship_job::check_pattern;
use crate::{toml_file, values};

keys! {
    "Source" struct SourceKeys => ExportSource {
        /// Plain, gzip, xz or zstd. Patterns like 'logs/*.gz' are expanded
        #[arg(value_name = "FILE", num_args = 1..)]
        input: Vec<PathBuf>,
        /// The cluster to read, like host1:9092,host2:9092
        #[arg(value_name = "HOST:PORT,...", value_parser = values::brokers, visible_alias = "bootstrap-server")]
        brokers: String,
        /// The topic to read
        #[arg(value_name = "NAME", value_parser = values::topics)]
        topic: String,
        /// Go on as the topic or the files grow, until Ctrl-C or SIGTERM
        #[arg(value_name = "true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
        follow: bool,
        /// Where a new table starts in each partition: an offset, or a time like 2026-01-13T06:00:00Z or '1h ago' [default: start]
        #[arg(value_name = "OFFSET|TIME")]
        from: Bound,
        /// The first offset or time that is left out [default: end]
        #[arg(value_name = "OFFSET|TIME")]
        until: Bound,
        /// Kafka client properties, for TLS and SASL
        #[arg(value_name = "FILE", visible_alias = "command-config")]
        client_config: PathBuf,
        /// For OAUTHBEARER: run this with sh whenever a token is needed. It prints the token
        #[arg(value_name = "COMMAND")]
        token_command: String,
        /// How long to go on trying at the start, and after a failure [default: 30s]
        #[arg(value_name = "TIME", value_parser = values::duration)]
        timeout: Span,
        /// The most that one fetch takes from one partition [default: 1MiB]
        #[arg(value_name = "SIZE", value_parser = values::size::<1, { 16 << 20 }>)]
        fetch_size: Size,
        /// Accept gaps between offsets, in a topic that was compacted or does not tell its cleanup.policy
        #[arg(value_name = "true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
        compacted: bool,
        /// How to do the I/O with the cluster [default: auto]
        #[arg(ignore_case = true)]
        io: values::IoChoice,
    }
}

#[derive(Args)]
pub struct ExportKeys {
    /// Exit with 1 if more than this share is rejected, like 0.5% [default: only if all is]
    #[arg(long, value_name = "SHARE", value_parser = share, allow_negative_numbers = true)]
    max_rejected: Option<f64>,
    /// Serve Prometheus metrics here while it runs, like 127.0.0.1:9464
    #[arg(long, value_name = "HOST:PORT")]
    metrics: Option<String>,
    #[command(flatten)]
    source: SourceKeys,
    #[command(flatten)]
    table: TableKeys,
}

pub enum ExportInput {
    Files(Vec<PathBuf>),
    /// Files to follow.
    Patterns(Vec<PathBuf>),
    /// It is read as by `consume`.
    Topic {
        scenario: Box<Scenario>,
        follows: bool,
    },
}

/// An export's keys, merged with those of its file.
pub struct ExportJob {
    source: SourceKeys,
    pub to: PathBuf,
    pub table: Table,
    pub max_rejected: Option<f64>,
    pub metrics: Option<String>,
}

impl ExportJob {
    pub fn new(file: Option<&Path>, flags: ExportKeys) -> Result<Self> {
        let ExportKeys { mut max_rejected, mut metrics, mut source, mut table } = flags;
        if let Some(job) =
            source.input.iter().flatten().find(|path| path.extension() == Some("toml".as_ref()))
        {
            bail!("{} follows --input, and would be read as records; put it first", job.display());
        }
        if let Some(path) = file {
            let mut base = load(path)?;
            // A source in the flags stands in for the file's.
            if source.input.is_some() {
                base.source = SourceKeys::default();
            } else if source.topic.is_some() {
                base.source.input = None;
            }
            (source, table) = (source.over(base.source), table.over(base.table));
            (max_rejected, metrics) =
                (max_rejected.or(base.max_rejected), metrics.or(base.metrics));
        }
        let table = table.resolve()?;
        let to =
            table.to.clone().ok_or_else(|| anyhow!("it needs a table's folder; add --to DIR"))?;
        ensure!(
            !to.to_string_lossy().contains("://"),
            "{} is a URL, and a table needs a file system that can rename; give --to a folder",
            to.display()
        );
        Ok(Self { source, to, table, max_rejected, metrics })
    }

    /// The kind of source, which decides some of the table's columns.
    pub fn source(&self) -> Option<Source> {
        let SourceKeys { topic, input, .. } = &self.source;
        topic.clone().map(Source::Topic).or(input.as_ref().map(|_| Source::Files))
    }

    pub fn input(&self) -> Result<ExportInput> {
        self.source.clone().input()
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

impl SourceKeys {
    fn input(mut self) -> Result<ExportInput> {
        let follows = self.follow.take() == Some(true);
        let (files, is_for_topic) = (self.input.take(), self != Self::default());
        if !is_for_topic {
            let Some(patterns) = files else {
                bail!(
                    "it has nothing to read; give --input FILE..., or --brokers HOST:PORT and --topic NAME"
                )
            };
            if follows {
                patterns.iter().try_for_each(|pattern| check_pattern(pattern))?;
                return Ok(ExportInput::Patterns(patterns));
            }
            return expand(&patterns).map(ExportInput::Files);
        }
        ensure!(
            files.is_none(),
            "--brokers, --topic, --from, --until, --io and the client's settings are for a topic; \
             leave out either them or --input"
        );
        ensure!(
            !follows || self.until.is_none(),
            "--follow has no end; leave out either it or --until"
        );
        ensure!(
            !matches!(self.from, Some(Bound::Time(time)) if time > Timestamp::now()),
            "--from is still to come, so its offsets are not known; run it then, or give a zone if it is not UTC"
        );
        ensure!(
            self.topic.as_ref().is_none_or(|names| !names.contains(',')),
            "a table holds one topic; export each to its own"
        );
        let ExportSource {
            brokers,
            topic,
            client_config,
            token_command,
            timeout,
            fetch_size,
            compacted,
            io,
            from,
            until,
            ..
        } = self.settle();
        let keys = Keys {
            general: GeneralKeys {
                brokers,
                topic,
                client_config,
                token_command,
                timeout,
                io,
                ..GeneralKeys::default()
            },
            read: ReadKeys { fetch_size, compacted, ..ReadKeys::default() },
            range: RangeKeys { from, until, expect: None },
            ..Keys::default()
        };
        let scenario = resolve(Role::Consume, Path::new(DEFAULT_SCENARIO), keys)?;
        Ok(ExportInput::Topic { scenario: Box::new(scenario), follows })
    }
}

/// What matches nothing is kept, so that it is reported as missing.
fn expand(patterns: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for pattern in patterns {
        let found = linerate_logfiles::expand(pattern).collect::<Result<Vec<_>, _>>();
        let found = found.map_err(|(path, cause)| {
            anyhow!(
                "cannot list {}: {cause}; give --input files that this user may read",
                path.display()
            )
        })?;
        paths.extend(if found.is_empty() { vec![pattern.clone()] } else { found });
    }
    Ok(paths)
}

fn share(text: &str) -> Result<f64, &'static str> {
    // Dividing by 100 would round, and a share that is exactly at the limit must pass.
    let number = text.trim().strip_suffix('%').map(|percent| format!("{}e-2", percent.trim()));
    values::share(number.as_deref().unwrap_or(text)).or(Err("give a share like 0.5% or 0.005"))
}
