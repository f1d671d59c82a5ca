//! What a scenario would need, worked out without a broker.

use anyhow::Result;
use linerate_loadgen::{Extent, Plan, RateCurve};
use linerate_settings::quantity::Size;

use crate::clients::{self, Connections, Shape};
use crate::scenario::Scenario;
use crate::scrape;
use crate::workload::{self, Workload};

/// `docs/running.md` tells how these were measured.
const CLIENT_BASE_BYTES: u64 = 30 << 20;
const CONNECTION_BYTES: u64 = 8 << 10;
const CLIENT_PARTITION_BYTES: u64 = 500;
const PAIR_BYTES: u64 = 1050;
const SERVER_BASE_BYTES: u64 = 270 << 20;
const SERVER_PARTITION_BYTES: u64 = 800;

pub struct Needs {
    /// With everything settled, as a run would have it.
    pub scenario: Scenario,
    /// With one broker or with the run's own server.
    pub connections: Connections,
    /// The most that one more broker adds.
    pub connections_per_broker: u64,
    pub client_memory_bytes: u64,
    pub server_memory_bytes: Option<u64>,
    /// The copies of each record that the brokers keep, if the scenario says.
    pub replicas: Option<u64>,
    /// One copy of all that is sent. `None` if that depends on how fast the brokers are.
    pub written_bytes: Option<u64>,
    /// The most that the run's own server keeps.
    pub retention: Option<Size>,
    /// Batches a second that producers send at their peak, in bytes. `None` without a set rate.
    pub sent_bytes_per_second: Option<f64>,
}

/// It makes every check that needs no broker.
pub fn needs(mut scenario: Scenario) -> Result<Needs> {
    clients::fit_to_host(&mut scenario);
    let workload = scenario.load.is_some().then(|| workload::of(&mut scenario)).transpose()?;
    scenario.topic_names("linerate")?;
    scrape::check(&scenario.general)?;
    let shape = Shape::planned(&scenario);
    shape.check(&scenario)?;
    let connections = shape.connections(&scenario);
    let with_one_more = Shape { leaders: shape.leaders + 1, ..shape }.connections(&scenario);
    let subscriptions = scenario.read.as_ref().map_or(0, |read| read.subscriptions);
    let pairs = shape.producer_pairs(&scenario) + subscriptions * shape.partitions;
    let payload_bytes = workload.as_ref().map_or(0.0, |Workload { plan, .. }| {
        plan.payloads.count() as f64 * plan.payloads.mean_bytes() + plan.stock_bytes_max() as f64
    });
    let backlog_bytes =
        workload.as_ref().and_then(|workload| workload.backlog).map_or(0, |backlog| backlog.bytes);
    let traffic = workload.as_ref().map(|workload| traffic(workload, shape, &scenario));
    let (sent_bytes_per_second, written_bytes) = traffic.unwrap_or_default();
    Ok(Needs {
        connections,
        connections_per_broker: with_one_more.total() - connections.total(),
        client_memory_bytes: CLIENT_BASE_BYTES
            + payload_bytes as u64
            + CONNECTION_BYTES * connections.total()
            + CLIENT_PARTITION_BYTES * shape.partitions
            + PAIR_BYTES * pairs,
        server_memory_bytes: (scenario.server.as_ref()).map(|server| {
            SERVER_BASE_BYTES * server.shards + SERVER_PARTITION_BYTES * shape.partitions
        }),
        replicas: scenario.load.as_ref().and_then(|load| load.replication_factor),
        written_bytes,
        retention: scenario
            .server
            .as_ref()
            .map(|server| server.retention_for(backlog_bytes))
            .transpose()?,
        sent_bytes_per_second,
        scenario,
    })
}

/// One copy of all that a run will send. `None` if that depends on how fast the brokers are.
pub(crate) fn written_bytes(workload: &Workload, scenario: &Scenario) -> Option<u64> {
    let (_, in_all) = traffic(workload, Shape::planned(scenario), scenario);
    in_all
}

/// The bytes of batches that are sent each second, and in all.
fn traffic(
    Workload { plan, .. }: &Workload,
    shape: Shape,
    scenario: &Scenario,
) -> (Option<f64>, Option<u64>) {
    let records_each = records_in_a_batch(plan, shape, scenario);
    let record_bytes = plan.payloads.mean_bytes()
        * plan.stamped_ratio(plan.compression, plan.compression_level, records_each);
    let rate = plan.pace.map(|pace| pace.records_per_second).filter(|_| !scenario.finds_max());
    let records = match plan.extent {
        Extent::Records(records) => Some(records as f64),
        Extent::Microseconds(length) => rate.map(|rate| rate * length as f64 / 1e6),
    };
    let peak = scenario.curve.as_ref().map_or(1.0, RateCurve::peak);
    (
        rate.map(|rate| peak * rate * record_bytes),
        records.map(|records| (records * record_bytes) as u64),
    )
}

/// If every batch leaves on time.
fn records_in_a_batch(plan: &Plan, shape: Shape, scenario: &Scenario) -> usize {
    let full = (plan.batch_bytes as u64 / plan.record_bytes()).max(1) as f64;
    let is_scattered = scenario.load.as_ref().is_some_and(|load| load.has_keys())
        || scenario.producers() < shape.topics;
    let open_batches =
        if is_scattered { shape.producer_pairs(scenario) } else { scenario.producers() };
    let gathered = |rate: f64| 1.0 + rate * plan.linger_us as f64 / 1e6 / open_batches as f64;
    plan.pace.map_or(full, |pace| gathered(pace.records_per_second).min(full)) as usize
}
