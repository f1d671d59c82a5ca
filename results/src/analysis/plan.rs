//! Capacity for a stated load, from one run. `docs/planning.md` works a case through.

use linerate_metrics::LINE_RATE;
use linerate_metrics::units::{byte_rate, figure, percent};
use serde::Serialize;

use super::deciding_errors::send_failure;
use crate::schema::{RunResult, Verdict};

/// What is left of a link for TCP's payload, at an MTU of 1500.
pub(crate) const LINK_EFFICIENCY: f64 = 1.177e9 / LINE_RATE;
const OUTAGE_SECONDS: f64 = 3600.0;

/// The load and hardware to plan for, as the user gave them.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Demand {
    /// The mean rate of payload.
    pub bytes_per_second: f64,
    pub peak_factor: f64,
    pub keep_seconds: f64,
    pub replication: u64,
    pub consumer_groups: u64,
    /// For each node, as is `disk_bytes`.
    pub nic_bytes_per_second: f64,
    pub disk_bytes: f64,
    /// The share of every resource that stays unused.
    pub headroom: f64,
}

/// What a run measured, on which a plan is based. Rates count payload bytes.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Basis {
    pub nodes: u64,
    pub replication: u64,
    pub bytes_per_second: f64,
    pub record_bytes: f64,
    pub wire_per_payload: f64,
    pub consumer_bytes_per_second: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Need {
    pub resource: &'static str,
    /// Includes one spare, so that a node may fail.
    pub nodes: u64,
    pub arithmetic: String,
}

#[derive(Debug, Serialize)]
pub struct Plan {
    pub nodes: u64,
    /// The resource that needs the most nodes.
    pub binding: &'static str,
    /// All replicas, before headroom.
    pub stored_bytes: f64,
    /// Payload from the producers.
    pub peak_bytes_per_second: f64,
    pub partitions: u64,
    pub consumers_per_group: Option<u64>,
    /// After an hour in which nothing was consumed, at the mean load and with one node lost.
    pub catch_up_seconds: Option<f64>,
    pub needs: Vec<Need>,
    pub measured: Basis,
    pub assumed: Demand,
    pub caveats: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("the run's verdict is `{0}`, so its figures are no measure; plan from one that passed")]
    Unsound(&'static str),
    #[error("the run measured no writing; plan from a `run` or a `produce` without --backlog")]
    NoWrites,
    #[error(
        "the run is one worker's share of a load; plan from what `linerate merge` makes of all"
    )]
    Partial,
}

impl Basis {
    /// `is_own_server` if the cluster was linerate's, whose shards are all one node.
    pub fn of(run: &RunResult, is_own_server: bool) -> Result<Self, PlanError> {
        if run.verdict != Verdict::Pass {
            return Err(PlanError::Unsound(run.verdict.as_str()));
        }
        // Results from the first release can have a passing verdict despite failed sends.
        if send_failure(run).is_some() {
            return Err(PlanError::Unsound(Verdict::Fail.as_str()));
        }
        if run.worker.is_some() {
            return Err(PlanError::Partial);
        }
        let (produce, has_backlog) = (&run.produce, run.key("backlog").is_some());
        let wire_per_payload = produce
            .wire_per_payload
            .filter(|_| !has_backlog && produce.payload_bytes_per_second > 0.0);
        let consumers = run.active_consumers();
        let each =
            run.consume.payload_bytes_per_second / (consumers as f64 * run.subscriptions() as f64);
        Ok(Self {
            // Only a broker that holds a replica took any of the load.
            nodes: if is_own_server {
                1
            } else {
                run.cluster.brokers.min(run.cluster.partitions * run.cluster.replicas).max(1) as u64
            },
            replication: run.cluster.replicas.max(1) as u64,
            bytes_per_second: produce.payload_bytes_per_second,
            record_bytes: produce.payload_bytes as f64 / produce.records as f64,
            wire_per_payload: wire_per_payload.ok_or(PlanError::NoWrites)?,
            consumer_bytes_per_second: Some(each).filter(|each| each.is_normal()),
        })
    }
}

fn terabytes(bytes: f64) -> String {
    format!("{} TB", figure(bytes / 1e12))
}

impl Plan {
    pub fn new(measured: Basis, assumed: Demand) -> Self {
        let (replicas, groups, wire) =
            (assumed.replication as f64, assumed.consumer_groups as f64, measured.wire_per_payload);
        let (mean, usable) = (assumed.bytes_per_second, 1.0 - assumed.headroom);
        let (peak, link) =
            (mean * assumed.peak_factor, assumed.nic_bytes_per_second * LINK_EFFICIENCY);
        let stored_bytes = mean * assumed.keep_seconds * replicas * wire;
        let per_broker =
            measured.bytes_per_second * measured.replication as f64 / measured.nodes as f64;
        let need = |resource, factors: String, total: f64, each: f64, show: fn(f64) -> String| {
            let share = total / (each * usable);
            let arithmetic = format!(
                "{factors} = {}, over {} × {} = {}",
                show(total),
                show(each),
                percent(usable),
                figure(share)
            );
            Need { resource, nodes: (share.ceil() as u64).saturating_add(1), arithmetic }
        };
        let (at_peak, readers) = (byte_rate(peak), replicas - 1.0 + groups);
        let kept = terabytes(mean * assumed.keep_seconds);
        let needs = vec![
            need(
                "brokers",
                format!("{at_peak} × {replicas} replicas"),
                peak * replicas,
                per_broker,
                byte_rate,
            ),
            need(
                "network in",
                format!("{at_peak} × {replicas} replicas × {wire:.2}"),
                peak * replicas * wire,
                link,
                byte_rate,
            ),
            need(
                "network out",
                format!("{at_peak} × {readers} readers × {wire:.2}"),
                peak * readers * wire,
                link,
                byte_rate,
            ),
            need(
                "disk",
                format!("{kept} × {replicas} replicas × {wire:.2}"),
                stored_bytes,
                assumed.disk_bytes,
                terabytes,
            ),
            Need {
                resource: "replication",
                nodes: assumed.replication,
                arithmetic: "one for each replica".to_owned(),
            },
        ];
        let most = needs.iter().rev().max_by_key(|need| need.nodes).expect("there are needs");
        let (nodes, binding) = (most.nodes, most.resource);
        let consumer = measured.consumer_bytes_per_second.filter(|_| groups > 0.0);
        let consumers_per_group = consumer.map(|each| (peak / (each * usable)).ceil() as u64);
        let catch_up_seconds = consumer.zip(consumers_per_group).and_then(|(each, consumers)| {
            let by_network = ((nodes - 1) as f64 * link / wire - mean * (replicas - 1.0)) / groups;
            let spare = by_network.min(each * consumers as f64) - mean;
            (spare > 0.0).then(|| mean * OUTAGE_SECONDS / spare)
        });
        Self {
            nodes,
            binding,
            stored_bytes,
            peak_bytes_per_second: peak,
            partitions: consumers_per_group.unwrap_or(1).div_ceil(nodes).saturating_mul(nodes),
            consumers_per_group,
            catch_up_seconds,
            needs,
            measured,
            assumed,
            caveats: Vec::new(),
        }
    }

    /// Adds the ways in which `run` may understate or overstate what a broker can do.
    pub fn qualified_by(mut self, run: &RunResult, is_own_server: bool) -> Self {
        let has_warning = |code: &str| run.has_warning(code);
        let is_paced = run
            .generator
            .as_ref()
            .is_some_and(|generator| generator.target_records_per_second.is_some());
        let written_by_each = run.produce.wire_bytes as f64 * self.measured.replication as f64
            / self.measured.nodes as f64;
        let read_times = if run.consume.records > 0 { run.subscriptions() as u64 } else { 0 };
        let waited_for_replicas = run.scenario.get("acks").is_some_and(|acks| acks == "all");
        let caveats = [
            (
                self.measured.replication > 1 && !waited_for_replicas,
                "The run is an upper bound: at acks=1, followers may have been falling behind. Use --acks all.",
            ),
            (
                is_paced && run.search.is_none() && !has_warning("rate_missed"),
                "The run is a lower bound: it was paced, so brokers may do more. Use --find-max.",
            ),
            (
                ["generator_saturated", "consumer_bottleneck", "throttled"]
                    .into_iter()
                    .any(has_warning),
                "The run is a lower bound: the generator, the consumers or a quota was its limit.",
            ),
            (
                is_own_server,
                "The run is an upper bound: it used linerate's server, which does not replicate. Measure the brokers that you will run.",
            ),
            (
                written_by_each < run.hardware.memory_bytes as f64,
                "The run is an upper bound: each broker took less than the load host's memory, which a cache may have absorbed. Run for longer.",
            ),
            (
                self.assumed.replication != self.measured.replication,
                "The run had another replication. A replica's write is assumed to cost the same.",
            ),
            (
                self.assumed.consumer_groups > read_times,
                "The run had fewer consumer groups. What the others cost a broker, beyond its network, is unmeasured.",
            ),
            (
                self.consumers_per_group.is_some(),
                "A consumer is taken to read only as fast as it did in the run, where it kept pace with the producers.",
            ),
            (
                run.export.is_some(),
                "The run's consumer was an export, which takes a whole topic. Each consumer here needs a topic of its own.",
            ),
        ];
        self.caveats = caveats
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, text)| text.to_owned())
            .collect();
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MEASURED: Basis = Basis {
        nodes: 3,
        replication: 3,
        bytes_per_second: 300e6,
        record_bytes: 200.0,
        wire_per_payload: 0.5,
        consumer_bytes_per_second: Some(150e6),
    };
    const ASSUMED: Demand = Demand {
        bytes_per_second: 100e6,
        peak_factor: 3.0,
        keep_seconds: 7.0 * 86_400.0,
        replication: 3,
        consumer_groups: 2,
        nic_bytes_per_second: 1.25e9,
        disk_bytes: 10e12,
        headroom: 0.3,
    };

    #[test]
    fn the_case_in_the_manual() {
        let plan = Plan::new(MEASURED, ASSUMED);
        assert_eq!(Vec::from_iter(plan.needs.iter().map(|need| need.nodes)), [6, 2, 2, 14, 3]);
        assert_eq!(
            (plan.nodes, plan.binding, plan.partitions, plan.consumers_per_group),
            (14, "disk", 14, Some(3))
        );
        assert_eq!((plan.stored_bytes, plan.peak_bytes_per_second), (90.72e12, 300e6));
        assert_eq!(plan.catch_up_seconds.map(f64::round), Some(1029.0));
    }

    #[test]
    fn each_resource_can_bind() {
        let brief = Demand { keep_seconds: 60.0, ..ASSUMED };
        for (demand, binding, nodes) in [
            (brief, "brokers", 6),
            (Demand { nic_bytes_per_second: 125e6, ..brief }, "network out", 9),
            (Demand { nic_bytes_per_second: 125e6, consumer_groups: 0, ..brief }, "network in", 7),
            (Demand { bytes_per_second: 1e3, ..brief }, "replication", 3),
        ] {
            let plan = Plan::new(MEASURED, demand);
            assert_eq!((plan.binding, plan.nodes), (binding, nodes));
        }
    }
}
