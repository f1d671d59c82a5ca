//! A list of cores, as `--server-cores` and `--client-cores` take it.

use std::str::FromStr;

use linerate_settings::plain_key_values;
use rustix::thread::CpuSet;
use serde::{Serialize, Serializer};

/// A list like `0,2-3`, never empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cores(pub Vec<usize>);

impl FromStr for Cores {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let core = |text: &str| text.trim().parse().ok().filter(|core| *core < CpuSet::MAX_CPU);
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            Some(core(first)?..=core(last)?).filter(|range| !range.is_empty())
        };
        let ranges: Option<Vec<_>> = text.split(',').map(range).collect();
        let ranges = ranges.ok_or("that is not a list of cores; write it like 0,2-3")?;
        Ok(Self(
            ranges
                .into_iter()
                .flatten()
                .collect::<std::collections::BTreeSet<_>>()
                .into_iter()
                .collect(),
        ))
    }
}

impl std::fmt::Display for Cores {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&Vec::from_iter(self.0.iter().map(usize::to_string)).join(","))
    }
}

impl Serialize for Cores {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

plain_key_values!(Cores);
