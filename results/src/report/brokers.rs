//! Each broker's figures as a table, for the terminal and for the page.

use linerate_metrics::units::{byte_rate, count, duration};
use linerate_metrics::{BrokerFlow, Latency, Side};

use super::page::or_dash;
use crate::schema::{BrokerFacts, RunResult};

/// A header, and rows with as many cells.
pub struct BrokerTable {
    pub header: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
    /// How many brokers were left out.
    pub others: usize,
}

impl RunResult {
    /// The one to blame first, and then the slowest. Those that had no part in the run are left out.
    pub(super) fn brokers_worst_first(&self) -> Vec<&BrokerFacts> {
        let side = self.headline_side();
        let blamed = self.diagnosis.as_ref().and_then(|diagnosis| diagnosis.broker);
        let has_part = |broker: &&BrokerFacts| broker.replicas > 0 || broker.flow(side).is_some();
        let mut brokers = Vec::from_iter(self.brokers.iter().filter(has_part));
        brokers.sort_by_key(|broker| {
            let p99_us = broker.flow(side).and_then(|flow| latency_of(flow).p99);
            std::cmp::Reverse((Some(broker.id) == blamed, p99_us))
        });
        brokers
    }

    /// The worst `rows_max` brokers, in order of their ids.
    pub fn broker_table(&self, rows_max: usize) -> BrokerTable {
        let side = self.headline_side();
        let mut brokers = self.brokers_worst_first();
        let others = brokers.len().saturating_sub(rows_max);
        brokers.truncate(rows_max);
        brokers.sort_by_key(|broker| broker.id);
        let blamed = self.diagnosis.as_ref().and_then(|diagnosis| diagnosis.broker);
        let was_missing =
            |id| self.cluster.health.iter().any(|health| health.missing_brokers.contains(&id));
        let row = |broker: &BrokerFacts| {
            let flow = broker.flow(side);
            let split = flow.and_then(|flow| flow.split);
            let time =
                |microseconds: Option<f64>| or_dash(microseconds.map(|us| duration(us as u64)));
            let errors = Side::BOTH.into_iter().filter_map(|side| broker.flow(side));
            vec![
                match broker.id {
                    id if was_missing(id) => format!("{id} (missing)"),
                    id if Some(id) == blamed => format!("{id} (blamed)"),
                    id => id.to_string(),
                },
                match broker.leaders == broker.leaders_at_end {
                    true => broker.leaders.to_string(),
                    false => format!("{} to {}", broker.leaders, broker.leaders_at_end),
                },
                or_dash(flow.map(|flow| byte_rate(self.flow(side).per_second(flow.wire_bytes)))),
                or_dash(flow.and_then(|flow| latency_of(flow).p99).map(duration)),
                time(split.map(|split| split.queue_us)),
                time(split.map(|split| split.network_us)),
                time(split.map(|split| split.broker_us)),
                count(errors.fold(0, |sum, flow| sum.saturating_add(flow.errors))),
            ]
        };
        let [rate, p99] = match side {
            Side::Produce => ["took in", "ack p99"],
            Side::Consume => ["served", "fetch p99"],
        };
        BrokerTable {
            header: vec![
                "broker",
                "leads",
                rate,
                p99,
                "our queue",
                "network",
                "at broker",
                "errors",
            ],
            rows: brokers.into_iter().map(row).collect(),
            others,
        }
    }
}

/// Of its acknowledgements, or else of its fetches.
fn latency_of(flow: &BrokerFlow) -> &Latency {
    flow.ack_us.as_ref().unwrap_or(&flow.request_us)
}
