//! `linerate run`, and `linerate produce`, which is a run without consumers.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use linerate_client::{Cluster, Route, block_on};
use linerate_consume::{Consumers, Goal};
use linerate_loadgen::{Extent, Generator, HoldBack, Pace, Payloads, Plan};
use linerate_results::{Ending, LatencyKind, Side, Verdict, Window};
use linerate_wire::BatchBuilder;
use linerate_wire::messages::LATEST;

use super::own_server::ChildServer;
use super::session::Session;
use super::setup::{Setup, catch_interrupts};
use crate::scenario::{Acks, Arrivals, Compression, Load, Scenario, Timing};
use crate::tell;

/// How far unpaced producers may get ahead of the consumers on a cluster whose retention is
/// not known.
const FOREIGN_LEAD_BYTES: u64 = 1 << 30;
/// Time for the workers to wake and spawn their tasks, so that the first records are not late.
const START_LEAD: Duration = Duration::from_millis(5);
const START_LEAD_PER_PRODUCER: Duration = Duration::from_micros(3);

pub fn run(scenario: &Scenario) -> Result<Verdict> {
    let load = scenario.load.as_ref().expect("a scenario to run has a load");
    let plan = Arc::new(plan(load)?);
    let setup = Setup::new(scenario)?;
    let mut server = match &scenario.server {
        Some(settings) => Some(ChildServer::start(
            settings,
            settings.retention_for(backlog_bytes(load, &plan))?,
            &setup.server_cores,
        )?),
        None => None,
    };
    setup.client_cores.confine()?;
    let brokers = scenario
        .brokers
        .clone()
        .or(server.as_ref().map(|server| server.address.clone()))
        .expect("it has one or the other");
    let topic = scenario.topic.clone().unwrap_or_else(|| format!("linerate-{:08x}", plan.run));
    let mut cluster_is_up = false;
    let route = block_on(async {
        let mut cluster = Cluster::connect(&brokers).await?;
        cluster_is_up = true;
        cluster.route_or_create(&topic, load.partitions as i32).await
    });
    let verdict = route.map_err(Into::into).and_then(|route| {
        Run { scenario, load, plan, setup: &setup, route: Arc::new(route) }.measure(server.as_mut())
    });
    // Only a topic under a name of our own making is ours to delete.
    if cluster_is_up && server.is_none() && scenario.topic.is_none() {
        let deleted = block_on(async { Cluster::connect(&brokers).await?.delete(&topic).await });
        if let (Err(error), Ok(_)) = (deleted, &verdict) {
            tell("warning", &format_args!("the topic `{topic}` is left behind: {error}"));
        }
    }
    verdict
}

fn plan(load: &Load) -> Result<Plan> {
    let payloads = match &load.payload_file {
        Some(path) => Payloads::from_file(path)?,
        None => Payloads::events(
            load.record_size.map(|size| size.0 as usize),
            load.seed,
            SystemTime::now(),
        ),
    };
    let arrivals = match load.arrivals {
        Arrivals::Constant => linerate_loadgen::Arrivals::Constant,
        Arrivals::Poisson => linerate_loadgen::Arrivals::Poisson,
    };
    let extent = match (load.backlog, load.timing) {
        (Some(backlog), _) => {
            Extent::Records((backlog.0 as f64 / payloads.mean_bytes()).ceil() as u64)
        }
        (None, Some(timing)) => {
            Extent::Microseconds(timing.warmup.microseconds() + timing.duration.microseconds())
        }
        (None, None) => Extent::Records(load.records.expect("a load without a timing has a count")),
    };
    Ok(Plan {
        run: fastrand::u32(..),
        producers: load.producers as u32,
        pace: load
            .rate
            .records_per_second(payloads.mean_bytes())
            .map(|records_per_second| Pace { records_per_second, arrivals }),
        extent,
        linger_us: load.linger.microseconds(),
        batch_bytes: load.batch_size.0 as usize,
        compression: match load.compression {
            Compression::None => linerate_wire::Compression::None,
            Compression::Gzip => linerate_wire::Compression::Gzip,
            Compression::Snappy => linerate_wire::Compression::Snappy,
            Compression::Lz4 => linerate_wire::Compression::Lz4,
            Compression::Zstd => linerate_wire::Compression::Zstd,
        },
        in_flight: load.in_flight as usize,
        acks: if load.acks == Acks::All { -1 } else { 1 },
        seed: load.seed,
        payloads,
    })
}

fn record_bytes(plan: &Plan) -> u64 {
    BatchBuilder::record_bytes_max(plan.payloads.mean_bytes() as usize) as u64
}

fn backlog_bytes(load: &Load, plan: &Plan) -> u64 {
    match (load.backlog, plan.extent) {
        (Some(_), Extent::Records(records)) => records * record_bytes(plan),
        _ => 0,
    }
}

/// The window of a side that starts at `start_us`.
fn window(timing: Option<Timing>, start_us: u64, kind: LatencyKind) -> Window {
    match timing.filter(|timing| !timing.warmup.0.is_zero()) {
        Some(Timing { warmup, duration }) => {
            let start_us = start_us + warmup.microseconds();
            Window { start_us, end_us: Some(start_us + duration.microseconds()), kind }
        }
        None => Window { start_us, end_us: None, kind },
    }
}

struct Run<'a> {
    scenario: &'a Scenario,
    load: &'a Load,
    plan: Arc<Plan>,
    setup: &'a Setup,
    route: Arc<Route>,
}

impl Run<'_> {
    fn measure(&self, server: Option<&mut ChildServer>) -> Result<Verdict> {
        let Self { scenario, load, plan, setup, route } = self;
        let starts = block_on(route.offsets(LATEST))?;
        let mut consumers =
            if load.backlog.is_none() { self.connect_consumers(&starts, None)? } else { None };
        let lead_bytes = server.as_ref().map_or(FOREIGN_LEAD_BYTES, |server| {
            server.retention.0 / server.cores.len() as u64 / 4
        });
        let hold_back = consumers.as_ref().filter(|_| plan.pace.is_none()).map(|consumers| {
            HoldBack::new(consumers.progress(), plan.producers, lead_bytes / record_bytes(plan))
        });
        let mut generator = Generator::connect(
            Arc::clone(plan),
            Arc::clone(route),
            &setup.generator_cores,
            setup.clock,
            hold_back,
        )?;

        let lead = START_LEAD + START_LEAD_PER_PRODUCER * plan.producers;
        let mut session =
            Session::begin(scenario, setup, server, route, catch_interrupts()?, lead)?;
        let kind =
            if plan.pace.is_some() { LatencyKind::OpenLoop } else { LatencyKind::ClosedLoop };
        let live = window(load.timing.filter(|_| load.backlog.is_none()), session.origin_us, kind);
        if let Some(consumers) = &mut consumers {
            consumers.start(|| session.meter(Side::Consume, live));
        }
        generator.start(session.origin_us, || session.meter(Side::Produce, live));
        session.watch(|is_cut_short| {
            if is_cut_short {
                generator.stop();
            }
            generator.is_finished()
        });
        let produced = generator.join()?;
        let acknowledged = produced.ledger.records();
        let shortfall = match plan.extent {
            Extent::Records(records) if acknowledged < records => {
                Some(format!("only {acknowledged} of {records} records were acknowledged"))
            }
            _ => None,
        };

        if let (Some(_), Some(timing), false) = (load.backlog, load.timing, session.is_cut_short())
        {
            let start_us = setup.clock.now_us();
            consumers = self.connect_consumers(
                &starts,
                Some(start_us + timing.warmup.microseconds() + timing.duration.microseconds()),
            )?;
            if let Some(consumers) = &mut consumers {
                consumers.set_goal(Goal::new(
                    Some(block_on(route.offsets(LATEST))?),
                    Some(&produced.ledger),
                ));
                consumers.start(|| {
                    session.meter(Side::Consume, window(Some(timing), start_us, LatencyKind::Age))
                });
            }
        } else if let Some(consumers) = &consumers {
            let ends = block_on(route.offsets(LATEST)).inspect_err(|error| {
                session.cut_short(Ending::Broken(error.to_string()));
                consumers.stop();
            });
            consumers.set_goal(Goal::new(ends.ok(), Some(&produced.ledger)));
        }
        consumers.map_or(Ok(()), |consumers| session.await_consumers(consumers))?;
        produced
            .breakdown
            .or(shortfall)
            .into_iter()
            .for_each(|reason| session.cut_short(Ending::Broken(reason)));

        session.result.verify.acknowledged = acknowledged;
        session.result.durability = Some(self.durability().to_owned());
        session.result.generator = Some(produced.facts);
        session.result.ledger = Some(produced.ledger);
        session.finish(|seconds| plan.rate_slack_records(seconds))
    }

    /// `None` if the scenario has no consumers.
    fn connect_consumers(
        &self,
        starts: &[i64],
        repeat_until_us: Option<u64>,
    ) -> Result<Option<Consumers>> {
        let Some(read) = self.scenario.read.as_ref().filter(|read| read.consumers > 0) else {
            return Ok(None);
        };
        let plan = linerate_consume::Plan {
            consumers: read.consumers as usize,
            fetch_bytes: read.fetch_size.0 as i32,
            starts: starts.to_vec(),
            is_from_log_start: false,
            run: Some(self.plan.run),
            repeat_until_us,
        };
        Ok(Some(Consumers::connect(
            plan,
            Arc::clone(&self.route),
            &self.setup.consumer_cores,
            self.setup.clock,
        )?))
    }

    fn durability(&self) -> &'static str {
        let is_linerate = self.route.cluster_id.as_deref() == Some(linerate_ingest::CLUSTER_ID);
        match (is_linerate, self.load.acks) {
            (true, Acks::One) => {
                "acks=1: written to one disk and not synced, so perhaps still in the disk's own cache"
            }
            (true, Acks::All) => "acks=all: written and synced to one disk, with no replica",
            (false, Acks::One) => {
                "acks=1: taken by the leader, which in Kafka means its page cache"
            }
            (false, Acks::All) => {
                "acks=all: taken by every in-sync replica; Kafka does not sync first unless flush.messages=1"
            }
        }
    }
}
