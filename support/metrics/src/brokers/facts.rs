//! What a result has of the producers' or the consumers' traffic with one broker.

use serde::{Deserialize, Serialize};

use super::tcp::TcpFacts;
use crate::latency::Latency;

/// In the measured window, except where a field says otherwise.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct BrokerFlow {
    pub records: u64,
    pub wire_bytes: u64,
    /// Requests that failed or were refused, over the whole run.
    pub errors: u64,
    /// What a quota made the clients wait, added up over the connections.
    pub throttled_seconds: f64,
    /// From each record's scheduled time. Only producers have it.
    pub ack_us: Option<Latency>,
    /// From sending a request until its reply had reached this host. Empty fetches are left out.
    pub request_us: Latency,
    /// `None` if no request was answered, or the kernel did not tell of the connections.
    pub split: Option<RequestSplit>,
    pub tcp: TcpFacts,
    /// The length of a step in `series`, which covers the whole run.
    pub interval_seconds: f64,
    pub series: Vec<BrokerPoint>,
}

/// Where the mean latency of an acknowledgement or a fetch went.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct RequestSplit {
    /// In the clients: the linger, waiting for a free connection, and the reply lying unread.
    pub queue_us: f64,
    /// An estimate, from TCP's round trip and from how long the bytes took to leave or arrive.
    pub network_us: f64,
    /// The rest.
    pub broker_us: f64,
}

/// What completed in the step that starts at `seconds`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct BrokerPoint {
    pub seconds: f64,
    pub records: u64,
    pub wire_bytes: u64,
    pub errors: u64,
    pub throttled_us: u64,
    /// The slowest acknowledgement or fetch.
    pub max_us: Option<u64>,
}

impl BrokerPoint {
    pub(crate) fn add(&mut self, other: &Self) {
        self.records += other.records;
        self.wire_bytes += other.wire_bytes;
        self.errors += other.errors;
        self.throttled_us += other.throttled_us;
        self.max_us = self.max_us.max(other.max_us);
    }

    /// Adds `points`, in any order, into steps of `step_seconds`. Each step keeps its worst latency.
    pub fn in_steps(points: impl Iterator<Item = Self>, step_seconds: f64) -> Vec<Self> {
        const ROUNDING: f64 = 1e-6;
        let in_step = |point: Self| Self {
            seconds: (point.seconds / step_seconds + ROUNDING).floor() * step_seconds,
            ..point
        };
        let mut steps = Vec::from_iter(points.map(in_step));
        steps.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        steps.dedup_by(|later, kept| {
            let is_same = later.seconds == kept.seconds;
            if is_same {
                kept.add(later);
            }
            is_same
        });
        steps
    }
}
