//! `linerate run`, and `linerate produce`, which is a run without consumers.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Result, ensure};
use linerate_client::{Cluster, Route, block_on};
use linerate_consume::{Consumers, Goal};
use linerate_loadgen::{Extent, Generator, HoldBack, Plan, Produced};
use linerate_results::{Ending, LatencyKind, Ledger, Side, Verdict};
use linerate_wire::messages::LATEST;

use super::own_server::ChildServer;
use super::session::Session;
use super::setup::{Setup, catch_interrupts};
use super::workload::{self, backlog_bytes, live_window, timed_window};
use crate::quantity::Size;
use crate::scenario::{Acks, Load, OwnServer, Scenario, Timing};
use crate::tell;

/// How far unpaced producers may get ahead of the consumers on a cluster whose retention is
/// not known.
const FOREIGN_LEAD_BYTES: u64 = 1 << 30;
/// Time for the workers to wake and spawn their tasks, so that the first records are not late.
const START_LEAD: Duration = Duration::from_millis(5);
const START_LEAD_PER_PRODUCER: Duration = Duration::from_micros(3);

const HAS_A_LOAD: &str = "a scenario to run has a load";

pub fn run(mut scenario: Scenario) -> Result<Verdict> {
    let setup = Setup::new(&scenario)?;
    let load = scenario.load.as_mut().expect(HAS_A_LOAD);
    let plan = Arc::new(workload::plan(load)?);
    let start = |settings| start_server(settings, load, &plan, &setup);
    let mut server = scenario.server.as_ref().map(start).transpose()?;
    setup.client_cores.confine()?;
    let own_address = server.as_ref().map(|server| server.address.clone());
    let brokers = scenario.brokers.clone().or(own_address).expect("it has one or the other");
    let topic = scenario.topic.clone().unwrap_or_else(|| format!("linerate-{:08x}", plan.run));

    let (partitions, replicas) =
        (load.partitions as i32, load.replication_factor.map(|replicas| replicas as i16));
    let (is_interrupted, route) = block_on(async {
        let mut cluster = Cluster::connect(&brokers).await?;
        // From here on there may be a topic to delete, so a signal must not end the process.
        Ok(match catch_interrupts() {
            Ok(flag) => Ok((flag, cluster.route_or_create(&topic, partitions, replicas).await)),
            Err(error) => Err(error),
        })
    })??;
    if let Ok(route) = &route {
        load.partitions = route.leaders.len() as u64;
        load.replication_factor = load.replication_factor.map(|_| route.replicas as u64);
    }
    let verdict = route.map_err(Into::into).and_then(|route| {
        let load = scenario.load.as_ref().expect(HAS_A_LOAD);
        Run { scenario: &scenario, load, plan, setup: &setup, route: Arc::new(route) }
            .measure(server.as_mut(), is_interrupted)
    });
    // Only a topic under a name of our own making is ours to delete.
    if server.is_none() && scenario.topic.is_none() {
        let deleted = block_on(async { Cluster::connect(&brokers).await?.delete(&topic).await });
        if let (Err(error), Ok(_)) = (deleted, &verdict) {
            tell("warning", &format_args!("the topic `{topic}` is left behind: {error}"));
        }
    }
    verdict
}

fn start_server(
    settings: &OwnServer,
    load: &Load,
    plan: &Plan,
    setup: &Setup,
) -> Result<ChildServer> {
    let retention = settings.retention_for(backlog_bytes(load, plan))?;
    let server = ChildServer::start(settings, retention, &setup.server_cores)?;
    let limit = Size(server.facts.batch_bytes_max);
    ensure!(
        load.batch_size <= limit,
        "with a retention of {retention}, a batch holds up to {limit}; raise --retention, or lower --batch-size"
    );
    Ok(server)
}

struct Run<'a> {
    scenario: &'a Scenario,
    load: &'a Load,
    plan: Arc<Plan>,
    setup: &'a Setup,
    route: Arc<Route>,
}

impl Run<'_> {
    fn measure(
        &self,
        server: Option<&mut ChildServer>,
        is_interrupted: Arc<AtomicBool>,
    ) -> Result<Verdict> {
        let Self { scenario, load, plan, setup, route } = self;
        let starts = block_on(route.offsets(LATEST))?;
        let mut consumers =
            if load.backlog.is_none() { self.connect_consumers(&starts, None)? } else { None };
        let hold_back =
            consumers.as_ref().and_then(|consumers| self.hold_back(consumers, server.as_deref()));
        let generator = Generator::connect(
            Arc::clone(plan),
            Arc::clone(route),
            &setup.generator_cores,
            setup.clock,
            hold_back,
        )?;

        let lead = START_LEAD + START_LEAD_PER_PRODUCER * plan.producers;
        let mut session = Session::begin(scenario, setup, server, route, is_interrupted, lead)?;
        let Produced { facts, ledger, breakdown } =
            self.produce(&mut session, generator, consumers.as_mut())?;
        match (consumers, load.backlog.and(load.timing)) {
            (Some(consumers), _) => self.read_to_end(&mut session, consumers, &ledger)?,
            (None, Some(timing)) if !session.is_cut_short() => {
                self.read_backlog(&mut session, &starts, timing, &ledger)?
            }
            (None, _) => {}
        }

        let acknowledged = ledger.records();
        let shortfall = match plan.extent {
            Extent::Records(records) if acknowledged < records => {
                Some(format!("only {acknowledged} of {records} records were acknowledged"))
            }
            _ => None,
        };
        if let Some(reason) = breakdown.or(shortfall) {
            session.cut_short(Ending::Broken(reason));
        }
        session.result.verify.acknowledged = acknowledged;
        session.result.durability = Some(self.durability().to_owned());
        session.result.generator = Some(facts);
        session.result.ledger = Some(ledger);
        session.finish(|seconds| plan.rate_slack_records(seconds))
    }

    /// A paced run is never held back.
    fn hold_back(&self, consumers: &Consumers, server: Option<&ChildServer>) -> Option<HoldBack> {
        let lead_bytes = server.map_or(FOREIGN_LEAD_BYTES, |server| {
            server.retention.0 / server.cores.len() as u64 / 4
        });
        let lead_records = lead_bytes / self.plan.record_bytes();
        self.plan
            .pace
            .is_none()
            .then(|| HoldBack::new(consumers.progress(), self.plan.producers, lead_records))
    }

    fn produce(
        &self,
        session: &mut Session<'_>,
        mut generator: Generator,
        mut consumers: Option<&mut Consumers>,
    ) -> Result<Produced> {
        let window = live_window(self.load, &self.plan, session.origin_us);
        if let Some(consumers) = &mut consumers {
            consumers.start(|| session.meter(Side::Consume, window));
        }
        generator.start(session.origin_us, || session.meter(Side::Produce, window));
        session.watch(|is_cut_short| {
            if is_cut_short || consumers.as_ref().is_some_and(|consumers| consumers.has_given_up())
            {
                generator.stop();
            }
            generator.is_finished()
        });
        Ok(generator.join()?)
    }

    /// Gives running consumers the topic's present end as their goal, and waits for them.
    fn read_to_end(
        &self,
        session: &mut Session<'_>,
        consumers: Consumers,
        ledger: &Ledger,
    ) -> Result<()> {
        let ends = block_on(self.route.offsets(LATEST)).inspect_err(|error| {
            session.cut_short(Ending::Broken(error.to_string()));
            consumers.stop();
        });
        consumers.set_goal(Goal::new(ends.ok(), Some(ledger)));
        session.await_consumers(consumers)
    }

    fn read_backlog(
        &self,
        session: &mut Session<'_>,
        starts: &[i64],
        timing: Timing,
        ledger: &Ledger,
    ) -> Result<()> {
        let goal = Goal::new(Some(block_on(self.route.offsets(LATEST))?), Some(ledger));
        let window = timed_window(timing, self.setup.clock.now_us(), LatencyKind::Age);
        let Some(mut consumers) = self.connect_consumers(starts, Some(window.end_us))? else {
            return Ok(());
        };
        consumers.set_goal(goal);
        consumers.start(|| session.meter(Side::Consume, window));
        session.await_consumers(consumers)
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
