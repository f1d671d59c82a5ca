//! The values that keys take, and their parsers.

use std::collections::BTreeSet;

use clap::ValueEnum;
use linerate_consume::{FieldPath, Fields};
use linerate_ring::Io;
use linerate_wire::{TOPIC_NAME_RULE, is_topic_name};
use serde::Serialize;

use crate::key_value::plain_key_values;
use crate::quantity::{Size, Span};

pub(crate) const GROUP_BYTES_MAX: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
pub enum Acks {
    /// Never. A batch counts as sent once its socket has taken it
    #[value(name = "0")]
    #[serde(rename = "0")]
    Zero,
    /// Once the leader has written the batch
    #[value(name = "1")]
    #[serde(rename = "1")]
    One,
    /// Once it is synced (linerate's server) or replicated (Kafka)
    #[value(alias = "-1")]
    #[serde(rename = "all")]
    All,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Arrivals {
    Constant,
    Poisson,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    None,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

impl Compression {
    pub fn codec(self) -> linerate_wire::Compression {
        match self {
            Self::None => linerate_wire::Compression::None,
            Self::Gzip => linerate_wire::Compression::Gzip,
            Self::Snappy => linerate_wire::Compression::Snappy,
            Self::Lz4 => linerate_wire::Compression::Lz4,
            Self::Zstd => linerate_wire::Compression::Zstd,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum IoChoice {
    /// Clients on epoll, which is the faster for them; a run's own server on io_uring where it can
    Auto,
    /// Refuse to run without io_uring
    #[value(alias = "io_uring")]
    IoUring,
    /// Works where io_uring is blocked, as in Docker
    Epoll,
}

impl IoChoice {
    pub fn wanted(self) -> Option<Io> {
        match self {
            Self::Auto => None,
            Self::IoUring => Some(Io::IoUring),
            Self::Epoll => Some(Io::Epoll),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum KeyChoice {
    None,
    Sequential,
    Uniform,
    Zipf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Partitioner {
    /// Each producer keeps to one partition
    Fixed,
    /// Each moves on after --batch-size bytes, as Java's producer does
    Sticky,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Isolation {
    /// Skip aborted transactions, and stop before an open one
    #[value(alias = "read_committed")]
    ReadCommitted,
    #[value(alias = "read_uncommitted")]
    ReadUncommitted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Parse {
    None,
    /// Read only as far as --fields
    Fields,
    /// Parse and validate all of it, with simd-json
    Full,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FaultKind {
    /// SIGKILL, and start it again on the same data
    Kill,
    /// SIGSTOP, for a third of --chaos-every
    Pause,
    /// Members of --group leave, die and join, on any cluster
    Rebalance,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum GroupProtocol {
    /// One member assigns, with --assignor
    Classic,
    /// The broker assigns. It needs Kafka 4
    Consumer,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Assignor {
    /// Every member stops during a rebalance
    Range,
    /// Only the partitions that move are stopped
    CooperativeSticky,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RecordFormat {
    /// Objects, in any layout
    Json,
    /// An access log of Apache or nginx: common, combined, vhost_combined, or as --log-format says
    #[value(alias = "nginx")]
    Apache,
    /// As IIS and CloudFront write it
    W3c,
    /// With a --descriptor-set
    Protobuf,
    /// RFC 3164 or 5424
    Syslog,
    /// Any line, with fields from --pattern
    Text,
}

pub(crate) fn format_text(text: &str) -> Result<String, &'static str> {
    (1..=16 << 10)
        .contains(&text.len())
        .then(|| text.to_owned())
        .ok_or("give 1 byte to 16 KiB of text")
}

pub fn field_paths(text: &str) -> Result<Vec<FieldPath>, String> {
    let paths = FieldPath::parse_list(text)?;
    (paths.len() <= Fields::COUNT_MAX)
        .then_some(paths)
        .ok_or_else(|| format!("give up to {} fields", Fields::COUNT_MAX))
}

pub(crate) fn fields(text: &str) -> Result<String, String> {
    field_paths(text).map(|_| text.trim().to_owned())
}

pub fn count<const MIN: u64, const MAX: u64>(text: &str) -> Result<u64, String> {
    let count =
        text.trim().replace('_', "").parse().ok().filter(|count| (MIN..=MAX).contains(count));
    count.ok_or_else(|| format!("give a whole number from {MIN} to {MAX}"))
}

pub fn size<const MIN: u64, const MAX: u64>(text: &str) -> Result<Size, String> {
    let size = Some(text.parse::<Size>()?).filter(|size| (MIN..=MAX).contains(&size.0));
    size.ok_or_else(|| format!("give a size from {} to {}", Size(MIN), Size(MAX)))
}

pub(crate) fn text<const BYTES_MAX: usize>(text: &str) -> Result<String, String> {
    let text = Some(text.trim()).filter(|text| (1..=BYTES_MAX).contains(&text.len()));
    text.map(str::to_owned).ok_or_else(|| format!("give 1 to {BYTES_MAX} bytes of text"))
}

pub fn duration(text: &str) -> Result<Span, &'static str> {
    Some(text.parse::<Span>()?)
        .filter(|span| span.microseconds() >= 1000)
        .ok_or("give at least 1ms")
}

pub fn share(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("give a number from 0 to 1")
}

/// Normalised to `a,b`.
pub fn topics(text: &str) -> Result<String, String> {
    let names = Vec::from_iter(text.split(',').map(str::trim));
    if !names.iter().all(|name| is_topic_name(name)) {
        return Err(format!("a topic's name is {TOPIC_NAME_RULE}"));
    }
    let is_distinct = BTreeSet::from_iter(&names).len() == names.len();
    is_distinct.then(|| names.join(",")).ok_or_else(|| "give each topic once".to_owned())
}

/// Normalised to `a,b`.
pub fn groups(names: &str) -> Result<String, String> {
    const GROUPS_MAX: usize = 32;
    let names = names.split(',').map(text::<GROUP_BYTES_MAX>).collect::<Result<Vec<_>, _>>()?;
    (names.len() <= GROUPS_MAX && BTreeSet::from_iter(&names).len() == names.len())
        .then(|| names.join(","))
        .ok_or_else(|| format!("give up to {GROUPS_MAX} groups, each once"))
}

/// Normalised to `a:1,b:2`.
pub fn brokers(text: &str) -> Result<String, &'static str> {
    // Kafka's clients skip a listener's name, as in `SSL://host:9093`.
    let brokers = text.split(',').filter_map(|broker| broker.trim().rsplit("://").next());
    let brokers = Vec::from_iter(brokers.filter(|broker| !broker.is_empty()));
    let has_port = |broker: &&str| {
        broker.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())
    };
    let is_list = !brokers.is_empty() && brokers.iter().all(has_port);
    is_list
        .then(|| brokers.join(","))
        .ok_or("each broker needs a port; write it like 127.0.0.1:9092")
}

plain_key_values!(
    Acks,
    Arrivals,
    Assignor,
    Compression,
    FaultKind,
    GroupProtocol,
    IoChoice,
    Isolation,
    KeyChoice,
    Parse,
    Partitioner,
    RecordFormat
);
