//! The arithmetic of a plan: how many nodes each resource needs.

use linerate_metrics::units::{byte_rate, figure, percent};
use serde::Serialize;

use super::basis::{Basis, BrokerSpeed};
use super::footprint::Footprint;
use crate::schema::LINE_RATE;

/// What is left of a link for TCP's payload, at an MTU of 1500.
pub(crate) const LINK_EFFICIENCY: f64 = 1.177e9 / LINE_RATE;
pub(crate) const BROKERS: &str = "brokers";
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

#[derive(Debug, Clone, Serialize)]
pub struct Need {
    pub resource: &'static str,
    /// Includes one spare, so that a node may fail.
    pub nodes: u64,
    pub arithmetic: String,
}

#[derive(Debug, Clone, Serialize)]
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

pub(crate) fn terabytes(bytes: f64) -> String {
    format!("{} TB", figure(bytes / 1e12))
}

impl Need {
    /// Whether the answer covers it.
    pub(crate) fn counts(&self, speed: BrokerSpeed) -> bool {
        self.resource != BROKERS || speed != BrokerSpeed::Unmeasured
    }
}

impl Demand {
    pub(super) fn peak_bytes_per_second(&self) -> f64 {
        self.bytes_per_second * self.peak_factor
    }

    /// Followers and consumer groups.
    fn readers(&self) -> f64 {
        (self.replication + self.consumer_groups) as f64 - 1.0
    }

    /// The bytes a second into all nodes at the peak, and out of them.
    pub(super) fn network(&self, at_peak: Footprint) -> [f64; 2] {
        let Footprint { sent_per_payload: sent, stored_per_payload: stored, .. } = at_peak;
        [sent + (self.replication as f64 - 1.0) * stored, self.readers() * stored]
            .map(|factor| factor * self.peak_bytes_per_second())
    }
}

impl Plan {
    /// Takes the run's own bytes on the wire, stamps included, for those of the planned load.
    /// [`Sizing`](crate::Sizing) does not.
    pub fn new(measured: Basis, assumed: Demand) -> Self {
        let footprint = Footprint::as_measured(measured.wire_per_payload);
        Self::with(measured, assumed, [footprint; 2], BrokerSpeed::Measured, true)
    }

    /// `footprints` are at the mean load and at the peak.
    pub(super) fn with(
        measured: Basis,
        assumed: Demand,
        footprints: [Footprint; 2],
        speed: BrokerSpeed,
        plans_consumers: bool,
    ) -> Self {
        let replicas = assumed.replication as f64;
        let groups = assumed.consumer_groups as f64;
        let mean = assumed.bytes_per_second;
        let peak = assumed.peak_bytes_per_second();
        let stored = footprints[0].stored_per_payload;
        let stored_bytes = mean * assumed.keep_seconds * replicas * stored;
        let needs = needs(measured, assumed, footprints, stored_bytes);
        let counted = needs.iter().rev().filter(|need| need.counts(speed));
        let most = counted.max_by_key(|need| need.nodes).expect("there are needs");
        let nodes = most.nodes;
        let binding = most.resource;

        let consumer =
            measured.consumer_bytes_per_second.filter(|_| groups > 0.0 && plans_consumers);
        let consumers_per_group =
            consumer.map(|each| (peak / (each * (1.0 - assumed.headroom))).ceil() as u64);
        let catch_up_seconds = consumer.zip(consumers_per_group).and_then(|(each, consumers)| {
            let links = (nodes - 1) as f64 * assumed.nic_bytes_per_second * LINK_EFFICIENCY;
            let by_network = (links / stored - mean * (replicas - 1.0)) / groups;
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
}

fn needs(
    measured: Basis,
    assumed: Demand,
    [at_mean, at_peak]: [Footprint; 2],
    stored_bytes: f64,
) -> Vec<Need> {
    let usable = 1.0 - assumed.headroom;
    let need = |resource, factors: String, total: f64, each: f64, show: fn(f64) -> String| {
        let share = total / (each * usable);
        let [total, each, usable] = [show(total), show(each), percent(usable)];
        let arithmetic = format!("{factors} = {total}, over {each} × {usable} = {}", figure(share));
        Need { resource, nodes: (share.ceil() as u64).saturating_add(1), arithmetic }
    };
    let replicas = assumed.replication as f64;
    let readers = assumed.readers();
    let peak = assumed.peak_bytes_per_second();
    let link = assumed.nic_bytes_per_second * LINK_EFFICIENCY;
    let per_broker =
        measured.bytes_per_second * measured.replication as f64 / measured.nodes as f64;
    let payload = format!("{} of payload", byte_rate(peak));
    let [inward, outward] = assumed.network(at_peak);
    let [sent, stored] =
        [at_peak.sent_per_payload, at_peak.stored_per_payload].map(|ratio| format!("{ratio:.3}"));
    let copies_in = match sent == stored {
        true => format!("{replicas} replicas × {stored}"),
        false => format!("({sent} + {} followers × {stored})", replicas - 1.0),
    };
    let kept = terabytes(assumed.bytes_per_second * assumed.keep_seconds);
    let on_disk =
        format!("{kept} of payload × {replicas} replicas × {:.3}", at_mean.stored_per_payload);
    vec![
        need(
            BROKERS,
            format!("{payload} × {replicas} replicas"),
            peak * replicas,
            per_broker,
            byte_rate,
        ),
        need("network in", format!("{payload} × {copies_in}"), inward, link, byte_rate),
        need(
            "network out",
            format!("{payload} × {readers} readers × {stored}"),
            outward,
            link,
            byte_rate,
        ),
        need("disk", on_disk, stored_bytes, assumed.disk_bytes, terabytes),
        Need {
            resource: "replication",
            nodes: assumed.replication,
            arithmetic: "one for each replica".to_owned(),
        },
    ]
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
