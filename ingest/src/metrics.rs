//! Counters for each shard, in Prometheus's text format.

use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Debug, Clone, Copy)]
pub(crate) enum Counter {
    Connections,
    Requests,
    AppendedRecords,
    AppendedBytes,
    RefusedBatches,
    FetchedBytes,
    DiskErrors,
}

const DESCRIPTIONS: [(Counter, &str, &str); 7] = [
    (Counter::Connections, "connections", "Connections accepted."),
    (Counter::Requests, "requests", "Requests handled."),
    (Counter::AppendedRecords, "appended_records", "Records taken for the log, retries included."),
    (
        Counter::AppendedBytes,
        "appended_bytes",
        "Bytes of batches taken for the log, retries included.",
    ),
    (Counter::RefusedBatches, "refused_batches", "Batches answered with an error and not stored."),
    (Counter::FetchedBytes, "fetched_bytes", "Bytes of batches in fetch replies."),
    (Counter::DiskErrors, "disk_errors", "Failed disk requests, and damage found."),
];

/// Aligned so that no two shards write to one cache line.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Counters([AtomicU64; DESCRIPTIONS.len()]);

impl Counters {
    pub(crate) fn add(&self, counter: Counter, amount: usize) {
        self.0[counter as usize].fetch_add(amount as u64, Ordering::Relaxed);
    }
}

pub(crate) fn render(shards: &[Counters]) -> String {
    let mut text = String::new();
    // Writing to a string cannot fail.
    for (counter, name, help) in DESCRIPTIONS {
        let name = format!("linerate_{name}_total");
        let _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} counter");
        for (shard, counters) in shards.iter().enumerate() {
            let value = counters.0[counter as usize].load(Ordering::Relaxed);
            let _ = writeln!(text, "{name}{{shard=\"{shard}\"}} {value}");
        }
    }
    text
}
