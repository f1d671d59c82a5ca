//! `--sweep`: a key, and the values to run it at.

use std::str::FromStr;

use serde_json::Value;

use crate::flags::canonical;
use crate::key_value::KeyValue;

const VALUES_MAX: usize = 50;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sweep {
    pub key: String,
    pub values: Vec<String>,
}

impl FromStr for Sweep {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, values) = text.split_once('=').unwrap_or_default();
        let values = values.split(',').map(str::trim).filter(|value| !value.is_empty());
        let values = Vec::from_iter(values.map(str::to_owned));
        let key = canonical(key).trim_start_matches('-').to_owned();
        (2..=VALUES_MAX).contains(&values.len()).then_some(Self { key, values }).ok_or_else(|| {
            format!("give a key and 2 to {VALUES_MAX} values, like fetch-size=16KiB,128KiB,1MiB")
        })
    }
}

impl KeyValue for Sweep {
    fn to_json(&self) -> Value {
        format!("{}={}", self.key, self.values.join(",")).into()
    }
}
