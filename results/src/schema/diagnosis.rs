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
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Suspect {
    pub cause: Cause,
    /// The share of the resource that was in use.
    pub load: f64,
    pub is_at_limit: bool,
    pub evidence: String,
    pub advice: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Diagnosis {
    /// `None` if the run kept its pace, or if nothing that was measured explains why it did not.
    pub bottleneck: Option<Cause>,
    pub summary: String,
    /// The likeliest first.
    pub suspects: Vec<Suspect>,
    pub unmeasured: Vec<String>,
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
        }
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
