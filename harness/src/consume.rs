//! A run that only reads.

use std::iter::zip;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow};
use linerate_config::{Bound, Scenario};
use linerate_consume::{Before, Goal, Plan};
use linerate_results::units::count;
use linerate_results::{Ledger, Verdict};

use crate::clients;
use crate::context::Context;
use crate::cores::Placement;
use crate::interrupts::catch_interrupts;
use crate::offset_ranges::OffsetRanges;
use crate::session::Session;
use crate::setup::Setup;
use crate::topics::Topics;
use crate::warehouse::Warehouse;
use crate::workload::one_pass_window;

pub(crate) fn consume(mut scenario: Scenario, context: &Context) -> Result<Verdict> {
    clients::fit_to_host(&mut scenario);
    let scenario = &scenario;
    let ledger = scenario.range.expect.as_deref().map(ledger_of).transpose()?;
    let setup = Setup::new(scenario)?;
    setup.client_cores.confine()?;
    let topics = Topics::find(scenario)?;
    topics.check(scenario, &setup)?;
    // Asked first, so that it is beyond the readable end only where a transaction is open.
    let log_ends = topics.log_ends(scenario)?;
    let OffsetRanges { starts, mut ends, latest, .. } = topics.offset_ranges(scenario)?;
    let held_back: i64 = zip(&log_ends, &latest).map(|(log_end, end)| (log_end - end).max(0)).sum();
    if ledger.is_some() {
        // The expected records may lie behind it, and must not be called lost.
        zip(&mut ends, log_ends).for_each(|(end, log_end)| *end = log_end.max(*end));
    }
    let warehouse =
        Warehouse::open(scenario, None, &topics, &starts, setup.clock, context.listener)?;
    let plan = Plan {
        before: if scenario.range.from.is_none_or(|from| from == Bound::Start) {
            Before::Expired
        } else {
            Before::LeftOut
        },
        run: ledger.as_ref().map(|ledger| ledger.run),
        ..topics.plan_to_read(scenario, starts).expect("a scenario to consume has consumers")
    };
    let mut consumers =
        topics.connect_consumers(scenario, plan, &setup.consumer_cores, setup.clock)?;
    warehouse.iter().for_each(|warehouse| warehouse.attach(&consumers));
    consumers.set_goal(Goal::new(Some(ends), ledger.as_ref()));

    let session = Session::begin(
        scenario,
        context,
        &setup,
        None,
        &topics,
        catch_interrupts()?,
        [Duration::ZERO; 2],
    )?;
    let Some(mut session) = session else { return Ok(Verdict::Interrupted) };
    if held_back > 0 && ledger.is_none() && scenario.range.until.is_none() {
        let message = format!(
            "{} offsets lie behind an open transaction, and were not read. Wait until it ends, or add --isolation read-uncommitted.",
            count(held_back as u64)
        );
        session.warn("open_transaction", message);
    }
    let window = one_pass_window(session.origin_us);
    session.start_consumers(&mut consumers, window);
    session.await_consumers(consumers)?;
    warehouse.into_iter().for_each(|warehouse| warehouse.close(&mut session));
    session.finish(|_| 0.0)
}

fn ledger_of(run: &Path) -> Result<Ledger> {
    linerate_results::load(run)?.ledger.ok_or_else(|| {
        anyhow!(
            "{} produced nothing; give --expect the folder of a `produce` or a `run`",
            run.display()
        )
    })
}
