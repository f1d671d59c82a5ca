//! How the harness did its I/O, and what it added to the latencies that it measured.

use linerate_metrics::Latency;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Instrument {
    /// `io-uring` or `epoll`. A merge of workers that differed has both, separated by a comma.
    pub client_io: Option<String>,
    /// Only for the run's own server.
    pub server_io: Option<String>,
    /// Why the server fell back to epoll, if it did.
    pub server_fallback: Option<String>,
    /// How long acknowledgements waited on the client's host before they were read.
    pub reply_wait_us: Latency,
    /// The same for fetched records.
    pub fetch_wait_us: Latency,
}

/// The names of the I/O backends that a run used.
pub(crate) struct IoBackends<'a> {
    pub(crate) clients: &'a str,
    /// `None` unless the run had its own server.
    pub(crate) server: Option<&'a str>,
}
