//! Which thread runs on which core.

use std::str::FromStr;

use anyhow::{Result, ensure};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde::{Serialize, Serializer};

/// On io_uring each client thread has three rings, and this many fit an 8 MiB memlock limit with room to spare.
const DEFAULT_CLIENT_CORES_MAX: usize = 8;

/// A list like `0,2-3`, never empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cores(Vec<usize>);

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

impl Cores {
    /// Those that this thread may run on.
    pub fn allowed() -> Result<Self> {
        let set = sched_getaffinity(None)?;
        Ok(Self((0..CpuSet::MAX_CPU).filter(|core| set.is_set(*core)).collect()))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The cores that `flag` gave, if they are among these.
    pub fn check(&self, flag: &str, given: Option<&Self>) -> Result<Option<Self>> {
        let is_allowed = given.is_none_or(|given| given.0.iter().all(|core| self.0.contains(core)));
        ensure!(
            is_allowed,
            "{flag} names a core that this process may not use; choose among {self}"
        );
        Ok(given.cloned())
    }

    /// A core for each of `threads`, going round if there are too few.
    pub fn deal(&self, threads: usize) -> Vec<usize> {
        self.0.iter().copied().cycle().take(threads).collect()
    }

    /// Keeps this thread, and those that it starts, on these cores.
    pub fn confine(&self) -> Result<()> {
        let mut set = CpuSet::new();
        self.0.iter().for_each(|core| set.set(*core));
        Ok(sched_setaffinity(None, &set)?)
    }

    /// Up to `count` of these that are not `taken`, or that are if no other is left.
    fn pick(&self, count: usize, taken: &[usize]) -> Self {
        let free = Vec::from_iter(self.0.iter().copied().filter(|core| !taken.contains(core)));
        Self(
            if free.is_empty() { &self.0 } else { &free }
                .iter()
                .copied()
                .take(count.max(1))
                .collect(),
        )
    }

    /// Divides these between a server of `shards` and the clients, apart from what is given.
    pub fn divide(
        &self,
        shards: usize,
        server: Option<Self>,
        clients: Option<Self>,
    ) -> (Self, Self) {
        let server = server.unwrap_or_else(|| match &clients {
            Some(clients) => self.pick(shards, &clients.0),
            None => self.pick(shards.min(self.count() - 1), &[]),
        });
        let taken = if shards == 0 { &[][..] } else { &server.0 };
        let clients = clients.unwrap_or_else(|| self.pick(DEFAULT_CLIENT_CORES_MAX, taken));
        (server, clients)
    }

    /// The cores of the generator's threads and of the consumers'. They share only a lone core.
    pub fn for_clients(&self, producers: usize, consumers: usize) -> (Vec<usize>, Vec<usize>) {
        let consumer_cores_max =
            if producers == 0 { self.count() } else { (self.count() / 2).max(1) };
        let consuming =
            Vec::from_iter(self.0.iter().rev().copied().take(consumers.min(consumer_cores_max)));
        let producing =
            if producers == 0 { Vec::new() } else { self.pick(producers, &consuming).0 };
        (producing, consuming)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cores(text: &str) -> Cores {
        text.parse().unwrap()
    }

    #[test]
    fn server_and_clients_get_disjoint_cores_where_there_are_two() {
        assert_eq!(cores("0-1").divide(2, None, None), (cores("0"), cores("1")));
        assert_eq!(cores("4-63").divide(2, None, None), (cores("4,5"), cores("6-13")));
        assert_eq!(cores("0-3").divide(1, None, Some(cores("0,1"))), (cores("2"), cores("0,1")));
        assert_eq!(cores("3").divide(1, None, None), (cores("3"), cores("3")));
        assert_eq!(cores("0-1").divide(0, None, None).1, cores("0,1"));
    }

    #[test]
    fn generator_and_consumers_share_only_a_lone_core() {
        assert_eq!(cores("1").for_clients(200, 4), (vec![1], vec![1]));
        assert_eq!(cores("1-5").for_clients(200, 4), (vec![1, 2, 3], vec![5, 4]));
        assert_eq!(cores("1-5").for_clients(2, 0), (vec![1, 2], vec![]));
        assert_eq!(cores("1-2").for_clients(0, 4), (vec![], vec![2, 1]));
    }
}
