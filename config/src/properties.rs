//! Kafka's client properties. Whatever is honoured is taken out, and the rest is then named.
//! A value may be a secret, so none is ever quoted.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use java_properties::{LineContent, PropertiesIter};
use regex::Regex;

use crate::flags::Flags;
use crate::keys::Keys;

/// Each property, the key that it sets, and the unit that Kafka's value is in.
const AS_KEYS: [(&str, &str, &str); 11] = [
    ("bootstrap.servers", "brokers", ""),
    ("acks", "acks", ""),
    ("batch.size", "batch-size", "B"),
    ("compression.type", "compression", ""),
    ("compression.codec", "compression", ""),
    ("delivery.timeout.ms", "timeout", "ms"),
    ("enable.idempotence", "idempotence", ""),
    ("isolation.level", "isolation", ""),
    ("linger.ms", "linger", "ms"),
    ("max.in.flight.requests.per.connection", "in-flight", ""),
    ("max.partition.fetch.bytes", "fetch-size", "B"),
];
const CONSUMERS_OWN: [&str; 2] = ["isolation.level", "max.partition.fetch.bytes"];
/// These ask for what linerate does anyway.
const ALREADY_TRUE: [(&str, &str); 4] = [
    ("auto.offset.reset", "earliest"),
    ("client.dns.lookup", "use_all_dns_ips"),
    ("enable.auto.commit", "false"),
    ("retries", "2147483647"),
];

#[derive(Default)]
pub(crate) struct Properties {
    values: BTreeMap<String, String>,
    /// What was ignored, in words that give no secret away.
    set_aside: Vec<String>,
}

impl Properties {
    pub(crate) fn parse(text: &str, source: &str) -> Result<Self> {
        let mut properties = Self::default();
        let swallowed = Regex::new(r"(?i)(ssl|sasl|security)\.[a-z.]+\s*[=:]|password\s*=")
            .expect("it is valid");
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
                    key.ends_with("jaas.config")
                        || key.ends_with("password")
                        || !is_like_a_key(&key)
                        || !swallowed.is_match(&value),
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
    pub(crate) fn over(self, mut base: Self) -> Self {
        base.values.extend(self.values);
        base.set_aside.extend(self.set_aside);
        base
    }

    /// Adds what only consumers use. For the rest, the producers' value has to serve for both.
    pub(crate) fn with_consumers(mut self, mut theirs: Self) -> Self {
        self.values
            .extend(theirs.values.extract_if(.., |key, _| CONSUMERS_OWN.contains(&key.as_str())));
        theirs.values.retain(|key, value| self.values.get(key) != Some(value));
        self.set_aside
            .extend(theirs.leftovers().into_iter().map(|name| format!("the consumers' {name}")));
        self
    }

    /// `None` if it is absent or empty.
    pub(crate) fn take(&mut self, key: &str) -> Option<String> {
        self.take_even_if_empty(key).filter(|value| !value.is_empty())
    }

    pub(crate) fn take_even_if_empty(&mut self, key: &str) -> Option<String> {
        self.values.remove(key)
    }

    pub(crate) fn take_all(&mut self) -> BTreeMap<String, String> {
        std::mem::take(&mut self.values)
    }

    /// Takes those that are scenario keys under other names.
    pub(crate) fn take_keys(&mut self) -> Result<Keys> {
        let mut flags = Flags::new();
        for (property, key, unit) in AS_KEYS {
            let value = match (property, self.values.get(property).map(String::as_str)) {
                // Only acknowledged records count, so this stays, and is reported as ignored.
                (_, None) | ("acks", Some("0")) => continue,
                // No batching: each record leaves alone.
                ("batch.size", Some("0")) => "1",
                (_, Some(value)) => value,
            };
            let flag = (key, format!("{value}{unit}"));
            Keys::parse([flag.clone()]).map_err(|_| {
                anyhow!("the client property {property} has a value that linerate cannot use; see --{key} in --help")
            })?;
            flags.push(flag);
            self.values.remove(property);
        }
        Keys::parse(flags)
    }

    pub(crate) fn leftovers(mut self) -> Vec<String> {
        self.values.retain(|key, value| !ALREADY_TRUE.contains(&(key, &value.to_lowercase())));
        self.values.into_keys().chain(self.set_aside).collect()
    }
}

fn is_like_a_key(key: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty()
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    matches!(key, "acks" | "retries") || (key.contains('.') && key.split('.').all(is_word))
}
