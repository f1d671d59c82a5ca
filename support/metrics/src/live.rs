//! What `--metrics` serves: counts over all the runs of one command, as they happen.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use crate::brokers::BrokerPoint;
use crate::latency::Latencies;
use crate::live_brokers::{self, LiveBroker};
use crate::meter::{Counts, Interval};
use crate::side::{BySide, Side};

/// The buckets' upper bounds in microseconds are 1, 2 and 5 times these.
const DECADES_US: [u64; 7] = [100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
const SIDE_LABELS: [(Side, &str); 2] = [(Side::Produce, "produce"), (Side::Consume, "consume")];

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
    BrokerUp,
    BrokerLeaders,
    BrokerOutOfSync,
    BrokerHeartbeat,
    BrokerRetransmits,
    BrokerRoundTrip,
    InterfaceBytes,
    InterfaceDrops,
}

/// How Prometheus is told of a figure.
struct Description {
    name: &'static str,
    label: &'static str,
    help: &'static str,
    is_counter: bool,
}

impl LiveFigure {
    fn describe(self) -> Description {
        let counter = |name, label, help| Description { name, label, help, is_counter: true };
        let gauge = |name, label, help| Description { name, label, help, is_counter: false };
        match self {
            Self::Verified => counter(
                "verified_records",
                "outcome",
                "Records by what verification found. Lost ones are known when a run ends",
            ),
            Self::Runs => counter("runs", "verdict", "Runs, trials and steps that have ended"),
            Self::LagRecords => gauge(
                "lag_records",
                "group",
                "Records that a group has yet to read. The group `linerate` is this process",
            ),
            Self::LagSeconds => gauge(
                "lag_seconds",
                "group",
                "Age of the oldest record that a watched group has not committed",
            ),
            Self::LagKnown => gauge(
                "lag_known",
                "group",
                "1 if the lag of a watched group is known in every partition, and otherwise 0",
            ),
            Self::Members => gauge("group_members", "group", "Members of a watched group"),
            Self::GroupRecords => counter(
                "group_committed_records",
                "group",
                "Records that a watched group has committed",
            ),
            Self::Rebalances => {
                counter("group_rebalances", "group", "Rebalances of a watched group")
            }
            Self::Shipped => {
                counter("shipped_records", "topic", "Records that a shipper has had acknowledged")
            }
            Self::ShippedBytes => counter("shipped_bytes", "topic", "Their payload"),
            Self::Oversized => {
                counter("ship_oversized_records", "topic", "Records that were too long to send")
            }
            Self::FailedFiles => counter(
                "ship_failed_files",
                "topic",
                "Files that were removed unsent, or could not be read",
            ),
            Self::Files => gauge("ship_files", "topic", "Files that a shipper follows"),
            Self::UnsentBytes => {
                gauge("ship_unsent_bytes", "topic", "About how much of them it has yet to read")
            }
            Self::BrokerUp => {
                gauge("broker_up", "broker", "1 if the cluster lists the broker, and otherwise 0")
            }
            Self::BrokerLeaders => {
                gauge("broker_leaders", "broker", "Partitions of the run that it leads")
            }
            Self::BrokerOutOfSync => gauge(
                "broker_out_of_sync_replicas",
                "broker",
                "Its replicas of the run's partitions that are not in sync",
            ),
            Self::BrokerHeartbeat => gauge(
                "broker_heartbeat_seconds",
                "broker",
                "Its slowest answer to an empty request, in the last few seconds",
            ),
            Self::BrokerRetransmits => {
                counter("broker_retransmits", "broker", "TCP segments that were sent to it again")
            }
            Self::BrokerRoundTrip => {
                gauge("broker_round_trip_seconds", "broker", "TCP's shortest round trip to it")
            }
            Self::InterfaceBytes => counter(
                "interface_bytes",
                "direction",
                "All traffic of the interface that leads to the brokers",
            ),
            Self::InterfaceDrops => {
                counter("interface_drops", "direction", "Packets that it dropped, or found faulty")
            }
            Self::Exported => counter(
                "exported_records",
                "outcome",
                "Records that an export has committed, by what became of them",
            ),
        }
    }
}

#[derive(Debug, Clone, Default)]
struct State {
    sides: BySide<SideTotals>,
    figures: BTreeMap<LiveFigure, BTreeMap<String, f64>>,
}

#[derive(Debug, Clone, Default)]
struct SideTotals {
    /// Inside the measured window, and outside it.
    measured: Counts,
    outside: Counts,
    latency_sum_seconds: f64,
    /// The records in each bucket, by its upper bound in microseconds.
    latency_buckets: BTreeMap<u64, u64>,
    brokers: BTreeMap<i32, LiveBroker>,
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

    pub(crate) fn add_interval(&self, side: Side, Interval { measured, outside }: &Interval) {
        let totals = &mut self.state().sides[side];
        totals.measured.add(measured.counts);
        totals.outside.add(outside.counts);
        totals.add_latencies(&measured.latencies);
        totals.add_latencies(&outside.latencies);
    }

    pub(crate) fn add_broker_point(&self, side: Side, broker: i32, point: &BrokerPoint) {
        self.state().sides[side].brokers.entry(broker).or_default().add(point);
    }

    pub fn add(&self, figure: LiveFigure, label: &str, amount: u64) {
        *self.state().figures.entry(figure).or_default().entry(label.to_owned()).or_default() +=
            amount as f64;
    }

    pub fn set(&self, figure: LiveFigure, label: &str, value: f64) {
        self.state().figures.entry(figure).or_default().insert(label.to_owned(), value);
    }

    /// Removes a gauge whose value is no longer known.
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

impl SideTotals {
    fn add_latencies(&mut self, latencies: &Latencies) {
        for recorded in latencies.histogram.iter_recorded() {
            let value_us = recorded.value_iterated_to();
            let records = recorded.count_at_value();
            let bound_us = bounds_us().find(|bound_us| value_us <= *bound_us).unwrap_or(u64::MAX);
            *self.latency_buckets.entry(bound_us).or_default() += records;
            self.latency_sum_seconds += value_us as f64 / 1e6 * records as f64;
        }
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
            for (side, side_label) in SIDE_LABELS {
                let SideTotals { measured, outside, .. } = &self.sides[side];
                for (window, counts) in [("measured", measured), ("outside", outside)] {
                    let labels = [("side", side_label), ("window", window)];
                    family
                        .encode_family(&labels)?
                        .encode_counter::<NoLabelSet, _, u64>(&read(counts), None)?;
                }
            }
        }
        let help = "From each record's scheduled time until it was acknowledged, or read";
        let mut family =
            encoder.encode_descriptor("latency_seconds", help, None, MetricType::Histogram)?;
        for (side, side_label) in SIDE_LABELS {
            let SideTotals { latency_sum_seconds, latency_buckets: found, .. } = &self.sides[side];
            let bound =
                |bound_us| if bound_us == u64::MAX { f64::INFINITY } else { bound_us as f64 / 1e6 };
            let buckets = Vec::from_iter(
                bounds_us()
                    .map(|bound_us| (bound(bound_us), found.get(&bound_us).copied().unwrap_or(0))),
            );
            family.encode_family(&[("side", side_label)])?.encode_histogram::<NoLabelSet>(
                *latency_sum_seconds,
                found.values().sum(),
                &buckets,
                None,
            )?;
        }
        live_brokers::encode(
            &mut encoder,
            SIDE_LABELS.map(|(side, label)| (label, &self.sides[side].brokers)),
        )?;
        for (figure, values) in &self.figures {
            let Description { name, label, help, is_counter } = figure.describe();
            let kind = if is_counter { MetricType::Counter } else { MetricType::Gauge };
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            for (text, value) in values {
                let labels = [(label, text.as_str())];
                let mut metric = family.encode_family(&labels)?;
                match is_counter {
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
