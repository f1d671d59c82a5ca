//! One of the streams of a scenario.

use serde::{Deserialize, Serialize};

use super::verdict::{Notice, Verdict};

/// A stream's main figures. Its whole result is in its [`stream_folder`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct StreamSummary {
    pub name: String,
    pub topic: String,
    pub verdict: Verdict,
    pub conclusion: String,
    pub target_records_per_second: Option<f64>,
    /// These three rates are those of its producers.
    pub records_per_second: f64,
    pub payload_bytes_per_second: f64,
    pub wire_bytes_per_second: f64,
    pub ack_p99_us: Option<u64>,
    /// End to end.
    pub p99_us: Option<u64>,
    /// The warnings that concern only this stream, such as a missed rate.
    pub warnings: Vec<Notice>,
}

/// `index` counts from 0.
pub fn stream_folder(index: usize) -> String {
    format!("stream-{}", index + 1)
}
