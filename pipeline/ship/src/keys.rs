//! A shipper's flags, which are also the keys of its file.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Result, anyhow, bail, ensure};
use clap::Args;
use clap::builder::BoolishValueParser;
use linerate_client::TopicPlan;
use linerate_settings::quantity::Size;
use linerate_settings::{ClusterKeys, FilePattern, KeyValue, keys, toml_file, values};
use linerate_wire::{Compression, TOPIC_NAME_RULE, is_topic_name};
use regex::bytes::Regex;
use serde_json::Value;

use crate::job::{self, Category, Job};

/// Kafka's default for a producer's request, and just under that for a broker's batch.
const REQUEST_BYTES: Size = Size(1 << 20);
const REQUEST_BYTES_MIN: u64 = 4 << 10;
const REQUEST_BYTES_MAX: u64 = job::REQUEST_BYTES_MAX as u64;

keys! {
    "Shipping" struct ShipKeys => ShipSettings {
        /// A topic and the files for it, like 'web=/var/log/nginx/access.log*'. May be repeated
        #[arg(value_name = "TOPIC=PATTERN")]
        input: Vec<CategoryInput>,
        /// The folder in which it keeps its position. Each shipper needs its own
        #[arg(value_name = "DIR")]
        state: PathBuf,
        /// Go on as the files grow and rotate, until Ctrl-C or SIGTERM
        #[arg(value_name = "true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
        follow: bool = "false",
        /// A line that does not match this joins the one before, like '^\d{4}-'. With TOPIC= in front it is for one topic. May be repeated
        #[arg(value_name = "[TOPIC=]REGEX")]
        multiline_start: Vec<String>,
        /// Of each batch [default: none]
        #[arg(ignore_case = true)]
        compression: Compression,
        /// The most that one request holds. A line must be 1KiB shorter [default: 1MiB]
        #[arg(value_name = "SIZE", value_parser = values::size::<REQUEST_BYTES_MIN, REQUEST_BYTES_MAX>)]
        max_request_size: Size,
        /// For a topic that has to be created
        #[arg(value_name = "N", value_parser = values::count::<1, 50_000>)]
        partitions: u64 = "16",
        /// For a topic that has to be created [default: 3, or as many as there are brokers]
        #[arg(value_name = "N", value_parser = values::count::<1, 100>)]
        replication_factor: u64,
        /// Serve Prometheus metrics here while it runs, like 127.0.0.1:9464
        #[arg(value_name = "HOST:PORT")]
        metrics: String,
    }
}

#[derive(Args)]
pub struct ShipFlags {
    #[command(flatten)]
    shipping: ShipKeys,
    #[command(flatten)]
    cluster: ClusterKeys,
}

/// What a shipper takes from the client properties, beside how to reach the cluster.
#[derive(Default, Args)]
struct ProducerProperties {
    #[arg(long, ignore_case = true)]
    compression: Option<Compression>,
    #[arg(long, value_parser = values::size::<1024, { i32::MAX as u64 }>)]
    max_request_size: Option<Size>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct CategoryInput {
    topic: String,
    pattern: FilePattern,
}

impl FromStr for CategoryInput {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('=').map(|(topic, pattern)| (topic.trim(), pattern.trim())) {
            Some((topic, pattern)) if is_topic_name(topic) && !pattern.is_empty() => {
                Ok(Self { topic: topic.to_owned(), pattern: FilePattern(pattern.into()) })
            }
            _ => Err(format!(
                "write it like 'web=/var/log/access.log*', in quotes; a topic's name is {TOPIC_NAME_RULE}"
            )),
        }
    }
}

impl KeyValue for CategoryInput {
    fn to_json(&self) -> Value {
        format!("{}={}", self.topic, self.pattern.0.display()).into()
    }

    fn resolve_path(&mut self, file: &Path) {
        self.pattern.resolve_path(file);
    }
}

impl Job {
    /// From the flags, with the keys of `file` for the rest.
    pub fn new(file: Option<&Path>, flags: ShipFlags) -> Result<Self> {
        let ShipFlags { mut shipping, mut cluster } = flags;
        if let Some(path) = file {
            let mut base: ShipFlags = toml_file::keys_in(path, "ship")?;
            base.cluster.check_runs_nothing(path)?;
            base.shipping.resolve_paths(path);
            base.cluster.resolve_paths(path);
            shipping = shipping.over(base.shipping);
            cluster = cluster.over(base.cluster);
        }
        let keys = shipping.settle();
        let categories = categories(&keys)?;
        let state = keys
            .state
            .ok_or_else(|| anyhow!("it needs a folder for its position; add --state DIR"))?;
        let (cluster, properties): (_, ProducerProperties) = cluster.resolve()?;
        let request_bytes =
            keys.max_request_size.or(properties.max_request_size).unwrap_or(REQUEST_BYTES);
        Ok(Self {
            cluster,
            categories,
            new_topic: TopicPlan {
                partitions: keys.partitions as i32,
                replicas: keys.replication_factor.map(|replicas| replicas as i16),
                settings: Default::default(),
            },
            state,
            follows: keys.follow,
            compression: keys.compression.or(properties.compression).unwrap_or_default(),
            request_bytes_max: request_bytes.0.clamp(REQUEST_BYTES_MIN, REQUEST_BYTES_MAX) as usize,
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            metrics: keys.metrics,
        })
    }
}

fn categories(keys: &ShipSettings) -> Result<Vec<Category>> {
    let mut categories = Vec::<Category>::new();
    for CategoryInput { topic, pattern } in keys.input.iter().flatten() {
        pattern.check()?;
        match categories.iter_mut().find(|category| category.topic == *topic) {
            Some(category) => category.patterns.push(pattern.0.clone()),
            None => categories.push(Category {
                topic: topic.clone(),
                patterns: vec![pattern.0.clone()],
                multiline_start: None,
            }),
        }
    }
    ensure!(!categories.is_empty(), "it has nothing to read; add --input 'TOPIC=PATTERN'");
    for given in keys.multiline_start.iter().flatten() {
        let own = given
            .split_once('=')
            .filter(|(name, _)| categories.iter().any(|category| category.topic == *name));
        if let (None, Some((name, _))) =
            (own, given.split_once("=^").filter(|(name, _)| is_topic_name(name)))
        {
            bail!(
                "--multiline-start is for the topic `{name}`, which no --input has; check its spelling"
            );
        }
        let start = Regex::new(own.map_or(given, |(_, pattern)| pattern)).map_err(|error| {
            let cause = error
                .to_string()
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: ")
                .to_owned();
            anyhow!(
                "--multiline-start is not a regular expression: {cause}; write it like '^\\d{{4}}-'"
            )
        })?;
        for category in &mut categories {
            if own.map_or(category.multiline_start.is_none(), |(name, _)| category.topic == name) {
                category.multiline_start = Some(start.clone());
            }
        }
    }
    Ok(categories)
}
