//! The values that keys take, and their parsers.

use std::collections::BTreeSet;

use clap::ValueEnum;
use linerate_ring::Io;
use linerate_wire::{TOPIC_NAME_RULE, is_topic_name};
use serde::Serialize;

use crate::quantity::{Size, Span};

pub const GROUP_BYTES_MAX: usize = 1024;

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

pub fn count<const MIN: u64, const MAX: u64>(text: &str) -> Result<u64, String> {
    let count =
        text.trim().replace('_', "").parse().ok().filter(|count| (MIN..=MAX).contains(count));
    count.ok_or_else(|| format!("give a whole number from {MIN} to {MAX}"))
}

pub fn size<const MIN: u64, const MAX: u64>(text: &str) -> Result<Size, String> {
    let size = Some(text.parse::<Size>()?).filter(|size| (MIN..=MAX).contains(&size.0));
    size.ok_or_else(|| format!("give a size from {} to {}", Size(MIN), Size(MAX)))
}

pub fn text<const BYTES_MAX: usize>(text: &str) -> Result<String, String> {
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

plain_key_values!(IoChoice);
