//! The groups that a run watches, and its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use linerate_client::{Clock, Route};
use linerate_consume::{Consumers, GroupState, OwnProgress, Watcher};
use linerate_metrics::units::{count, duration};
use linerate_results::RunResult;

use crate::context::Context;
use crate::listener::Listener;
use crate::scenario::Scenario;

/// A run's window may be seconds long, so it is sampled more often than `watch` does.
const SAMPLE_EVERY: Duration = Duration::from_millis(100);
/// Twice Kafka's default commit interval.
const STANDSTILL: Duration = Duration::from_secs(10);
/// Above Kafka's default session timeout, for which a rebalance waits after a member has died.
const REBALANCE_MAX: Duration = Duration::from_secs(60);
/// Where others write too, a group has caught up once all that waits for it is this new.
const FRESH_SECONDS: f64 = 1.0;

#[derive(Default)]
pub(crate) struct Watchers {
    watched: Option<Watcher>,
    own: Option<Watcher>,
    /// Why a run of a series could not start from no lag.
    pub(crate) unreadiness: Option<String>,
}

impl Watchers {
    /// In a series, it returns once the watched groups have caught up, or have stood still.
    pub(crate) fn start(
        scenario: &Scenario,
        context: &Context,
        route: &Arc<Route>,
        clock: Clock,
        is_interrupted: &AtomicBool,
    ) -> Result<Self> {
        let groups = scenario.watched_groups();
        if groups.is_empty() {
            return Ok(Self::default());
        }
        let watcher =
            Watcher::start(&groups, Arc::clone(route), clock, SAMPLE_EVERY, context.live.clone())?;
        let patience = scenario.cluster.timeout.0.max(STANDSTILL);
        let unreadiness = (context.is_in_series)
            .then(|| await_readiness(&watcher, patience, is_interrupted, context.listener).err())
            .flatten();
        Ok(Self { watched: Some(watcher), own: None, unreadiness })
    }

    /// `starts` is where the consumers begin, by slot.
    pub(crate) fn add_own(
        &mut self,
        group: &str,
        consumers: &Consumers,
        starts: &[i64],
        route: &Arc<Route>,
        clock: Clock,
    ) -> Result<()> {
        let progress = OwnProgress { starts: starts.to_vec(), consumed: consumers.progress() };
        self.own =
            Some(Watcher::start_on_own(group, progress, Arc::clone(route), clock, SAMPLE_EVERY)?);
        Ok(())
    }

    pub(crate) fn begin(&self, origin_us: u64, window_start_us: u64) {
        let all = self.watched.iter().chain(&self.own);
        all.for_each(|watcher| watcher.begin(origin_us, window_start_us));
    }

    /// Whether the watched groups have committed all that was written before `written_us`.
    pub(crate) fn have_drained(&self, written_us: u64) -> bool {
        let mut states = self.watched.iter().flat_map(Watcher::states);
        states.all(|state| state.sampled_us >= written_us && state.lag_records == 0)
    }

    /// Gives `result` the figures so far.
    pub(crate) fn report(&self, result: &mut RunResult, has_backlog: bool) {
        result.watched = self.watched.iter().flat_map(|all| all.figures(has_backlog)).collect();
        result.own_group = self.own.as_ref().and_then(|own| own.figures(false).pop());
    }

    /// For a line of progress.
    pub(crate) fn describe_lag(&self) -> String {
        self.watched.as_ref().map(describe_lag).unwrap_or_default()
    }
}

/// What one run has left unread must not count against the next, and neither must the restart of an
/// application between two.
fn await_readiness(
    watcher: &Watcher,
    patience: Duration,
    is_interrupted: &AtomicBool,
    listener: &dyn Listener,
) -> Result<(), String> {
    let began = Instant::now();
    let mut least_lag = u64::MAX;
    let mut moved_at = began;
    let mut tell_at = began + STANDSTILL;
    while !is_interrupted.load(Ordering::Relaxed) {
        let fresh_seconds = began.elapsed().as_secs_f64().min(FRESH_SECONDS);
        let is_ready = |state: &GroupState| {
            let has_caught_up = state.lag_records == 0 || state.lag_seconds < fresh_seconds;
            has_caught_up && !state.lacks_members && !state.is_rebalancing
        };
        let states = watcher.states();
        let Some(state) = states.iter().find(|state| !is_ready(state)) else { break };
        let lag = states.iter().map(|state| state.lag_records).sum();
        if lag < least_lag {
            least_lag = lag;
            moved_at = Instant::now();
        }
        let (task, time_limit) = match state.is_rebalancing {
            true => ("end its rebalance".to_owned(), patience.max(REBALANCE_MAX)),
            false if state.lacks_members => ("get a member on its topics".to_owned(), patience),
            false => (format!("read {} earlier records", count(state.lag_records)), patience),
        };
        let name = &state.name;
        if moved_at.elapsed() > time_limit {
            return Err(format!(
                "the group `{name}` did not {task} in {} s, so it could not start from no lag; check the application, or raise --timeout",
                time_limit.as_secs()
            ));
        }
        if Instant::now() >= tell_at {
            tell_at += 3 * STANDSTILL;
            listener.tell("waiting", &format_args!("for the group `{name}` to {task}"));
        }
        thread::sleep(SAMPLE_EVERY);
    }
    Ok(())
}

/// For a line of progress: the lag of the group that is furthest behind.
pub(crate) fn describe_lag(watcher: &Watcher) -> String {
    let states = watcher.states();
    match states.iter().max_by(|a, b| a.lag_seconds.total_cmp(&b.lag_seconds)) {
        Some(worst) if states.iter().all(|state| state.is_lag_known) => format!(
            " | lag {} records, {}",
            count(worst.lag_records),
            duration((worst.lag_seconds * 1e6) as u64)
        ),
        _ => " | lag unknown".to_owned(),
    }
}
