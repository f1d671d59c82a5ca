//! Which thread runs on which core.

use anyhow::{Result, ensure};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::scenario::Cores;

/// On io_uring each client thread has three rings, and this many fit an 8 MiB memlock limit with room to spare.
const DEFAULT_CLIENT_CORES_MAX: usize = 8;

pub trait Placement: Sized {
    /// Those that this thread may run on.
    fn allowed() -> Result<Self>;

    fn count(&self) -> usize;

    /// The cores that `flag` gave, if they are among these.
    fn check(&self, flag: &str, given: Option<&Self>) -> Result<Option<Self>>;

    /// A core for each of `threads`, going round if there are too few.
    fn for_threads(&self, threads: usize) -> Vec<usize>;

    /// Keeps this thread, and those that it starts, on these cores.
    fn confine(&self) -> Result<()>;

    /// Divides these between a server of `shards` and the clients, apart from what is given.
    fn divide(&self, shards: usize, server: Option<Self>, clients: Option<Self>) -> (Self, Self);

    /// The cores of the generator's threads and of the consumers'. They share only a lone core.
    fn for_clients(&self, producers: usize, consumers: usize) -> (Vec<usize>, Vec<usize>);
}

impl Placement for Cores {
    fn allowed() -> Result<Self> {
        let set = sched_getaffinity(None)?;
        Ok(Self((0..CpuSet::MAX_CPU).filter(|core| set.is_set(*core)).collect()))
    }

    fn count(&self) -> usize {
        self.0.len()
    }

    fn check(&self, flag: &str, given: Option<&Self>) -> Result<Option<Self>> {
        let is_allowed = given.is_none_or(|given| given.0.iter().all(|core| self.0.contains(core)));
        ensure!(
            is_allowed,
            "{flag} names a core that this process may not use; choose among {self}"
        );
        Ok(given.cloned())
    }

    fn for_threads(&self, threads: usize) -> Vec<usize> {
        self.0.iter().copied().cycle().take(threads).collect()
    }

    fn confine(&self) -> Result<()> {
        let mut set = CpuSet::new();
        self.0.iter().for_each(|core| set.set(*core));
        Ok(sched_setaffinity(None, &set)?)
    }

    fn divide(&self, shards: usize, server: Option<Self>, clients: Option<Self>) -> (Self, Self) {
        let server = server.unwrap_or_else(|| match &clients {
            Some(clients) => pick(self, shards, &clients.0),
            None => pick(self, shards.min(self.count() - 1), &[]),
        });
        let taken = if shards == 0 { &[][..] } else { &server.0 };
        let clients = clients.unwrap_or_else(|| pick(self, DEFAULT_CLIENT_CORES_MAX, taken));
        (server, clients)
    }

    fn for_clients(&self, producers: usize, consumers: usize) -> (Vec<usize>, Vec<usize>) {
        let consumer_cores_max =
            if producers == 0 { self.count() } else { (self.count() / 2).max(1) };
        let consuming =
            Vec::from_iter(self.0.iter().rev().copied().take(consumers.min(consumer_cores_max)));
        let producing =
            if producers == 0 { Vec::new() } else { pick(self, producers, &consuming).0 };
        (producing, consuming)
    }
}

/// Up to `count` of `cores` that are not `taken`, or any of them if all are.
fn pick(cores: &Cores, count: usize, taken: &[usize]) -> Cores {
    let free = Vec::from_iter(cores.0.iter().copied().filter(|core| !taken.contains(core)));
    Cores(
        if free.is_empty() { &cores.0 } else { &free }.iter().copied().take(count.max(1)).collect(),
    )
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
