//! `linerate consume`.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use linerate_consume::{Before, Consumers, Goal, Plan};
use linerate_results::{Ledger, RESULT_FILE, Side, Verdict};

use super::session::Session;
use super::setup::{Setup, catch_interrupts};
use super::stretch::Stretch;
use super::topics::Topics;
use super::warehouse::Warehouse;
use super::workload::one_pass_window;
use crate::scenario::{Bound, Scenario};

pub fn consume(scenario: Scenario) -> Result<Verdict> {
    let scenario = &scenario;
    let ledger = scenario
        .expect
        .as_deref()
        .map(|run| ledger_of(run, scenario.out.as_deref()))
        .transpose()?;
    let setup = Setup::new(scenario)?;
    setup.client_cores.confine()?;
    let topics = Topics::find(scenario)?;
    topics.check(scenario, &setup)?;
    let Stretch { starts, ends, .. } = topics.stretch(scenario)?;
    let warehouse = Warehouse::open(scenario, None, &topics, &starts, setup.clock)?;
    let plan = Plan {
        before: if scenario.from.is_none_or(|from| from == Bound::Start) {
            Before::Expired
        } else {
            Before::LeftOut
        },
        run: ledger.as_ref().map(|ledger| ledger.run),
        ..topics.plan_to_read(scenario, starts).expect("a scenario to consume has consumers")
    };
    let mut consumers =
        Consumers::connect(plan, Arc::clone(&topics.route), &setup.consumer_cores, setup.clock)?;
    warehouse.iter().for_each(|warehouse| warehouse.attach(&consumers));
    consumers.set_goal(Goal::new(Some(ends), ledger.as_ref()));

    let session =
        Session::begin(scenario, &setup, None, &topics, catch_interrupts()?, [Duration::ZERO; 2])?;
    let Some(mut session) = session else { return Ok(Verdict::Interrupted) };
    let window = one_pass_window(session.origin_us);
    consumers.start(|| session.meter(Side::Consume, window));
    session.await_consumers(consumers)?;
    warehouse.into_iter().for_each(|warehouse| warehouse.close(&mut session));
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
