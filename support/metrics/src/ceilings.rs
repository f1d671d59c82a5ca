//! The single measurements that a probe of the bare machine makes.

use serde::{Deserialize, Serialize};

/// The lowest and the highest rate in any fifth of a measurement, in bytes a second.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct RateSpread {
    pub lowest: f64,
    pub highest: f64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct DiskCeilings {
    pub file_system: String,
    pub write_bytes_per_second: f64,
    pub synced_write_bytes_per_second: f64,
    pub read_bytes_per_second: f64,
    /// The latency of one small write and its sync.
    pub sync_p50_us: u64,
    pub sync_p99_us: u64,
    pub write_spread: Option<RateSpread>,
    pub synced_write_spread: Option<RateSpread>,
    pub read_spread: Option<RateSpread>,
}

/// What one TCP stream achieves.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LinkCeilings {
    /// `None` for loopback.
    pub peer: Option<String>,
    pub send_bytes_per_second: f64,
    pub receive_bytes_per_second: f64,
    pub round_trip_us: u64,
    pub round_trip_p99_us: Option<u64>,
    pub send_spread: Option<RateSpread>,
    pub receive_spread: Option<RateSpread>,
}

/// The rate at which one core can receive over loopback and write to disk, with no protocol and no
/// index.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct IngestCeiling {
    pub bytes_per_second: f64,
    pub connections: usize,
    pub batch_bytes: usize,
    pub spread: Option<RateSpread>,
}

/// A setting or condition of the machine that can spoil a run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Note {
    pub name: String,
    pub value: String,
    /// What to do about it, if this value would spoil a run.
    pub advice: Option<String>,
}
