//! `--sweep`: one or two keys, and the values to run them at.

use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use linerate_settings::KeyValue;
use linerate_settings::flags::canonical;
use serde_json::Value;

const VALUES_MAX: usize = 50;
/// Over a grid of two keys.
const RUNS_MAX: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sweep {
    pub key: String,
    pub values: Vec<String>,
}

/// The runs of a sweep.
#[derive(Debug, Clone)]
pub struct Sweeps {
    each: Vec<Sweep>,
    is_together: bool,
    /// For each run, a value for each key.
    pub(crate) points: Vec<Vec<String>>,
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

impl Sweep {
    fn typed(&self) -> String {
        format!("{}={}", self.key, self.values.join(","))
    }
}

impl KeyValue for Sweep {
    fn to_json(&self) -> Value {
        self.typed().into()
    }
}

impl Sweeps {
    /// Of two sweeps of one key, the later counts.
    pub(crate) fn new(given: &[Sweep], is_together: bool) -> Result<Self> {
        let is_last = |(at, sweep): &(usize, &Sweep)| {
            given[at + 1..].iter().all(|later| later.key != sweep.key)
        };
        let each = Vec::from_iter(
            given.iter().enumerate().filter(is_last).map(|(_, sweep)| sweep.clone()),
        );
        let pair = |(one, other): (&String, &String)| vec![one.clone(), other.clone()];
        let points: Vec<_> = match (&each[..], is_together) {
            ([only], false) => only.values.iter().map(|value| vec![value.clone()]).collect(),
            ([one, other], false) => one
                .values
                .iter()
                .flat_map(|first| other.values.iter().map(move |second| pair((first, second))))
                .collect(),
            ([one, other], true) if one.values.len() == other.values.len() => {
                one.values.iter().zip(&other.values).map(pair).collect()
            }
            (_, true) => bail!(
                "--sweep-together pairs two keys' values; give two --sweep with as many values each"
            ),
            (_, false) => bail!("a sweep varies up to two keys; leave out a --sweep"),
        };
        ensure!(
            points.len() <= RUNS_MAX,
            "that grid has {} runs, and the limit is {RUNS_MAX}; give fewer values",
            points.len()
        );
        Ok(Self { each, is_together, points })
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.each.iter().map(|sweep| sweep.key.as_str())
    }

    /// Two keys as one, like `linger+batch-size` with the value `1ms+64KiB`.
    pub fn joined(&self) -> Sweep {
        Sweep {
            key: Vec::from_iter(self.keys()).join("+"),
            values: self.points.iter().map(|values| values.join("+")).collect(),
        }
    }

    /// The flags that ask for it, each after a space.
    pub fn flags(&self) -> String {
        let flag = |sweep: &Sweep| {
            format!(" --sweep {}", shlex::try_quote(&sweep.typed()).unwrap_or_default())
        };
        self.each
            .iter()
            .map(flag)
            .chain(self.is_together.then(|| " --sweep-together".to_owned()))
            .collect()
    }
}
