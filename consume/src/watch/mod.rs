//! Follows other people's consumer groups, from their commits and their membership.

mod commits;
mod describe;
mod history;
mod observer;
mod progress;
mod sample;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use history::History;
use linerate_client::{ANY_CORE, BackOff, ClientError, Clock, Route, Workers, sleep, sleep_until};
use linerate_metrics::{LiveFigure, LiveMetrics, WatchedGroup};
use observer::Observer;

/// The interval between samples grows by itself for so many partitions.
const PARTITIONS_PER_INTERVAL: usize = 500;

struct Shared {
    histories: Vec<Mutex<History>>,
    is_stopped: AtomicBool,
    live: Option<Arc<LiveMetrics>>,
}

/// It samples on a thread of its own, until it is stopped or dropped.
pub struct Watcher {
    shared: Arc<Shared>,
    clock: Clock,
}

fn lock(history: &Mutex<History>) -> MutexGuard<'_, History> {
    history.lock().expect("a panic ends the process")
}

impl Watcher {
    /// Returns once each group has been sampled. It watches the topics of `route`, or if that has
    /// none, all that each group reads.
    pub fn start(
        groups: &[&str],
        route: Arc<Route>,
        clock: Clock,
        interval: Duration,
        live: Option<Arc<LiveMetrics>>,
    ) -> Result<Self, ClientError> {
        let history = |group: &&str| {
            let mut history = History::default();
            history.facts.group = (*group).to_owned();
            Mutex::new(history)
        };
        let shared = Arc::new(Shared {
            histories: groups.iter().map(history).collect(),
            is_stopped: AtomicBool::new(false),
            live,
        });
        let on_thread = Arc::clone(&shared);
        let mut workers = Workers::spawn("watch", &[ANY_CORE], async move |_, gate| {
            let mut observers = Vec::new();
            for history in &on_thread.histories {
                let mut observer =
                    Observer::new(&lock(history).facts.group, Arc::clone(&route), clock);
                let first = first_sample(&mut observer, route.retry_timeout()).await?;
                lock(history).add(first);
                observers.push((observer, history));
            }
            gate.pass()?;
            join_all(
                observers
                    .into_iter()
                    .map(|(observer, history)| follow(observer, history, &on_thread, interval)),
            )
            .await;
            Ok(())
        })?;
        workers.start(|| ());
        Ok(Self { shared, clock })
    }

    fn histories(&self) -> impl Iterator<Item = MutexGuard<'_, History>> {
        self.shared.histories.iter().map(lock)
    }

    /// Times count from `origin_us`, and figures from `window_start_us`.
    pub fn begin(&self, origin_us: u64, window_start_us: u64) {
        self.histories().for_each(|mut history| history.begin(origin_us, window_start_us));
    }

    /// The records that the groups have yet to commit. `None` unless all were sampled at `since_us` or later.
    pub fn lag_records(&self, since_us: u64) -> Option<u64> {
        self.histories()
            .map(|history| history.is_known_since(since_us).then(|| history.latest().0))
            .sum()
    }

    /// The lag in records and in seconds of the group that is furthest behind.
    pub fn worst_lag(&self) -> (u64, f64) {
        let lags = self
            .histories()
            .map(|history| history.latest())
            .map(|(records, seconds, _)| (records, seconds));
        lags.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
    }

    /// The figures so far.
    pub fn figures(&self, has_backlog: bool) -> Vec<WatchedGroup> {
        let figures = |history: MutexGuard<'_, History>| {
            let mut figures = history.figures(self.clock.now_us());
            figures.drain = has_backlog.then(|| history.drain(&figures));
            figures
        };
        self.histories().map(figures).collect()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.shared.is_stopped.store(true, Ordering::Relaxed);
    }
}

async fn first_sample(
    observer: &mut Observer,
    timeout: Duration,
) -> Result<sample::Sample, ClientError> {
    let (began, mut back_off) = (Instant::now(), BackOff::default());
    loop {
        match observer.sample().await {
            Err(error) if error.is_retriable() && began.elapsed() < timeout => {
                sleep(back_off.next_wait()).await
            }
            outcome => return outcome,
        }
    }
}

async fn follow(
    mut observer: Observer,
    history: &Mutex<History>,
    shared: &Shared,
    least_interval: Duration,
) {
    while !shared.is_stopped.load(Ordering::Relaxed) {
        let interval =
            least_interval * (1 + observer.partition_count() / PARTITIONS_PER_INTERVAL) as u32;
        let (next, sample) = (Instant::now() + interval, observer.sample().await);
        {
            let history = &mut *lock(history);
            let before = (history.committed, history.facts.rebalances.len());
            history.facts.sample_interval_seconds = interval.as_secs_f64();
            match sample {
                Ok(sample) => history.add(sample),
                Err(error) => {
                    _ = history.facts.first_error.get_or_insert_with(|| error.to_string())
                }
            }
            shared.live.iter().for_each(|live| publish(live, history, before));
        }
        sleep_until(next).await;
    }
}

fn publish(live: &LiveMetrics, history: &History, (committed, rebalances): (u64, usize)) {
    let (group, (lag_records, lag_seconds, members)) = (&history.facts.group, history.latest());
    live.set(LiveFigure::LagRecords, group, lag_records as f64);
    live.set(LiveFigure::LagSeconds, group, lag_seconds);
    live.set(LiveFigure::Members, group, members as f64);
    live.add(LiveFigure::GroupRecords, group, history.committed - committed);
    live.add(LiveFigure::Rebalances, group, (history.facts.rebalances.len() - rebalances) as u64);
}
