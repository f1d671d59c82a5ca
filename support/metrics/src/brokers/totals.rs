//! What all the threads of one side have counted of the brokers.

use super::facts::{BrokerFlow, BrokerPoint, RequestSplit};
use super::series::BrokerSeries;
use super::tally::{BrokerTallies, TimeSums};
use super::tcp::TcpFacts;
use crate::latency::LatencyKind;

#[derive(Clone, Default)]
pub struct BrokerTotals {
    tallies: BrokerTallies,
    series: BrokerSeries,
    pub(crate) kind: LatencyKind,
}

impl BrokerTotals {
    pub(crate) fn add_point(&mut self, broker: i32, point: BrokerPoint, interval_seconds: f64) {
        self.series.add(broker, point, interval_seconds);
    }

    pub(crate) fn add_tallies(&mut self, tallies: BrokerTallies) {
        self.tallies.add(tallies);
    }

    /// `None` if this side had nothing to do with the broker.
    pub fn flow(&self, broker: i32, tcp: TcpFacts) -> Option<BrokerFlow> {
        let tally = self.tallies.by_broker.get(&broker)?;
        let series = self.series.by_broker.get(&broker).cloned().unwrap_or_default();
        let has_acks = tally.acks.count() > 0;

        Some(BrokerFlow {
            records: tally.measured.records,
            wire_bytes: tally.measured.wire_bytes,
            errors: series.iter().map(|point| point.errors).sum(),
            throttled_seconds: tally.measured.throttled_us as f64 / 1e6,
            ack_us: has_acks.then(|| tally.acks.summary(self.kind)),
            request_us: tally.requests.summary(LatencyKind::ClosedLoop),
            split: tcp.transit_us().and_then(|transit_us| split(tally.sums, transit_us)),
            tcp,
            interval_seconds: self.series.step_seconds,
            series,
        })
    }

    /// The slot of each partition that was written to, and the mean time of its requests.
    pub fn partition_times_us(&self) -> impl Iterator<Item = (usize, u64)> {
        let slots = self.tallies.by_slot.iter().enumerate();
        slots.filter_map(|(slot, time)| Some((slot, time.total_us.checked_div(time.requests)?)))
    }
}

fn split(sums: TimeSums, transit_us: f64) -> Option<RequestSplit> {
    let count = Some(sums.count).filter(|count| *count > 0.0)?;
    let request_us = sums.request_us / count;
    let network_us = (transit_us + sums.transfer_us / count).min(request_us);
    Some(RequestSplit {
        queue_us: (sums.whole_us / count - request_us).max(0.0).round(),
        network_us: network_us.round(),
        broker_us: (request_us - network_us).round(),
    })
}
