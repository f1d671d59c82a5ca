//! Kafka's client properties. Whatever is honoured is taken out, and the rest is then named.
//! A value may be a secret, so none is ever quoted.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use clap::{Args, Command};
use java_properties::{LineContent, PropertiesIter};
use linerate_wire::Compression;
use regex::Regex;

use crate::flags::{Flags, parse_as};
use crate::providers::{self, Variables};

/// Each property, the key that it sets, and the unit that Kafka's value is in. Where librdkafka has
/// its own name, that comes first, so that Java's wins.
const AS_KEYS: [(&str, &str, &str); 32] = [
    ("metadata.broker.list", "brokers", ""),
    ("bootstrap.servers", "brokers", ""),
    ("request.required.acks", "acks", ""),
    ("acks", "acks", ""),
    ("batch.size", "batch-size", "B"),
    ("client.rack", "rack", ""),
    ("compression.type", "compression", ""),
    ("compression.codec", "compression", ""),
    ("connections.max.idle.ms", "idle-timeout", "ms"),
    ("message.timeout.ms", "timeout", "ms"),
    ("delivery.timeout.ms", "timeout", "ms"),
    ("enable.idempotence", "idempotence", ""),
    ("fetch.max.bytes", "fetch-max-size", "B"),
    ("fetch.wait.max.ms", "fetch-wait", "ms"),
    ("fetch.max.wait.ms", "fetch-wait", "ms"),
    ("fetch.min.bytes", "fetch-min-size", "B"),
    ("isolation.level", "isolation", ""),
    ("queue.buffering.max.ms", "linger", "ms"),
    ("linger.ms", "linger", "ms"),
    ("max.in.flight", "in-flight", ""),
    ("max.in.flight.requests.per.connection", "in-flight", ""),
    ("fetch.message.max.bytes", "fetch-size", "B"),
    ("max.partition.fetch.bytes", "fetch-size", "B"),
    ("message.max.bytes", "max-request-size", "B"),
    ("max.request.size", "max-request-size", "B"),
    ("socket.receive.buffer.bytes", "receive-buffer", "B"),
    ("receive.buffer.bytes", "receive-buffer", "B"),
    ("request.timeout.ms", "request-timeout", "ms"),
    ("socket.send.buffer.bytes", "send-buffer", "B"),
    ("send.buffer.bytes", "send-buffer", "B"),
    ("transaction.timeout.ms", "transaction-timeout", "ms"),
    ("transactional.id", "transactional-id", ""),
];
/// The same for those that take effect only with `--group`.
const AS_GROUP_KEYS: [(&str, &str, &str); 6] = [
    ("auto.commit.interval.ms", "commit-interval", "ms"),
    ("group.protocol", "group-protocol", ""),
    ("heartbeat.interval.ms", "heartbeat-interval", "ms"),
    ("max.poll.interval.ms", "max-poll-interval", "ms"),
    ("max.poll.records", "max-poll-records", ""),
    ("session.timeout.ms", "session-timeout", "ms"),
];
/// Each of these is one of a few words, which is no secret wherever it came from.
const CHOICES: [&str; 5] = ["acks", "compression", "group-protocol", "idempotence", "isolation"];
pub const AUTO_COMMIT: &str = "enable.auto.commit";
pub const ASSIGNORS: &str = "partition.assignment.strategy";
/// Only consumers receive much, so the receive buffer is among them.
const CONSUMERS_OWN: [&str; 9] = [
    ASSIGNORS,
    AUTO_COMMIT,
    "client.rack",
    "fetch.max.bytes",
    "fetch.max.wait.ms",
    "fetch.min.bytes",
    "isolation.level",
    "max.partition.fetch.bytes",
    "receive.buffer.bytes",
];
/// These ask for what linerate does anyway.
const ALREADY_TRUE: [(&str, &str); 4] = [
    ("auto.offset.reset", "earliest"),
    ("client.dns.lookup", "use_all_dns_ips"),
    (AUTO_COMMIT, "false"),
    ("retries", "2147483647"),
];

#[derive(Default)]
pub struct Properties {
    values: BTreeMap<String, String>,
    /// The values before their variables were filled in.
    as_written: BTreeMap<String, String>,
    /// What was ignored, in words that give no secret away.
    set_aside: Vec<String>,
}

impl Properties {
    pub fn parse(text: &str, source: &str) -> Result<Self> {
        let mut properties = Self::default();
        let swallowed =
            Regex::new(r"(?i)(ssl|sasl|security|oauth)\.[a-z.]+\s*[=:]|(password|secret)\s*=")
                .expect("it is valid");
        // Neither a variable nor a host like `ssl.example.com:9093` is a property.
        let harmless =
            Regex::new(r":(\d{1,5}|\$\{[^}]*\})\s*([,/]|$)|\$\{[^}]*\}").expect("it is valid");
        let secret = Regex::new(r"(?i)\.(password|secret|token)\s*:").expect("it is valid");
        let runs_on = |value: &str| {
            swallowed.is_match(&harmless.replace_all(value, ",")) || secret.is_match(value)
        };
        for line in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
            let line = line.map_err(|error| {
                anyhow!(
                    "{source}, line {}: a backslash starts no valid escape; write it as \\\\",
                    error.line_number().unwrap_or(1)
                )
            })?;
            let number = line.line_number();
            if let LineContent::KVPair(key, value) = line.consume_content() {
                let key = key.trim().to_lowercase();
                // Such a value could be quoted in a message or kept in the result.
                ensure!(
                    is_never_shown(&key) || !is_like_a_key(&key) || !runs_on(&value),
                    "{source}, line {number}: one property runs on into another; give each a line of its own, with no backslash at its end"
                );
                // A line that was meant to continue another can put a password where a key belongs.
                if is_like_a_key(&key) && (!value.is_empty() || key.starts_with("ssl.")) {
                    properties.values.insert(key, value.trim().to_owned());
                } else if !key.is_empty() {
                    properties.set_aside.push(format!("line {number} of {source}"));
                }
            }
        }
        Ok(properties)
    }

    /// These, with `base` for the rest.
    pub fn over(self, mut base: Self) -> Self {
        base.values.extend(self.values);
        base.set_aside.extend(self.set_aside);
        base
    }

    /// Adds what only consumers use. For the rest, the producers' value has to serve for both.
    pub fn with_consumers(mut self, mut theirs: Self) -> Self {
        let is_own = |key: &str| {
            CONSUMERS_OWN.contains(&key)
                || AS_GROUP_KEYS.iter().any(|(property, ..)| *property == key)
        };
        self.values.extend(theirs.values.extract_if(.., |key, _| is_own(key)));
        theirs.values.retain(|key, value| self.values.get(key) != Some(value));
        self.set_aside
            .extend(theirs.leftovers().into_iter().map(|name| format!("the consumers' {name}")));
        self
    }

    /// `None` if it is absent or empty.
    pub fn take(&mut self, key: &str) -> Option<String> {
        self.take_even_if_empty(key).filter(|value| !value.is_empty())
    }

    pub fn take_even_if_empty(&mut self, key: &str) -> Option<String> {
        self.values.remove(key)
    }

    pub fn take_all(&mut self) -> BTreeMap<String, String> {
        std::mem::take(&mut self.values)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    /// Fills in the variables. Call it once the file's blocks are together, since any of them may
    /// declare the providers.
    pub fn substitute(&mut self, variables: &mut Variables) -> Result<()> {
        self.as_written = self.values.clone();
        variables.substitutions.extend(providers::substitute(&mut self.values)?);
        Ok(())
    }

    /// Takes those that are keys of `K` under other names, after [`Self::substitute`].
    pub fn take_keys<K: Args>(&mut self, has_group: bool, variables: &mut Variables) -> Result<K> {
        let wanted = K::augment_args(Command::new("keys"));
        let is_wanted = |key| wanted.get_arguments().any(|flag| flag.get_long() == Some(key));
        let known = AS_KEYS.into_iter().chain(AS_GROUP_KEYS.into_iter().filter(|_| has_group));
        let mut flags = Flags::new();
        for (property, key, unit) in known.filter(|(_, key, _)| is_wanted(key)) {
            // A variable may stand for nothing, which is Kafka's way to leave a property unset.
            if self.values.get(property).is_some_and(String::is_empty) {
                self.values.remove(property);
            }
            let value = match (property, self.values.get(property).map(String::as_str)) {
                (_, None) => continue,
                // librdkafka's default, which means no limit.
                (_, Some("1000000")) if key == "in-flight" => "1024",
                // No batching: each record leaves alone.
                ("batch.size", Some("0")) => "1",
                (_, Some("-1")) if key.ends_with("-buffer") => "0",
                // Java's -1 and librdkafka's 0 mean never.
                (_, Some("-1" | "0")) if key == "idle-timeout" => "31536000000",
                (_, Some(value)) => value,
            };
            let flag = (key, format!("{value}{unit}"));
            parse_as::<K>([flag.clone()], "run").map_err(|_| {
                anyhow!("the client property {property} has a value that linerate cannot use; see --{key} in --help")
            })?;
            flags.push(flag);
            let written = &self.as_written[property];
            let may_be_secret = |value: String| {
                value != *written && !CHOICES.contains(&key) && !is_round_number(&value)
            };
            match self.values.remove(property).is_some_and(may_be_secret) {
                true => variables.keys.insert(key, written.clone()),
                false => variables.keys.remove(key),
            };
        }
        parse_as(flags, "run")
    }

    /// The level that is set for `compression`, in Java's property for that codec or in librdkafka's.
    pub fn take_level(&mut self, codec: Compression) -> Result<Option<i32>> {
        let java_s = format!("compression.{}.level", codec.name());
        let Some(levels) = codec.levels() else { return Ok(None) };
        let (text, is_java_s) = match (self.take(&java_s), self.take("compression.level")) {
            (Some(text), _) => (text, true),
            (None, Some(text)) => (text, false),
            (None, None) => return Ok(None),
        };
        match text.parse() {
            Ok(-1) if !is_java_s || codec == Compression::Gzip => Ok(None),
            // To librdkafka, the lowest levels are lz4's fast mode.
            Ok(0..=2) if !is_java_s && codec == Compression::Lz4 => Ok(None),
            Ok(level) if levels.contains(&level) => Ok(Some(level)),
            _ => bail!(
                "the client's compression level is not one of {}; give {} to {}",
                codec.name(),
                levels.start(),
                levels.end()
            ),
        }
    }

    pub fn leftovers(mut self) -> Vec<String> {
        self.values.retain(|key, value| !ALREADY_TRUE.contains(&(key, &value.to_lowercase())));
        self.values.into_keys().chain(self.set_aside).collect()
    }
}

/// Whether its value is free text that reaches no message and no result.
fn is_never_shown(key: &str) -> bool {
    [
        "jaas.config",
        "password",
        "secret",
        "oauthbearer.config",
        ".pem",
        ".key",
        ".certificates",
        ".chain",
        ".token",
    ]
    .iter()
    .any(|ending| key.ends_with(ending))
}

fn is_like_a_key(key: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty()
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    matches!(key, "acks" | "retries") || (key.contains('.') && key.split('.').all(is_word))
}

/// Like 5, 30000 or 16384, which are settings and no one's secret.
fn is_round_number(text: &str) -> bool {
    let is_round = |number: u64| number.is_power_of_two() || text.trim_end_matches('0').len() <= 3;
    text.parse().is_ok_and(is_round)
}
