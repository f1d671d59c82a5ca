//! The results of a run that several workers shared.

use std::ops::Range;

use linerate_metrics::ClockSample;
use linerate_metrics::units::duration;
use serde::{Deserialize, Serialize};

use super::verdict::Verdict;

/// The fields that only a worker's result has.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct WorkerFacts {
    /// Counts from 0.
    pub index: usize,
    pub count: usize,
    pub host: String,
    /// This worker's partitions, numbered across all the topics.
    pub partitions: Range<usize>,
    pub origin_us: u64,
    pub rate_slack_records: f64,
    /// Worker 0 has a sample of every other worker's clock, and each of the others has one of
    /// worker 0's.
    pub sightings: Vec<ClockSample>,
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
