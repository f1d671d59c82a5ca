//! A shipper's flags, which are also the keys of its file.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Result, anyhow, bail, ensure};
use clap::builder::BoolishValueParser;
use linerate_client::TopicPlan;
use linerate_ring::Io;
use linerate_ship::{Category, Job};
use linerate_wire::{TOPIC_NAME_RULE, is_topic_name};
use regex::bytes::Regex;
use serde_json::Value;

use crate::cluster::ClusterFlags;
use crate::declare::keys;
use crate::key_value::KeyValue;
use crate::quantity::{Size, Span};
use crate::{toml_file, values};

/// Kafka's default for a producer's request, and just under that for a broker's batch.
const REQUEST_BYTES: Size = Size(1 << 20);
const REQUEST_BYTES_MIN: u64 = 4 << 10;
const REQUEST_BYTES_MAX: u64 = linerate_ship::REQUEST_BYTES_MAX as u64;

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
        compression: values::Compression,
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
        /// The cluster, like host1:9092,host2:9092
        #[arg(value_name = "HOST:PORT,...", value_parser = values::brokers, visible_alias = "bootstrap-server")]
        brokers: String,
        /// Kafka client properties: TLS, SASL, compression.type and max.request.size
        #[arg(value_name = "FILE", visible_alias = "command-config")]
        client_config: PathBuf,
        /// For OAUTHBEARER: run this with sh whenever a token is needed. It prints the token
        #[arg(value_name = "COMMAND")]
        token_command: String,
        /// How long to go on trying after a failure. With --follow, the wait before a deleted topic is created again [default: 30s]
        #[arg(value_name = "TIME", value_parser = values::duration)]
        timeout: Span,
        /// How to do the I/O with the cluster [default: auto]
        #[arg(ignore_case = true)]
        io: values::IoChoice,
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct CategoryInput {
    topic: String,
    pattern: PathBuf,
}

impl FromStr for CategoryInput {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('=').map(|(topic, pattern)| (topic.trim(), pattern.trim())) {
            Some((topic, pattern)) if is_topic_name(topic) && !pattern.is_empty() => {
                Ok(Self { topic: topic.to_owned(), pattern: pattern.into() })
            }
            _ => Err(format!(
                "write it like 'web=/var/log/access.log*', in quotes; a topic's name is {TOPIC_NAME_RULE}"
            )),
        }
    }
}

impl KeyValue for Vec<CategoryInput> {
    fn to_json(&self) -> Value {
        self.iter().map(|input| format!("{}={}", input.topic, input.pattern.display())).collect()
    }

    fn resolve_path(&mut self, file: &Path) {
        let mut patterns = Vec::from_iter(self.iter().map(|input| input.pattern.clone()));
        patterns.resolve_path(file);
        self.iter_mut().zip(patterns).for_each(|(input, pattern)| input.pattern = pattern);
    }
}

impl KeyValue for Vec<String> {
    fn to_json(&self) -> Value {
        self.clone().into()
    }
}

pub struct ShipJob {
    pub job: Job,
    pub io: Option<Io>,
    pub metrics: Option<String>,
}

impl ShipJob {
    /// `host` is this machine's name.
    pub fn new(file: Option<&Path>, mut flags: ShipKeys, host: String) -> Result<Self> {
        if let Some(path) = file {
            let mut base: ShipKeys = toml_file::keys_in(path, "ship")?;
            ensure!(
                base.token_command.is_none(),
                "{}: a file may not run commands; give --token-command as a flag",
                path.display()
            );
            base.resolve_paths(path);
            flags = flags.over(base);
        }
        let keys = flags.settle();
        let categories = categories(&keys)?;
        let state = keys
            .state
            .ok_or_else(|| anyhow!("it needs a folder for its position; add --state DIR"))?;
        let ShipSettings { brokers, client_config, token_command, timeout, io, .. } = keys;
        let cluster =
            ClusterFlags { brokers, client_config, token_command, timeout, io }.resolve()?;
        let request_bytes =
            keys.max_request_size.or(cluster.load.max_request_size).unwrap_or(REQUEST_BYTES);
        let job = Job {
            brokers: cluster.brokers,
            access: cluster.access,
            settings: cluster.settings,
            timeout: cluster.timeout,
            categories,
            new_topic: TopicPlan {
                partitions: keys.partitions as i32,
                replicas: keys.replication_factor.map(|replicas| replicas as i16),
                settings: Default::default(),
            },
            state,
            follows: keys.follow,
            compression: keys
                .compression
                .or(cluster.load.compression)
                .unwrap_or(values::Compression::None)
                .codec(),
            request_bytes_max: request_bytes.0.clamp(REQUEST_BYTES_MIN, REQUEST_BYTES_MAX) as usize,
            host,
        };
        Ok(Self { job, io: cluster.io, metrics: keys.metrics })
    }
}

fn categories(keys: &ShipSettings) -> Result<Vec<Category>> {
    let mut categories = Vec::<Category>::new();
    for CategoryInput { topic, pattern } in keys.input.iter().flatten() {
        check_pattern(pattern)?;
        match categories.iter_mut().find(|category| category.topic == *topic) {
            Some(category) => category.patterns.push(pattern.clone()),
            None => categories.push(Category {
                topic: topic.clone(),
                patterns: vec![pattern.clone()],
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

/// For a pattern that is listed again and again, where a mistake would only match nothing.
pub(crate) fn check_pattern(pattern: &Path) -> Result<()> {
    ensure!(
        !pattern.is_dir(),
        "{0} is a folder; give its files, like '{0}/*.log'",
        pattern.display()
    );
    match glob::Pattern::new(&pattern.to_string_lossy()) {
        Err(error) if !pattern.exists() => Err(anyhow!(
            "{} is not a pattern: {}; write it like 'logs/*.log'",
            pattern.display(),
            error.msg
        )),
        _ => Ok(()),
    }
}
