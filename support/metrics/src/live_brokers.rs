//! What `--metrics` serves of each side's traffic with each broker.

use std::collections::BTreeMap;
use std::fmt;

use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;

use crate::brokers::BrokerPoint;
use crate::recent_max::RecentMax;

#[derive(Debug, Clone, Default)]
pub(crate) struct LiveBroker {
    totals: BrokerPoint,
    slowest_us: RecentMax,
}

impl LiveBroker {
    pub(crate) fn add(&mut self, point: &BrokerPoint) {
        self.totals.add(point);
        self.slowest_us.add(point.max_us.unwrap_or(0));
    }
}

/// `sides` has each side's label, and its brokers by their ids.
pub(crate) fn encode(
    encoder: &mut DescriptorEncoder,
    sides: [(&str, &BTreeMap<i32, LiveBroker>); 2],
) -> fmt::Result {
    use MetricType::{Counter, Gauge};
    type Read = fn(&LiveBroker) -> f64;
    let families: [(&str, &str, MetricType, Read); 5] = [
        ("broker_records", "Records that it acknowledged, or served", Counter, |broker| {
            broker.totals.records as f64
        }),
        ("broker_wire_bytes", "Their record batches", Counter, |broker| {
            broker.totals.wire_bytes as f64
        }),
        ("broker_errors", "Requests to it that failed", Counter, |broker| {
            broker.totals.errors as f64
        }),
        ("broker_throttled_seconds", "What its quotas made clients wait", Counter, |broker| {
            broker.totals.throttled_us as f64 / 1e6
        }),
        (
            "broker_latency_max_seconds",
            "Its slowest acknowledgement or fetch, in the last few seconds",
            Gauge,
            |broker| broker.slowest_us.get() as f64 / 1e6,
        ),
    ];
    if sides.iter().all(|(_, brokers)| brokers.is_empty()) {
        return Ok(());
    }
    for (name, help, kind, read) in families {
        let mut family = encoder.encode_descriptor(name, help, None, kind)?;
        for (side, brokers) in sides {
            for (id, broker) in brokers {
                let id = id.to_string();
                let labels = [("side", side), ("broker", &id)];
                let mut metric = family.encode_family(&labels)?;
                match kind {
                    Counter => metric.encode_counter::<NoLabelSet, _, f64>(&read(broker), None)?,
                    _ => metric.encode_gauge(&read(broker))?,
                }
            }
        }
    }
    Ok(())
}
