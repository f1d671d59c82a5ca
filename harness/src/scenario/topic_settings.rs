//! `--topic-config`.

use std::collections::BTreeMap;
use std::str::FromStr;

use linerate_settings::KeyValue;
use serde::{Serialize, Serializer};

/// Kafka's settings for a topic, typed like `retention.ms=60000,cleanup.policy=compact,delete`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TopicSettings(pub BTreeMap<String, String>);

impl TopicSettings {
    /// Where two have the same key, the later one counts.
    pub(crate) fn merged(layers: Option<Vec<Self>>) -> Self {
        Self(layers.into_iter().flatten().flat_map(|layer| layer.0).collect())
    }
}

impl FromStr for TopicSettings {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const CURE: &str = "write it like min.insync.replicas=2, in up to 4,096 bytes";
        let mut settings: Vec<(String, String)> = Vec::new();
        for piece in text.split(',').map(str::trim).filter(|piece| !piece.is_empty()) {
            match piece.split_once('=') {
                Some((key, value)) => {
                    settings.push((key.trim().to_lowercase(), value.trim().to_owned()))
                }
                // A value may be a list.
                None => settings.last_mut().ok_or(CURE)?.1.extend([",", piece]),
            }
        }
        (text.len() <= 4096).then(|| Self(settings.into_iter().collect())).ok_or(CURE)
    }
}

impl Serialize for TopicSettings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let pairs = Vec::from_iter(self.0.iter().map(|(key, value)| format!("{key}={value}")));
        (!pairs.is_empty()).then(|| pairs.join(",")).serialize(serializer)
    }
}

impl KeyValue for TopicSettings {
    fn to_json(&self) -> serde_json::Value {
        serde_json::json!(self)
    }

    fn list_to_json(layers: &[Self]) -> serde_json::Value {
        Self::merged(Some(layers.to_vec())).to_json()
    }
}
