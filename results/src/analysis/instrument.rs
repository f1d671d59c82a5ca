//! Warnings that the harness itself affected the figures.

use linerate_metrics::units::duration;
use linerate_metrics::{Latency, LatencyKind};

use super::resources::advice_for_clients;
use crate::schema::{Instrument, Notice, RunResult, WarningCode};

/// The clients' own delay matters once it is this long and also a quarter of the latency.
const CLIENT_PART_US_MIN: u64 = 1000;

/// Whether the clients' `part_us` is a material part of `whole` at p99.
pub(crate) fn is_material(part_us: u64, whole: &Latency) -> bool {
    part_us >= CLIENT_PART_US_MIN.max(whole.p99.unwrap_or(0) / 4)
}

pub(crate) fn client_wait_warning(run: &RunResult) -> Option<Notice> {
    let instrument = &run.instrument;
    let late_us = run.generator.as_ref().and_then(|facts| facts.lateness_us.p99).unwrap_or(0);
    // No warning applies to stored records, which have no latency, or to an export, whose own work
    // is what the run measures.
    let is_live = run.consume.latency_us.kind != LatencyKind::Age;
    let sides = [
        (is_live, "replies", &instrument.reply_wait_us, "acknowledgement", &run.produce),
        (
            is_live && run.export.is_none(),
            "fetches",
            &instrument.fetch_wait_us,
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
        advice_for_clients(run)
    );
    (!parts.is_empty()).then(|| Notice::new(WarningCode::ClientWait, message))
}

pub(crate) fn fallback_warning(instrument: &Instrument) -> Option<Notice> {
    let cause = instrument.server_fallback.as_ref()?;
    let message = format!(
        "The server ran on epoll, which may be slower. {cause}. --io epoll chooses that without this warning."
    );
    Some(Notice::new(WarningCode::NoIoUring, message))
}
