//! Each broker of a cluster, the cluster's health, and the interface that leads to it.

use linerate_metrics::{BrokerFlow, Latency, Side};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct BrokerFacts {
    pub id: i32,
    /// `None` if the cluster never listed it.
    pub address: Option<String>,
    pub rack: Option<String>,
    /// How many of the run's partitions it led, at the start and at the end.
    pub leaders: usize,
    pub leaders_at_end: usize,
    /// How many it was to hold at the start, those that it led included.
    pub replicas: usize,
    pub produce: Option<BrokerFlow>,
    pub consume: Option<BrokerFlow>,
    /// How long it took to answer an empty request, on a connection without load.
    pub heartbeat_us: Option<Latency>,
    /// `None` unless some partitions waited for it at `acks=all`, and others did not.
    pub as_follower: Option<FollowerTimes>,
}

impl BrokerFacts {
    /// `Broker 3 (kafka3:9092)`
    pub(crate) fn title(&self) -> String {
        let address = self.address.as_ref().map(|address| format!(" ({address})"));
        format!("Broker {}{}", self.id, address.unwrap_or_default())
    }

    pub(crate) fn flow(&self, side: Side) -> Option<&BrokerFlow> {
        match side {
            Side::Produce => self.produce.as_ref(),
            Side::Consume => self.consume.as_ref(),
        }
    }
}

/// The mean time of a Produce request, over partitions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FollowerTimes {
    /// Three in four of the partitions that the broker follows took at least this long.
    pub followed_us: u64,
    /// Three in four of the others took at most this long.
    pub others_us: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SlowPartition {
    pub topic: String,
    pub partition: i32,
    /// At the end.
    pub leader: i32,
    /// The mean time of the Produce requests that carried its batches.
    pub request_us: u64,
}

impl SlowPartition {
    /// How many a result lists.
    pub const LISTED: usize = 10;
}

/// The state of the run's partitions, from `seconds` until the next entry.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Health {
    pub seconds: f64,
    pub partitions: usize,
    pub under_replicated: usize,
    pub leaderless: usize,
    /// They hold a replica, and the cluster does not list them.
    pub missing_brokers: Vec<i32>,
    /// They are listed, and have a replica that is out of sync.
    pub lagging_brokers: Vec<i32>,
}

impl Health {
    /// 0 if all is well, and more the worse it is.
    pub fn severity(&self) -> usize {
        self.under_replicated + self.leaderless + self.missing_brokers.len()
    }
}

/// Its figures count all of the host's traffic, in the measured window.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct InterfaceFacts {
    pub name: String,
    /// `None` if its driver gives none, or if it carried more, as a virtual one can.
    pub speed_bytes_per_second: Option<f64>,
    pub sent_bytes_per_second: f64,
    pub received_bytes_per_second: f64,

    /// Packets that it dropped or found faulty, over the whole run.
    pub send_drops: u64,
    pub receive_drops: u64,
}

impl InterfaceFacts {
    /// The share of its speed that was in use, in the busier direction.
    pub(crate) fn load(&self) -> Option<f64> {
        let rate = self.sent_bytes_per_second.max(self.received_bytes_per_second);
        Some(rate / self.speed_bytes_per_second?).filter(|load| load.is_finite())
    }
}
