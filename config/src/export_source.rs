//! The keys that say what an export reads.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::builder::BoolishValueParser;
use jiff::Timestamp;
use linerate_export::{Backend, DatabaseInput, is_url, without_credentials};

use crate::bound::Bound;
use crate::declare::keys;
use crate::keys::{GeneralKeys, Keys, RangeKeys, ReadKeys};
use crate::quantity::{Size, Span};
use crate::resolve::resolve;
use crate::scenario::{Role, Scenario};
use crate::scenario_file::DEFAULT_SCENARIO;
use crate::ship_job::check_pattern;
use crate::topic_choice::TopicChoice;
use crate::values;
use crate::workers::Worker;

keys! {
    "Source" struct SourceKeys => ExportSource {
        /// Plain, gzip, xz or zstd. Patterns like 'logs/*.gz' are expanded. Or a database, like postgres://user@host/db, with --table and --since-column
        #[arg(value_name = "FILE|URL", num_args = 1..)]
        input: Vec<PathBuf>,
        /// For a database: a column of times or integers that rises with each new or changed row
        #[arg(value_name = "COLUMN", value_parser = values::text::<64>)]
        since_column: String,
        /// The cluster to read, like host1:9092,host2:9092
        #[arg(value_name = "HOST:PORT,...", value_parser = values::brokers, visible_alias = "bootstrap-server")]
        brokers: String,
        /// A topic. With a list like a,b or a regular expression like 'logs-.*', each lands in its own folder or table
        #[arg(value_name = "NAMES")]
        topic: TopicChoice,
        /// Take this share of the partitions, beside other exports to the same table. Count from 0 or from 1
        #[arg(value_name = "I/N")]
        worker: Worker,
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
        /// How long to go on trying at the start and after a failure, of the source or the destination
        #[arg(value_name = "TIME", value_parser = values::duration)]
        timeout: Span = "30s",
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

pub enum ExportInput {
    /// Files or patterns, to be read once.
    Files(Vec<PathBuf>),
    /// Files to follow.
    Patterns(Vec<PathBuf>),
    Database(DatabaseInput),
    /// They are read as by `consume`.
    Topics {
        topics: TopicChoice,
        scenario: Box<Scenario>,
        follows: bool,
    },
}

impl SourceKeys {
    /// The URL in `--input`, if that is a database.
    pub(crate) fn database(&self) -> Option<&PathBuf> {
        self.input.iter().flatten().find(|input| is_url(input))
    }

    /// `table` is the value of `--table`.
    pub(crate) fn input(mut self, table: Option<&str>) -> Result<ExportInput> {
        let follows = self.follow.take() == Some(true);
        let database = self.database().cloned();
        let files = self.input.take();
        let since_column = self.since_column.take();
        let is_for_topic = self != Self { timeout: self.timeout, ..Self::default() };
        ensure!(
            database.is_some() || since_column.is_none(),
            "--since-column is for a database; leave it out, or give --input a postgres:// or mysql:// URL"
        );
        if !is_for_topic {
            let Some(patterns) = files else {
                bail!(
                    "it has nothing to read; give --input FILE..., or --brokers HOST:PORT and --topic NAME"
                )
            };
            if let Some(url) = database {
                ensure!(
                    Backend::of(&url)?.is_database(),
                    "--input cannot read {}; give local files, or a postgres:// or mysql:// URL",
                    without_credentials(&url)
                );
                ensure!(
                    patterns.len() == 1,
                    "a database is the only input of its export; give --input just its URL"
                );
                ensure!(
                    !follows,
                    "a database is read once in each run; leave out --follow, and run the export from a timer"
                );
                let Some((table, since_column)) = table.zip(since_column) else {
                    bail!(
                        "a database needs a table, and a column that rises with each change; add --table NAME and --since-column COLUMN"
                    )
                };
                return Ok(ExportInput::Database(DatabaseInput::new(
                    url,
                    table.to_owned(),
                    since_column,
                )));
            }
            if follows {
                patterns.iter().try_for_each(|pattern| check_pattern(pattern))?;
                return Ok(ExportInput::Patterns(patterns));
            }
            return Ok(ExportInput::Files(patterns));
        }
        ensure!(
            files.is_none(),
            "--brokers, --topic, --from, --until, --worker, --io and the client's settings are for a topic; \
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
        let given_timeout = self.timeout;
        let ExportSource {
            brokers,
            topic,
            client_config,
            token_command,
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
                // The export chooses the topics itself.
                topic: topic.as_ref().map(|_| "chosen".to_owned()),
                client_config,
                token_command,
                timeout: given_timeout,
                io,
                ..GeneralKeys::default()
            },
            read: ReadKeys { fetch_size, compacted, ..ReadKeys::default() },
            range: RangeKeys { from, until, expect: None },
            ..Keys::default()
        };
        let scenario = resolve(Role::Consume, Path::new(DEFAULT_SCENARIO), keys)?;
        let topics = topic.expect("a scenario to consume has a topic");
        Ok(ExportInput::Topics { topics, scenario: Box::new(scenario), follows })
    }
}
