//! What `--metrics` serves: counts over all the runs of one command, as they happen.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use crate::latency::Latencies;
use crate::meter::{Counts, Interval, Side};

/// The buckets' upper bounds in microseconds are 1, 2 and 5 times these.
const DECADES_US: [u64; 7] = [100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
const SIDES: [&str; 2] = ["produce", "consume"];

/// A counter or a gauge with one label.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LiveFigure {
    Verified,
    Runs,
    LagRecords,
    LagSeconds,
    LagKnown,
    Members,
    GroupRecords,
    Rebalances,
    Exported,
    Shipped,
    ShippedBytes,
    Oversized,
    FailedFiles,
    Files,
    UnsentBytes,
}

impl LiveFigure {
    /// Its name, label, help, and whether it only rises.
    fn describe(self) -> (&'static str, &'static str, &'static str, bool) {
        match self {
            Self::Verified => (
                "verified_records",
                "outcome",
                "Records by what verification found. Lost ones are known when a run ends",
                true,
            ),
            Self::Runs => ("runs", "verdict", "Runs, trials and steps that have ended", true),
            Self::LagRecords => (
                "lag_records",
                "group",
                "Records that a group has yet to read. The group `linerate` is this process",
                false,
            ),
            Self::LagSeconds => (
                "lag_seconds",
                "group",
                "Age of the oldest record that a watched group has not committed",
                false,
            ),
            Self::LagKnown => (
                "lag_known",
                "group",
                "1 if the lag of a watched group is known in every partition, and otherwise 0",
                false,
            ),
            Self::Members => ("group_members", "group", "Members of a watched group", false),
            Self::GroupRecords => (
                "group_committed_records",
                "group",
                "Records that a watched group has committed",
                true,
            ),
            Self::Rebalances => {
                ("group_rebalances", "group", "Rebalances of a watched group", true)
            }
            Self::Shipped => {
                ("shipped_records", "topic", "Records that a shipper has had acknowledged", true)
            }
            Self::ShippedBytes => ("shipped_bytes", "topic", "Their payload", true),
            Self::Oversized => {
                ("ship_oversized_records", "topic", "Records that were too long to send", true)
            }
            Self::FailedFiles => (
                "ship_failed_files",
                "topic",
                "Files that were removed unsent, or could not be read",
                true,
            ),
            Self::Files => ("ship_files", "topic", "Files that a shipper follows", false),
            Self::UnsentBytes => {
                ("ship_unsent_bytes", "topic", "About how much of them it has yet to read", false)
            }
            Self::Exported => (
                "exported_records",
                "outcome",
                "Records that an export has committed, by what became of them",
                true,
            ),
        }
    }
}

#[derive(Debug, Clone, Default)]
struct State {
    /// By side, and then inside and outside the measured window.
    counts: [[Counts; 2]; 2],
    /// By side: the sum in seconds, and the records in each bucket.
    latencies: [(f64, BTreeMap<u64, u64>); 2],
    figures: BTreeMap<LiveFigure, BTreeMap<String, f64>>,
}

#[derive(Debug, Default)]
pub struct LiveMetrics(Mutex<State>);

fn bounds_us() -> impl Iterator<Item = u64> {
    DECADES_US.into_iter().flat_map(|decade| [decade, 2 * decade, 5 * decade]).chain([u64::MAX])
}

impl LiveMetrics {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("a panic ends the process")
    }

    pub(crate) fn add_interval(&self, side: Side, interval: &Interval) {
        let state = &mut *self.state();
        for (counts, tally) in
            state.counts[side as usize].iter_mut().zip([&interval.measured, &interval.outside])
        {
            counts.add(tally.counts);
            add_latencies(&mut state.latencies[side as usize], &tally.latencies);
        }
    }

    pub fn add(&self, figure: LiveFigure, label: &str, amount: u64) {
        *self.state().figures.entry(figure).or_default().entry(label.to_owned()).or_default() +=
            amount as f64;
    }

    pub fn set(&self, figure: LiveFigure, label: &str, value: f64) {
        self.state().figures.entry(figure).or_default().insert(label.to_owned(), value);
    }

    /// For a gauge whose value is no longer known.
    pub fn unset(&self, figure: LiveFigure, label: &str) {
        self.state().figures.entry(figure).or_default().remove(label);
    }

    /// In the OpenMetrics text format.
    pub fn render(&self) -> String {
        let mut registry = Registry::with_prefix("linerate");
        let mut out = String::new();
        registry.register_collector(Box::new(self.state().clone()));
        text::encode(&mut out, &registry).expect("a string takes any write");
        out
    }
}

fn add_latencies((sum_seconds, buckets): &mut (f64, BTreeMap<u64, u64>), latencies: &Latencies) {
    for recorded in latencies.histogram.iter_recorded() {
        let value_us = recorded.value_iterated_to();
        let records = recorded.count_at_value();
        *buckets
            .entry(bounds_us().find(|bound_us| value_us <= *bound_us).unwrap_or(u64::MAX))
            .or_default() += records;
        *sum_seconds += value_us as f64 / 1e6 * records as f64;
    }
}

impl Collector for State {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        type Read = fn(&Counts) -> u64;
        let counters: [(&str, &str, Read); 5] = [
            ("records", "Records that were acknowledged, or read", |counts| counts.records),
            ("payload_bytes", "Their payload", |counts| counts.payload_bytes),
            ("wire_bytes", "Their record batches", |counts| counts.wire_bytes),
            ("requests", "Produce or Fetch requests", |counts| counts.requests),
            ("errors", "Records that were not acknowledged, or fetches that failed", |counts| {
                counts.errors
            }),
        ];
        for (name, help, read) in counters {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Counter)?;
            for (side, counts) in SIDES.into_iter().zip(&self.counts) {
                for (window, counts) in ["measured", "outside"].into_iter().zip(counts) {
                    let labels = [("side", side), ("window", window)];
                    family
                        .encode_family(&labels)?
                        .encode_counter::<NoLabelSet, _, u64>(&read(counts), None)?;
                }
            }
        }
        let help = "From each record's scheduled time until it was acknowledged, or read";
        let mut family =
            encoder.encode_descriptor("latency_seconds", help, None, MetricType::Histogram)?;
        for (side, (sum_seconds, found)) in SIDES.into_iter().zip(&self.latencies) {
            let bound =
                |bound_us| if bound_us == u64::MAX { f64::INFINITY } else { bound_us as f64 / 1e6 };
            let buckets = Vec::from_iter(
                bounds_us()
                    .map(|bound_us| (bound(bound_us), found.get(&bound_us).copied().unwrap_or(0))),
            );
            family.encode_family(&[("side", side)])?.encode_histogram::<NoLabelSet>(
                *sum_seconds,
                found.values().sum(),
                &buckets,
                None,
            )?;
        }
        for (figure, values) in &self.figures {
            let (name, label, help, only_rises) = figure.describe();
            let kind = if only_rises { MetricType::Counter } else { MetricType::Gauge };
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            for (text, value) in values {
                let labels = [(label, text.as_str())];
                let mut metric = family.encode_family(&labels)?;
                match only_rises {
                    true => metric.encode_counter::<NoLabelSet, _, u64>(&(*value as u64), None)?,
                    false => metric.encode_gauge(value)?,
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_escaped_once() {
        let live = LiveMetrics::new();
        live.set(LiveFigure::Members, "a\"b\\c\n", 1.0);
        assert!(live.render().contains(r#"{group="a\"b\\c\n"} 1"#), "{}", live.render());
    }
}
