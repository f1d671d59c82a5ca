//! Times an empty request to each broker, again and again, on a connection without load.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use linerate_client::{Broker, ClientError, Clock, Connection, Reply, sleep, sleep_until};
use linerate_metrics::{Latencies, Latency, LatencyKind, LiveFigure, LiveMetrics, RecentMax};
use linerate_wire::messages::ApiVersionsRequest;

const GAP_MIN: Duration = Duration::from_millis(50);
/// So that all brokers together get at most 200 a second.
const GAP_PER_BROKER: Duration = Duration::from_millis(5);
const RECONNECT_AFTER: Duration = Duration::from_secs(1);

pub(super) struct Heartbeats {
    clock: Clock,
    from_us: AtomicU64,
    by_broker: Mutex<BTreeMap<i32, Beats>>,
}

#[derive(Clone)]
struct Beats {
    gap_us: u64,
    latencies: Latencies,
    fastest_us: u64,
    recent_us: RecentMax,
    /// When the request that has yet to be answered was sent.
    awaited_since_us: Option<u64>,
}

impl Beats {
    /// Also counts the requests that would have been sent meanwhile, or a pause would weigh as
    /// little as one fast answer.
    fn record(&mut self, took_us: u64) {
        self.fastest_us = self.fastest_us.min(took_us);
        for later_us in (0..took_us.max(1)).step_by(self.gap_us as usize) {
            self.latencies.record(0, (took_us - later_us).max(self.fastest_us), 1);
        }
    }
}

impl Heartbeats {
    pub(super) fn new(clock: Clock) -> Self {
        Self { clock, from_us: u64::MAX.into(), by_broker: Mutex::default() }
    }

    pub(super) fn gap_among(brokers: usize) -> Duration {
        GAP_MIN.max(GAP_PER_BROKER * brokers as u32)
    }

    pub(super) fn count_from(&self, start_us: u64) {
        self.from_us.fetch_min(start_us, Ordering::Relaxed);
    }

    fn locked(&self) -> MutexGuard<'_, BTreeMap<i32, Beats>> {
        self.by_broker.lock().expect("a panic ends the process")
    }

    /// A broker that is never reached is not timed: a client need not be allowed to reach a
    /// follower.
    pub(super) async fn send_forever(self: Arc<Self>, broker: Arc<Broker>, gap: Duration) {
        let mut reply = Reply::default();
        let mut was_refused = false;
        loop {
            let Ok(mut connection) = Connection::open(&broker.afresh()).await else {
                was_refused = true;
                sleep(RECONNECT_AFTER).await;
                continue;
            };
            // One that merely closed its connection was not slow.
            if !std::mem::take(&mut was_refused) {
                self.locked().entry(broker.id()).and_modify(|beats| beats.awaited_since_us = None);
            }
            let error = loop {
                let sent_us = self.clock.now_us();
                self.note_sent(broker.id(), gap, sent_us);
                if let Err(error) =
                    connection.call(&ApiVersionsRequest::default(), &mut reply).await
                {
                    break error;
                }
                self.note_answered(broker.id(), reply.waited().unwrap_or_default());
                sleep_until(self.clock.instant(sent_us) + gap).await;
            };
            was_refused = matches!(error, ClientError::Silent { .. });
            sleep(gap).await;
        }
    }

    fn note_sent(&self, broker: i32, gap: Duration, now_us: u64) {
        let mut all = self.locked();
        let beats = all.entry(broker).or_insert_with(|| Beats {
            gap_us: gap.as_micros() as u64,
            latencies: Latencies::coarse(),
            fastest_us: u64::MAX,
            recent_us: RecentMax::default(),
            awaited_since_us: None,
        });
        beats.awaited_since_us.get_or_insert(now_us);
    }

    fn note_answered(&self, broker: i32, unread: Duration) {
        let arrival_us = self.clock.now_us() - unread.as_micros() as u64;
        let mut all = self.locked();
        let Some(beats) = all.get_mut(&broker) else { return };
        let Some(sent_us) = beats.awaited_since_us.take() else { return };
        let took_us = arrival_us.saturating_sub(sent_us);
        if sent_us >= self.from_us.load(Ordering::Relaxed) {
            beats.record(took_us);
        }
        beats.recent_us.add(took_us);
    }

    /// A broker that hangs shows with the time that it has kept its request waiting.
    pub(super) fn publish(&self, live: &LiveMetrics) {
        let now_us = self.clock.now_us();
        for (broker, beats) in self.locked().iter() {
            let waited_us =
                beats.awaited_since_us.map_or(0, |since_us| now_us.saturating_sub(since_us));
            let seconds = beats.recent_us.get().max(waited_us) as f64 / 1e6;
            live.set(LiveFigure::BrokerHeartbeat, &broker.to_string(), seconds);
        }
    }

    /// A request that is long overdue counts with the time that it has waited.
    pub(super) fn summary(&self, broker: i32) -> Option<Latency> {
        let mut beats = self.locked().get(&broker)?.clone();
        let since_us =
            beats.awaited_since_us.map(|us| us.max(self.from_us.load(Ordering::Relaxed)));
        let waited_us = since_us.map_or(0, |since_us| self.clock.now_us().saturating_sub(since_us));
        if waited_us > beats.latencies.quantile(1.0).unwrap_or(0).max(beats.gap_us) {
            beats.record(waited_us);
        }
        (beats.latencies.count() > 0).then(|| beats.latencies.summary(LatencyKind::OpenLoop))
    }
}
