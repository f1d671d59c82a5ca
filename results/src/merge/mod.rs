//! One result from those of a run's workers.

mod sums;

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::compare::unlike_keys;
use crate::files::ResultError;
use crate::instrument::Instrument;
use crate::judge::Ending;
use crate::model::{RunResult, Verdict};
use crate::result_file::ResultFile;
use crate::units::duration;
use crate::verification::{Ledger, Verification};

/// What one worker's result has beyond a whole run's.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct WorkerFacts {
    /// From 0.
    pub index: usize,
    pub count: usize,
    pub host: String,
    /// Its own, numbered through all the topics.
    pub partitions: Range<usize>,
    pub origin_us: u64,
    pub rate_slack_records: f64,
    /// Worker 0 watches all the others, and they watch it.
    pub sightings: Vec<Sighting>,
}

/// No record is read before its time, so this worker's clock is at most `age_us` ahead of the
/// other's.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Sighting {
    pub worker: usize,
    /// The least by which one of that worker's records was read after its time.
    pub age_us: i64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fleet {
    /// The most by which any two of the clocks can have differed, if that was measured.
    pub clock_bound_us: Option<u64>,
    pub workers: Vec<FleetWorker>,
}

impl Fleet {
    pub fn about_clocks(&self) -> String {
        match self.clock_bound_us {
            Some(bound_us) => format!("the clocks differed by at most {}", duration(bound_us)),
            None => "the clocks' offset is unmeasured".to_owned(),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FleetWorker {
    pub host: String,
    pub verdict: Verdict,
    pub partitions: usize,
    pub wire_bytes_per_second: f64,
    pub p99_us: Option<u64>,
    pub bottleneck: String,
}

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error(transparent)]
    Unreadable(#[from] ResultError),
    #[error("{} is not a worker's result; merge those of runs that were given --worker", .0.display())]
    NoWorker(PathBuf),
    #[error("{} differs from the first in {}; merge the workers of one run", .0.display(), .1.join(", "))]
    Unlike(PathBuf, Vec<String>),
    #[error("worker {0} is there twice; give each one's folder once")]
    Twice(String),
    #[error(
        "worker {0} is missing, and a part would understate the load; give every worker's folder"
    )]
    Missing(String),
    #[error("the latencies in {} are damaged or incomplete; copy that worker's folder again", .0.display())]
    Latencies(PathBuf),
}

/// Ready to be judged.
pub struct Merged {
    pub result: RunResult,
    pub ending: Ending,
    pub rate_slack_records: f64,
    pub latency_log: Vec<u8>,
}

struct Part {
    folder: PathBuf,
    run: RunResult,
    instrument: Instrument,
    worker: WorkerFacts,
}

impl Part {
    fn load(path: &Path) -> Result<Self, MergeError> {
        let ResultFile { run, instrument, .. } = ResultFile::load(path)?;
        let worker = run.worker.clone().filter(|worker| worker.index < worker.count);
        let folder = if path.is_file() { path.with_file_name("") } else { path.to_owned() };
        Ok(Self {
            folder,
            worker: worker.ok_or_else(|| MergeError::NoWorker(path.to_owned()))?,
            run,
            instrument,
        })
    }

    fn unlike(&self, first: &Self) -> Vec<String> {
        let mut keys = unlike_keys(&first.run, &self.run);
        keys.retain(|key| key != "worker");
        let [ours, theirs] = [self, first].map(|part| &part.run.cluster);
        let others = [
            (self.worker.origin_us != first.worker.origin_us, "start-at"),
            (self.worker.count != first.worker.count, "the number of workers"),
            (self.run.key("slo") != first.run.key("slo"), "slo"),
            (
                (&ours.id, &ours.topics, ours.partitions)
                    != (&theirs.id, &theirs.topics, theirs.partitions),
                "its cluster or topics",
            ),
        ];
        keys.extend(
            others.into_iter().filter(|(differs, _)| *differs).map(|(_, key)| key.to_owned()),
        );
        keys
    }
}

/// Workers may be numbered from 0 or from 1.
fn name(index: usize, count: usize) -> String {
    if index == 0 { format!("0/{count} (or {count}/{count})") } else { format!("{index}/{count}") }
}

/// Every worker once, in order.
fn load_all(folders: &[PathBuf]) -> Result<Vec<Part>, MergeError> {
    let mut parts =
        folders.iter().map(|folder| Part::load(folder)).collect::<Result<Vec<_>, _>>()?;
    for part in &parts {
        let keys = part.unlike(&parts[0]);
        if !keys.is_empty() {
            return Err(MergeError::Unlike(part.folder.clone(), keys));
        }
    }
    parts.sort_by_key(|part| part.worker.index);
    let count = parts[0].worker.count;
    if let Some(pair) = parts.windows(2).find(|pair| pair[0].worker.index == pair[1].worker.index) {
        return Err(MergeError::Twice(name(pair[0].worker.index, count)));
    }
    match (0..count).find(|index| parts.get(*index).is_none_or(|part| part.worker.index != *index))
    {
        Some(index) => Err(MergeError::Missing(name(index, count))),
        None => Ok(parts),
    }
}

/// Each clock's offset from worker 0's lies between two sightings.
fn clock_bound_us(workers: &[&WorkerFacts]) -> Option<u64> {
    let age_us = |watcher: usize, watched: usize| {
        let sighting =
            workers[watcher].sightings.iter().find(|sighting| sighting.worker == watched);
        if watcher == watched { Some(0) } else { Some(sighting?.age_us) }
    };
    let [ahead, behind]: [Option<Vec<_>>; 2] = [
        (0..workers.len()).map(|index| age_us(index, 0)).collect(),
        (0..workers.len()).map(|index| age_us(0, index)).collect(),
    ];
    let (ahead, behind) = (ahead?, behind?);
    let pairs =
        (0..workers.len()).flat_map(|one| (0..workers.len()).map(move |other| (one, other)));
    let gaps = pairs
        .filter(|(one, other)| one != other)
        .map(|(one, other)| ahead[one].saturating_add(behind[other]));
    Some(gaps.max().unwrap_or(0).max(0) as u64)
}

/// The first worker's that did not simply finish.
fn ending(parts: &[Part]) -> Ending {
    let of = |part: &Part| match part.run.verdict {
        Verdict::Pass => None,
        Verdict::Interrupted => Some(Ending::Interrupted),
        Verdict::Fail => Some(Ending::Broken(format!(
            "worker {} on {} failed ({})",
            part.worker.index,
            part.worker.host,
            part.run.conclusion.trim_end_matches('.')
        ))),
    };
    parts.iter().find_map(of).unwrap_or(Ending::Complete)
}

/// `folders` is not empty.
pub fn merge(folders: &[PathBuf]) -> Result<Merged, MergeError> {
    merge_with_instrument(folders).map(|(merged, _)| merged)
}

/// The same, with the workers' instruments as one.
pub fn merge_with_instrument(folders: &[PathBuf]) -> Result<(Merged, Instrument), MergeError> {
    let parts = load_all(folders)?;
    let runs = || parts.iter().map(|part| &part.run);
    let (first, workers) = (&parts[0].run, Vec::from_iter(parts.iter().map(|part| &part.worker)));
    let ([produce, consume], latency_log) = sums::flows(&parts)?;

    let mut verify = Verification {
        passes: runs().map(|run| run.verify.passes).min().unwrap_or(0),
        ..Default::default()
    };
    runs().for_each(|run| verify.add(run.verify.clone()));
    let ranges =
        runs().flat_map(|run| &run.ledger).flat_map(|ledger| ledger.ranges.iter().copied());
    let mut scenario = first.scenario.clone();
    scenario.insert("worker".to_owned(), serde_json::Value::Null);
    let describe = |Part { run, worker, .. }: &Part| FleetWorker {
        host: worker.host.clone(),
        verdict: run.verdict,
        partitions: worker.partitions.len(),
        wire_bytes_per_second: run.wire_bytes_per_second(),
        p99_us: run.p99_us(),
        bottleneck: run.bottleneck().to_owned(),
    };
    let mut result = RunResult {
        scenario,
        worker: None,
        // One host's link says nothing about the sum.
        probe: None,
        fleet: Some(Fleet {
            clock_bound_us: clock_bound_us(&workers),
            workers: parts.iter().map(describe).collect(),
        }),
        generator: sums::generator(&parts)?,
        consumers: sums::consumers(&parts),
        resources: sums::resources(&parts),
        partition_records: sums::partition_records(&parts),
        ledger: first
            .ledger
            .as_ref()
            .map(|ledger| Ledger { run: ledger.run, ranges: ranges.collect() }),
        connect_seconds: runs().map(|run| run.connect_seconds).fold(0.0, f64::max),
        verify,
        produce,
        consume,
        ..first.clone()
    };
    result.cluster.leader_changes = runs().map(|run| run.cluster.leader_changes).max().unwrap_or(0);
    result.cluster.round_trip_us = runs().filter_map(|run| run.cluster.round_trip_us).min();
    let mut strikes = Vec::from_iter(runs().flat_map(|run| &run.strikes).copied());
    strikes.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    result.set_strikes(strikes);
    result.versions.is_debug_build = runs().any(|run| run.versions.is_debug_build);
    let rate_slack_records = workers.iter().map(|worker| worker.rate_slack_records).sum();
    let merged = Merged { result, ending: ending(&parts), rate_slack_records, latency_log };
    Ok((merged, sums::instrument(&parts)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of clocks with these offsets, between which a record takes 100 µs.
    fn bound(offsets_us: &[i64]) -> Option<u64> {
        let worker = |index: usize| {
            let watched = if index == 0 { 1..offsets_us.len() } else { 0..1 };
            let sight =
                |worker| Sighting { worker, age_us: 100 + offsets_us[index] - offsets_us[worker] };
            WorkerFacts { sightings: watched.map(sight).collect(), ..Default::default() }
        };
        let workers = Vec::from_iter((0..offsets_us.len()).map(worker));
        clock_bound_us(&Vec::from_iter(&workers))
    }

    #[test]
    fn the_bound_covers_the_two_clocks_that_are_furthest_apart() {
        assert_eq!(
            [bound(&[7]), bound(&[0, 0]), bound(&[0, 0, 0])],
            [Some(0), Some(100), Some(200)]
        );
        assert_eq!([bound(&[0, 5000]), bound(&[0, -5000])], [Some(5100); 2]);
        assert_eq!(bound(&[0, 3000, -4000]), Some(7200));
        assert_eq!(clock_bound_us(&[&WorkerFacts::default(); 2]), None);
    }
}
