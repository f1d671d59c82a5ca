//! A plan for the user's traffic, in place of the test's.

use serde::Serialize;

use super::basis::{Basis, BrokerSpeed, measures_application};
use super::caveats;
use super::footprint::{Batching, Footprint, log_size_ratio};
use super::needs::{Demand, LINK_EFFICIENCY, Plan};
use crate::analysis::process_time::PROCESS_TIME_LIMIT;
use crate::schema::RunResult;

/// The records in a batch at which the answer is also shown, as far as a full batch holds them.
const FILLS: [f64; 6] = [1.0, 4.0, 16.0, 64.0, 256.0, 1024.0];

#[derive(Debug, Clone, Serialize)]
pub struct Sizing {
    #[serde(flatten)]
    pub plan: Plan,
    /// The least disk and link with which the plan's nodes do, with headroom and one node lost.
    pub node_disk_bytes: f64,
    pub node_link_bytes_per_second: f64,
    pub broker_speed: BrokerSpeed,
    pub batching: Batching,
    /// At the mean load.
    pub footprint: Footprint,
    /// The producers' codec and the topic's, unless the result has no payload facts.
    pub codecs: Option<[String; 2]>,
    pub by_fill: Vec<FillOutcome>,
    /// The size that the brokers reported for the run's own records, over the expected size.
    pub log_size_ratio: Option<f64>,
}

/// The answer if every batch held so many records.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct FillOutcome {
    pub records_per_batch: f64,
    pub stored_per_payload: f64,
    pub stored_bytes: f64,
    pub nodes: u64,
}

impl Sizing {
    /// `measured` is [`Basis::of_file`] the same `run` and `is_own_server`.
    pub fn new(
        run: &RunResult,
        is_own_server: bool,
        measured: Basis,
        assumed: Demand,
        batching: Batching,
    ) -> Self {
        let facts = run.payloads.as_ref().filter(|facts| facts.mean_bytes >= 1.0);
        let speed = BrokerSpeed::of(run, run.search_details.as_ref());
        let footprints @ [at_mean, at_peak] =
            [assumed.bytes_per_second, assumed.peak_bytes_per_second()].map(|rate| {
                facts
                    .and_then(|facts| Footprint::at(facts, batching.records_at(run, facts, rate)))
                    .unwrap_or(Footprint::as_measured(measured.wire_per_payload))
            });
        let plans_consumers = speed != BrokerSpeed::Unmeasured
            || !run.watched.is_empty()
            || (measures_application(run)
                && (run.search.is_some() || run.has_warning(PROCESS_TIME_LIMIT)));
        let mut plan = Plan::with(measured, assumed, footprints, speed, plans_consumers);
        let log_size_ratio = log_size_ratio(run);
        plan.caveats = caveats::about_bytes(&plan, run, at_peak, log_size_ratio);
        plan.caveats.extend(caveats::about_brokers(&plan, run, is_own_server, speed));

        let outcome = |records_per_batch| {
            let footprint = Footprint::at(facts?, records_per_batch)?;
            let Plan { stored_bytes, nodes, .. } =
                Plan::with(measured, assumed, [footprint; 2], speed, plans_consumers);
            let stored_per_payload = footprint.stored_per_payload;
            Some(FillOutcome { records_per_batch, stored_per_payload, stored_bytes, nodes })
        };
        let full = facts.map_or(0.0, |facts| batching.full_records(facts));
        let fewer = FILLS.into_iter().filter(|records| *records < full);
        let mut fills = Vec::from_iter(fewer.chain([full]).chain(at_mean.records_per_batch));
        fills.sort_by(f64::total_cmp);
        fills.dedup();
        let by_fill = Vec::from_iter(fills.into_iter().filter_map(outcome));
        if batching.producers.or(batching.linger_us).is_none()
            && let Some(single) = by_fill.first().filter(|single| single.nodes > plan.nodes)
        {
            plan.caveats.insert(0, format!(
                "This assumes full batches, which is the best case. With one record in each it takes {} nodes. Give --producers and --linger.",
                single.nodes
            ));
        }
        Self {
            broker_speed: speed,
            batching,
            codecs: facts.map(|facts| [facts.sent_codec.clone(), facts.stored_codec.clone()]),
            by_fill,
            log_size_ratio,
            ..Self::around(plan, footprints)
        }
    }

    fn around(plan: Plan, [at_mean, at_peak]: [Footprint; 2]) -> Self {
        let usable_nodes = plan.nodes.saturating_sub(1) as f64 * (1.0 - plan.assumed.headroom);
        let [inward, outward] = plan.assumed.network(at_peak);
        Self {
            node_disk_bytes: plan.stored_bytes / usable_nodes,
            node_link_bytes_per_second: inward.max(outward) / usable_nodes / LINK_EFFICIENCY,
            broker_speed: BrokerSpeed::Measured,
            batching: Batching::default(),
            footprint: at_mean,
            codecs: None,
            by_fill: Vec::new(),
            log_size_ratio: None,
            plan,
        }
    }
}

impl From<Plan> for Sizing {
    fn from(plan: Plan) -> Self {
        let footprint = Footprint::as_measured(plan.measured.wire_per_payload);
        Self::around(plan, [footprint; 2])
    }
}
