//! The paths that name something of a Kafka record other than its value, like `@key`.

use linerate_json::{JsonPath, Step};

/// For a message about a path that starts with `@` and names no attribute.
pub const ATTRIBUTE_RULE: &str = "@key, @timestamp, @header.NAME, @partition and @offset need a topic, and a table that was begun with source_key or one of them";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Attribute {
    Key,
    /// A JSON record's own `@timestamp`, as Logstash writes it, or else Kafka's.
    Timestamp,
    KafkaTimestamp,
    Header(String),
    Partition,
    Offset,
}

impl Attribute {
    /// What `path` names if it was typed without `$.` in front.
    pub(super) fn named(path: &JsonPath) -> Option<Self> {
        let keys = path.steps().iter().map(|step| match step {
            Step::Key(key) => Some(key.as_str()),
            Step::Index(_) => None,
        });
        Some(match &keys.collect::<Option<Vec<_>>>()?[..] {
            ["@key"] => Self::Key,
            ["@timestamp"] => Self::Timestamp,
            ["@kafka-timestamp"] => Self::KafkaTimestamp,
            ["@partition"] => Self::Partition,
            ["@offset"] => Self::Offset,
            ["@header", name @ ..] if !name.is_empty() => Self::Header(name.join(".")),
            _ => return None,
        })
    }
}
