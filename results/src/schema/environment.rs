//! The cluster, the server and the machine that a run used.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::brokers::Health;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ClusterFacts {
    pub id: Option<String>,
    pub brokers: usize,
    /// The first topic, if there are several.
    pub topic: String,
    #[serde(default)]
    pub topics: Vec<String>,
    /// Over all topics.
    pub partitions: usize,
    pub replicas: usize,
    /// The settings of `topic`, if the cluster disclosed them.
    pub topic_settings: Option<BTreeMap<String, String>>,
    /// The protocol and mechanism, in Kafka's words.
    #[serde(default)]
    pub security: String,
    #[serde(default)]
    pub leader_changes: u64,
    /// The round trip of an empty request to the first leader, before any load.
    pub round_trip_us: Option<u64>,
    /// At the start, and after each change.
    #[serde(default)]
    pub health: Vec<Health>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ServerFacts {
    pub direct_io: bool,
    pub file_system: String,
    pub cache_bytes: u64,
    pub batch_bytes_max: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Hardware {
    pub cpu: String,
    /// The number of cores that the run was allowed to use.
    pub cores: usize,
    pub memory_bytes: u64,
    pub is_virtual: bool,
    pub huge_pages: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Versions {
    pub linerate: String,
    pub is_debug_build: bool,
    pub kernel: String,
}
