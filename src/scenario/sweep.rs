//! `--sweep`: one scenario for each value of a key.

use std::path::Path;
use std::str::FromStr;

use anyhow::{Result, anyhow, ensure};

use super::{Keys, Role, Scenario, file, layers};

const VALUES_MAX: usize = 50;
/// They shape only a topic that has to be created.
const CREATING_KEYS: [&str; 3] = ["partitions", "replication-factor", "topic-config"];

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
        let key = file::canonical(key).trim_start_matches('-').to_owned();
        (2..=VALUES_MAX).contains(&values.len()).then_some(Self { key, values }).ok_or_else(|| {
            format!("give a key and 2 to {VALUES_MAX} values, like fetch-size=16KiB,128KiB,1MiB")
        })
    }
}

impl Sweep {
    /// All are checked before the first runs.
    pub(super) fn scenarios(
        &self,
        role: Role,
        source: &Path,
        flags: &Keys,
    ) -> Result<Vec<Scenario>> {
        let key = self.key.as_str();
        ensure!(
            key != "rate" || flags.load.find_max != Some(true),
            "--find-max chooses the rate; sweep another key, or leave it out"
        );
        let vary = |value: &String| {
            let flags = file::parse_flags([(key, value.clone())])?.over(flags.clone())?;
            Scenario::settle(role, source, &flags.load, layers::stack(source, flags.clone())?)
        };
        let (mut scenarios, mut settled) = (Vec::new(), Vec::new());
        for value in &self.values {
            let scenario =
                vary(value).map_err(|error| anyhow!("--sweep {key}={value}: {error}"))?;
            let keys = scenario.keys();
            ensure!(
                keys.contains_key(key) && !settled.contains(&keys),
                "--sweep {key}={value} would change nothing here; give each value once, for a key that this run uses"
            );
            ensure!(
                !CREATING_KEYS.contains(&key)
                    || scenario.server.is_some()
                    || scenario.topic.is_none(),
                "a topic that exists is used as it is; to sweep {key}, leave out --topic"
            );
            settled.push(keys);
            scenarios.push(scenario);
        }
        Ok(scenarios)
    }
}
