//! `linerate consume`.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use linerate_client::{Cluster, block_on};
use linerate_consume::{Before, Consumers, Goal, Plan};
use linerate_results::{LatencyKind, Ledger, RESULT_FILE, Side, Verdict, Window};
use linerate_wire::messages::{EARLIEST, LATEST};

use super::session::Session;
use super::setup::{Setup, catch_interrupts};
use super::topics::Topics;
use crate::scenario::{Bound, Scenario};

pub fn consume(scenario: Scenario) -> Result<Verdict> {
    let scenario = &scenario;
    let brokers = scenario.brokers.as_ref().expect("a scenario to consume has a cluster");
    let names = scenario.topic_names("")?;
    let ledger = scenario
        .expect
        .as_deref()
        .map(|run| ledger_of(run, scenario.out.as_deref()))
        .transpose()?;
    let setup = Setup::new(scenario)?;
    setup.client_cores.confine()?;
    let topics = block_on(async {
        let mut cluster = Cluster::connect(brokers, &scenario.access).await?;
        let route = cluster.route(&names).await?;
        Topics::describe(&mut cluster, route).await
    })?;
    topics.check(scenario, &setup)?;
    let (starts, ends) = range(scenario, &topics)?;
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
    consumers.set_goal(Goal::new(Some(ends), ledger.as_ref()));

    let session =
        Session::begin(scenario, &setup, None, &topics, catch_interrupts()?, [Duration::ZERO; 2])?;
    let Some(mut session) = session else { return Ok(Verdict::Interrupted) };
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

/// Each partition's first offset to read, and the one after its last.
fn range(scenario: &Scenario, topics: &Topics) -> Result<(Vec<i64>, Vec<i64>)> {
    let ask = |timestamp| topics.offsets(scenario, timestamp, Duration::ZERO);
    let (earliest, latest) = (ask(EARLIEST)?, ask(LATEST)?);
    let resolve = |bound| -> Result<Vec<i64>> {
        let wanted = match bound {
            Bound::Start => earliest.clone(),
            Bound::End => latest.clone(),
            Bound::Offset(offset) => vec![offset; latest.len()],
            Bound::Time(time) => ask(time.as_millisecond())?,
        };
        // -1 means that no record is that late.
        let within_log = |((wanted, first), end): ((i64, &i64), &i64)| {
            if wanted < 0 { *end } else { wanted.min(*end).max(*first) }
        };
        Ok(wanted.into_iter().zip(&earliest).zip(&latest).map(within_log).collect())
    };
    let highest = latest.iter().copied().max().unwrap_or(0);
    if let Some(Bound::Offset(from)) = scenario.from {
        ensure!(
            from <= highest,
            "--from {from} is past every partition's end, at most {highest}; lower it, or write a time like 2026-01-13T06:00:00Z"
        );
    }
    let (starts, ends) = (
        resolve(scenario.from.unwrap_or(Bound::Start))?,
        resolve(scenario.until.unwrap_or(Bound::End))?,
    );
    let is_backwards = starts != ends && starts.iter().zip(&ends).all(|(start, end)| start >= end);
    ensure!(!is_backwards, "--from is after --until; swap them");
    Ok((starts, ends))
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
