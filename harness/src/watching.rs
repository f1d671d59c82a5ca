//! The groups that a run watches.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use linerate_client::{Clock, Route};
use linerate_config::Scenario;
use linerate_consume::Watcher;
use linerate_results::units::{count, duration};

use crate::context::Context;

/// A run's window may be seconds long, so it is sampled more often than `watch` does.
const SAMPLE_EVERY: Duration = Duration::from_millis(100);
/// Twice Kafka's default commit interval.
const STANDSTILL: Duration = Duration::from_secs(10);

/// `None` if the scenario watches no group.
pub(crate) fn start(
    scenario: &Scenario,
    context: &Context,
    route: &Arc<Route>,
    clock: Clock,
    is_interrupted: &AtomicBool,
) -> Result<Option<Watcher>> {
    let groups = scenario.watched_groups();
    if groups.is_empty() {
        return Ok(None);
    }
    let watcher =
        Watcher::start(&groups, Arc::clone(route), clock, SAMPLE_EVERY, context.live.clone())?;
    if context.is_in_series {
        await_catch_up(&watcher, is_interrupted, context);
    }
    Ok(Some(watcher))
}

/// What one step has left unread must not count against the next. It gives up on a group that stands still.
fn await_catch_up(watcher: &Watcher, is_interrupted: &AtomicBool, context: &Context) {
    let (mut least, mut moved_at, mut tell_at) =
        (u64::MAX, Instant::now(), Instant::now() + STANDSTILL);
    while let Some(lag @ 1..) = watcher.lag_records(0)
        && moved_at.elapsed() < STANDSTILL
        && !is_interrupted.load(Ordering::Relaxed)
    {
        if lag < least {
            (least, moved_at) = (lag, Instant::now());
        }
        if Instant::now() >= tell_at {
            tell_at += 3 * STANDSTILL;
            context.listener.tell(
                "waiting",
                &format_args!("for the group to read {} earlier records", count(lag)),
            );
        }
        thread::sleep(SAMPLE_EVERY);
    }
}

/// For a line of progress.
pub(crate) fn describe_lag(watcher: &Watcher) -> String {
    let (records, seconds) = watcher.worst_lag();
    format!(" | lag {} records, {}", count(records), duration((seconds * 1e6) as u64))
}
