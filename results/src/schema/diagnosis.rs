//! A run's bottleneck, and the evidence for it.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Quota,
    CpuQuota,
    Link,
    RoundTrips,
    GeneratorCpu,
    ConsumerCpu,
    Parsing,
    ServerCpu,
    Disk,
    HotPartition,
    SlowBroker,
    SlowFollower,
    LeaderSkew,
    UnderReplicated,
    PacketLoss,
    SocketBuffer,
    /// The brokers' own figures show one of their parts at its limit.
    BrokerLimit,
}

/// What held a broker back, by its own figures.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BrokerLimit {
    RequestHandlers,
    NetworkThreads,
    LogFlush,
    Replication,
    GarbageCollection,
    Cpu,
    Disk,
    /// It stalled while none of the others was at its limit.
    Paused,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Suspect {
    pub cause: Cause,
    /// The share of the resource that was in use.
    pub load: f64,
    pub is_at_limit: bool,
    pub evidence: String,
    pub advice: String,
    /// The id of the one that is to blame, if only one is.
    pub broker: Option<i32>,
    pub broker_limit: Option<BrokerLimit>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Diagnosis {
    /// `None` if the run kept its pace, or if nothing that was measured explains why it did not.
    pub bottleneck: Option<Cause>,
    /// These two are those of the first suspect, if that is the bottleneck.
    pub broker: Option<i32>,
    pub broker_limit: Option<BrokerLimit>,
    pub summary: String,
    /// The likeliest first.
    pub suspects: Vec<Suspect>,
    pub unmeasured: Vec<String>,
}

impl Suspect {
    pub(crate) fn new(
        cause: Cause,
        load: f64,
        is_at_limit: bool,
        evidence: String,
        advice: &str,
    ) -> Self {
        let advice = advice.to_owned();
        Self { cause, load, is_at_limit, evidence, advice, broker: None, broker_limit: None }
    }

    /// For a cause that is either there or not.
    pub(crate) fn found(cause: Cause, broker: Option<i32>, evidence: String, advice: &str) -> Self {
        Self { broker, ..Self::new(cause, 1.0, true, evidence, advice) }
    }
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::Quota => "a broker's quota",
            Self::CpuQuota => "the load host's CPU limit",
            Self::Link => "the link",
            Self::RoundTrips => "round trips",
            Self::GeneratorCpu => "generator CPU",
            Self::ConsumerCpu => "consumer CPU",
            Self::Parsing => "parsing",
            Self::ServerCpu => "server CPU",
            Self::Disk => "the disk",
            Self::HotPartition => "a hot partition",
            Self::SlowBroker => "a slow broker",
            Self::SlowFollower => "a slow follower",
            Self::LeaderSkew => "an uneven spread of leaders",
            Self::UnderReplicated => "missing replicas",
            Self::PacketLoss => "packet loss",
            Self::SocketBuffer => "a small socket buffer",
            Self::BrokerLimit => "inside the brokers",
        }
    }

    /// Whether it is something wrong with the cluster or the network, and so has no share in use.
    pub(crate) fn is_ailment(self) -> bool {
        use Cause::{
            LeaderSkew, PacketLoss, SlowBroker, SlowFollower, SocketBuffer, UnderReplicated,
        };
        matches!(
            self,
            SlowBroker | SlowFollower | LeaderSkew | UnderReplicated | PacketLoss | SocketBuffer
        )
    }
}

/// What held a run back, in short. Tables show it, and results store it by its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bottleneck {
    Diagnosed(Cause),
    Errors,
    WatchedGroup,
    ProcessTime,
    OtherProcesses,
    /// The run kept its rate.
    None,
    /// Nothing that was measured explains why it went no faster.
    Unknown,
}

impl Bottleneck {
    const UNIDENTIFIED: [Self; 2] = [Self::None, Self::Unknown];

    pub fn name(self) -> &'static str {
        match self {
            Self::Diagnosed(cause) => cause.name(),
            Self::Errors => "errors",
            Self::WatchedGroup => "the watched group",
            Self::ProcessTime => "the process time",
            Self::OtherProcesses => "other processes",
            Self::None => "none",
            Self::Unknown => "unknown",
        }
    }

    pub fn is_identified(self) -> bool {
        !Self::UNIDENTIFIED.contains(&self)
    }

    /// The same for one that a result has stored as `name`.
    pub(crate) fn is_identified_by(name: &str) -> bool {
        !Self::UNIDENTIFIED.map(Self::name).contains(&name)
    }
}
