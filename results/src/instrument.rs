//! How the instrument ran, and what it added to the latencies that it measured.

use serde::{Deserialize, Serialize};

use crate::latency::{Latency, LatencyKind};
use crate::model::RunResult;
use crate::units::duration;
use crate::warning::Notice;

pub(crate) const CLIENT_WAIT: &str = "client_wait";
pub(crate) const NO_IO_URING: &str = "no_io_uring";
/// The clients' part of a latency matters once it is this long, and a quarter of that latency.
const CLIENT_PART_US_MIN: u64 = 1000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Instrument {
    /// `io-uring` or `epoll`. Workers that differed have both, with a comma.
    pub client_io: Option<String>,
    /// Only for the run's own server.
    pub server_io: Option<String>,
    /// Why that server was on epoll, if it was not asked to be.
    pub server_fallback: Option<String>,
    /// How long acknowledgements lay on the client's host unread.
    pub reply_wait_us: Latency,
    /// The same for fetched records.
    pub fetch_wait_us: Latency,
}

/// Whether the clients' `part_us` is a material part of `whole` at p99.
pub(crate) fn is_material(part_us: u64, whole: &Latency) -> bool {
    part_us >= CLIENT_PART_US_MIN.max(whole.p99.unwrap_or(0) / 4)
}

impl Instrument {
    /// Each side's I/O, like `clients on epoll, server on io-uring`.
    pub fn describe_io(&self, run: &RunResult) -> String {
        let (clients, server) = self.io_of(run);
        let server = server.map(|io| format!(", server on {io}")).unwrap_or_default();
        format!("clients on {clients}{server}")
    }

    /// The clients', and that of the run's own server.
    pub(crate) fn io_of(&self, run: &RunResult) -> (&str, Option<&str>) {
        // Before there was a key to choose it, all ran on io_uring.
        let unsaid = if run.key("io").is_some() { "unrecorded I/O" } else { "io-uring" };
        let [clients, server] =
            [&self.client_io, &self.server_io].map(|io| io.as_deref().unwrap_or(unsaid));
        (clients, run.server.as_ref().map(|_| server))
    }

    /// The clients' own parts of the latencies, each with its name, where it was measured.
    pub fn client_parts<'a>(&'a self, run: &'a RunResult) -> Vec<(&'static str, &'a Latency)> {
        let lateness = run.generator.iter().map(|facts| ("batches late", &facts.lateness_us));
        let waits =
            [("replies unread", &self.reply_wait_us), ("fetches unread", &self.fetch_wait_us)];
        lateness.chain(waits).filter(|(_, part)| part.count > 0).collect()
    }

    pub(crate) fn about_client_wait(&self, run: &RunResult) -> Option<Notice> {
        let late_us = run.generator.as_ref().and_then(|facts| facts.lateness_us.p99).unwrap_or(0);
        // Stored records have no latency, and an export's own work is what its run measures.
        let is_live = run.consume.latency_us.kind != LatencyKind::Age;
        let sides = [
            (is_live, "replies", &self.reply_wait_us, "acknowledgement", &run.produce),
            (
                is_live && run.export.is_none(),
                "fetches",
                &self.fetch_wait_us,
                "end-to-end",
                &run.consume,
            ),
        ];
        let parts = sides.into_iter().filter_map(|(counts, what, wait, name, flow)| {
            let wait_us = wait.p99.filter(|wait_us| counts && *wait_us >= CLIENT_PART_US_MIN)?;
            let whole = duration(flow.latency_us.p99?);
            is_material(wait_us + late_us, &flow.latency_us).then(|| {
                format!("{what} lay unread for {} of an {name} p99 of {whole}", duration(wait_us))
            })
        });
        let parts = Vec::from_iter(parts);
        let lateness = Some(late_us).filter(|late_us| *late_us > 0).map(duration);
        let message = format!(
            "The clients themselves are a large part of the latency. At p99, {}{}. {}",
            lateness.map(|late| format!("batches left {late} late; ")).unwrap_or_default(),
            parts.join(", and "),
            run.advice_for_clients()
        );
        (!parts.is_empty()).then(|| Notice { code: CLIENT_WAIT.to_owned(), message })
    }

    pub(crate) fn about_fallback(&self) -> Option<Notice> {
        let cause = self.server_fallback.as_ref()?;
        let message = format!(
            "The server ran on epoll, which may be slower. {cause}. --io epoll chooses that without this warning."
        );
        Some(Notice { code: NO_IO_URING.to_owned(), message })
    }
}
