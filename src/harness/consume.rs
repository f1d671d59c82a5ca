//! `linerate consume`.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use linerate_client::{Cluster, block_on};
use linerate_consume::{Consumers, Goal, Plan};
use linerate_results::{LatencyKind, Ledger, RESULT_FILE, Side, Verdict, Window};
use linerate_wire::messages::{EARLIEST, LATEST};

use super::session::Session;
use super::setup::{Setup, catch_interrupts};
use crate::scenario::Scenario;

pub fn consume(scenario: &Scenario) -> Result<Verdict> {
    let (Some(brokers), Some(topic), Some(read)) =
        (&scenario.brokers, &scenario.topic, &scenario.read)
    else {
        unreachable!("a scenario to consume has all three");
    };
    let ledger = scenario
        .expect
        .as_deref()
        .map(|run| ledger_of(run, scenario.out.as_deref()))
        .transpose()?;
    let setup = Setup::new(scenario)?;
    setup.client_cores.confine()?;
    let (route, starts, ends) = block_on(async {
        let route = Cluster::connect(brokers).await?.route(topic).await?;
        let (starts, ends) = (route.offsets(EARLIEST).await?, route.offsets(LATEST).await?);
        Ok((Arc::new(route), starts, ends))
    })?;
    let plan = Plan {
        consumers: read.consumers as usize,
        fetch_bytes: read.fetch_size.0 as i32,
        starts,
        is_from_log_start: true,
        run: ledger.as_ref().map(|ledger| ledger.run),
        repeat_until_us: None,
    };
    let mut consumers =
        Consumers::connect(plan, Arc::clone(&route), &setup.consumer_cores, setup.clock)?;
    consumers.set_goal(Goal::new(Some(ends), ledger.as_ref()));

    let mut session =
        Session::begin(scenario, &setup, None, &route, catch_interrupts()?, Duration::ZERO)?;
    let window = Window {
        start_us: session.origin_us,
        end_us: session.origin_us,
        is_whole_run: true,
        kind: LatencyKind::Age,
    };
    consumers.start(|| session.meter(Side::Consume, window));
    session.await_consumers(consumers)?;
    session.finish(|_| 0.0)
}

fn ledger_of(run: &Path, out: Option<&Path>) -> Result<Ledger> {
    let result = linerate_results::load(run)?;
    let overwritten = out.and_then(|out| out.join(RESULT_FILE).canonicalize().ok());
    let is_same = |path: &Path| overwritten.is_some() && path.canonicalize().ok() == overwritten;
    ensure!(
        !is_same(run) && !is_same(&run.join(RESULT_FILE)),
        "--out would overwrite the run in --expect; choose another folder"
    );
    result.ledger.ok_or_else(|| {
        anyhow!(
            "{} produced nothing; give --expect the folder of a `produce` or a `run`",
            run.display()
        )
    })
}
