//! How the harness did its I/O, and what it added to the latencies that it measured.

use linerate_metrics::Latency;
use serde::{Deserialize, Serialize};

use super::run_result::RunResult;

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

impl Instrument {
    /// Each side's I/O, like `clients on epoll, server on io-uring`.
    pub fn describe_io(&self, run: &RunResult) -> String {
        let (clients, server) = self.io_of(run);
        let server = server.map(|io| format!(", server on {io}")).unwrap_or_default();
        format!("clients on {clients}{server}")
    }

    /// The I/O backend of the clients, and of the run's own server if it had one.
    pub(crate) fn io_of(&self, run: &RunResult) -> (&str, Option<&str>) {
        // Results older than the `io` key always ran on io_uring.
        let default_io = if run.key("io").is_some() { "unrecorded I/O" } else { "io-uring" };
        let [clients, server] =
            [&self.client_io, &self.server_io].map(|io| io.as_deref().unwrap_or(default_io));
        (clients, run.server.as_ref().map(|_| server))
    }

    /// The clients' own parts of the latencies, each with its name, where it was measured.
    pub fn client_parts<'a>(&'a self, run: &'a RunResult) -> Vec<(&'static str, &'a Latency)> {
        let lateness = run.generator.iter().map(|facts| ("batches late", &facts.lateness_us));
        let waits =
            [("replies unread", &self.reply_wait_us), ("fetches unread", &self.fetch_wait_us)];
        lateness.chain(waits).filter(|(_, part)| part.count > 0).collect()
    }
}
