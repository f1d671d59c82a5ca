//! The keys that say what an export reads.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::builder::BoolishValueParser;
use jiff::Timestamp;
use linerate_client::Share;
use linerate_consume::{FetchKeys, Fetching};
use linerate_settings::quantity::Size;
use linerate_settings::{
    Bound, ClusterAccess, ClusterKeys, FilePattern, is_url, keys, values, without_credentials,
};

use super::topic_choice::TopicChoice;
use crate::backend::Backend;
use crate::source::DatabaseInput;

keys! {
    "Source" struct SourceKeys => ExportSource {
        /// Plain, gzip, xz or zstd. Patterns like 'logs/*.gz' are expanded. Or a database, like postgres://user@host/db, with --table and --since-column
        #[arg(value_name = "FILE|URL", num_args = 1..)]
        input: Vec<FilePattern>,
        /// For a database: a column of times or integers that rises with each new or changed row
        #[arg(value_name = "COLUMN", value_parser = values::text::<64>)]
        since_column: String,
        /// A topic. With a list like a,b or a regular expression like 'logs-.*', each lands in its own folder or table
        #[arg(value_name = "NAMES")]
        topic: TopicChoice,
        /// Take this share of the partitions, beside other exports to the same table. Count from 0 or from 1
        #[arg(value_name = "I/N")]
        worker: Share,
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
        /// The most that one fetch takes from one partition [default: 1MiB]
        #[arg(value_name = "SIZE", value_parser = values::size::<1, { 16 << 20 }>)]
        fetch_size: Size,
        /// Accept gaps between offsets, in a topic that was compacted or does not tell its cleanup.policy
        #[arg(value_name = "true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
        compacted: bool,
    }
}

pub(super) enum Input {
    /// Files or patterns.
    Files {
        patterns: Vec<PathBuf>,
        follows: bool,
    },
    Database(DatabaseInput),
    Topics(Box<TopicInput>),
}

pub(super) struct TopicInput {
    pub(super) choice: TopicChoice,
    pub(super) cluster: ClusterAccess,
    pub(super) fetching: Fetching,
    pub(super) from: Option<Bound>,
    pub(super) until: Option<Bound>,
    pub(super) follows: bool,
}

impl SourceKeys {
    /// The URL in `--input`, if that is a database.
    pub(super) fn database(&self) -> Option<&PathBuf> {
        self.input.iter().flatten().map(|input| &input.0).find(|input| is_url(input))
    }

    /// `table` is the value of `--table`.
    pub(super) fn input(mut self, cluster: ClusterKeys, table: Option<&str>) -> Result<Input> {
        let follows = self.follow.take() == Some(true);
        let database = self.database().cloned();
        let patterns = self.input.take();
        let since_column = self.since_column.take();
        let only_timeout = ClusterKeys { timeout: cluster.timeout, ..ClusterKeys::default() };
        let is_for_topic = self != Self::default() || cluster != only_timeout;
        ensure!(
            database.is_some() || since_column.is_none(),
            "--since-column is for a database; leave it out, or give --input a postgres:// or mysql:// URL"
        );
        if is_for_topic {
            ensure!(
                patterns.is_none(),
                "--brokers, --topic, --from, --until, --worker, --io and the client's settings are for a topic; \
                 leave out either them or --input"
            );
            return Ok(Input::Topics(Box::new(self.topics(cluster, follows)?)));
        }
        let Some(patterns) = patterns else {
            bail!(
                "it has nothing to read; give --input FILE..., or --brokers HOST:PORT and --topic NAME"
            )
        };
        let Some(url) = database else {
            if follows {
                patterns.iter().try_for_each(FilePattern::check)?;
            }
            let patterns = patterns.into_iter().map(|pattern| pattern.0).collect();
            return Ok(Input::Files { patterns, follows });
        };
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
        Ok(Input::Database(DatabaseInput::new(url, table.to_owned(), since_column)))
    }

    fn topics(self, cluster: ClusterKeys, follows: bool) -> Result<TopicInput> {
        let Self { topic, from, until, fetch_size, compacted, .. } = self;
        ensure!(!follows || until.is_none(), "--follow has no end; leave out either it or --until");
        ensure!(
            !matches!(from, Some(Bound::Time(time)) if time > Timestamp::now()),
            "--from is still to come, so its offsets are not known; run it then, or give a zone if it is not UTC"
        );
        let Some(choice) = topic else {
            bail!("it needs a cluster and a topic; add --brokers HOST:PORT and --topic NAME")
        };
        let (cluster, in_properties) = cluster.resolve()?;
        let fetching = FetchKeys { fetch_size, compacted, ..FetchKeys::default() }
            .over(in_properties)
            .settle();
        Ok(TopicInput { choice, cluster, fetching, from, until, follows })
    }
}
