//! Counters for each shard, in the OpenMetrics text format that Prometheus scrapes.

use std::sync::atomic::{AtomicU64, Ordering};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::registry::Registry;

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

/// Every shard's values at one scrape. The live counters are not the library's, because those
/// are allocated one by one and two shards' could share a cache line.
#[derive(Debug)]
struct Snapshot(Vec<[u64; DESCRIPTIONS.len()]>);

impl Collector for Snapshot {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        for (counter, name, help) in DESCRIPTIONS {
            // The encoder appends `_total`.
            let name = format!("linerate_{name}");
            let mut family = encoder.encode_descriptor(&name, help, None, MetricType::Counter)?;
            for (shard, values) in self.0.iter().enumerate() {
                let labels = [("shard", shard as u64)];
                ConstCounter::new(values[counter as usize])
                    .encode(family.encode_family(&labels)?)?;
            }
        }
        Ok(())
    }
}

pub(crate) fn render(shards: &[Counters]) -> String {
    let read = |shard: &Counters| shard.0.each_ref().map(|value| value.load(Ordering::Relaxed));
    let mut registry = Registry::default();
    registry.register_collector(Box::new(Snapshot(shards.iter().map(read).collect())));
    let mut body = String::new();
    text::encode(&mut body, &registry).expect("writing to a string cannot fail");
    body
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_counter_has_a_series_for_each_shard() {
        let shards = [Counters::default(), Counters::default()];
        shards[1].add(Counter::Requests, 7);
        let body = render(&shards);
        let series =
            "\nlinerate_requests_total{shard=\"0\"} 0\nlinerate_requests_total{shard=\"1\"} 7\n";
        assert!(body.contains(series) && body.ends_with("# EOF\n"), "{body}");
    }
}
