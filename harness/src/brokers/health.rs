//! Follows the metadata through a run: leaders, in-sync replicas and brokers that are missing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use linerate_client::{Broker, Clock, Cluster, Layout, Route, sleep, timeout};
use linerate_metrics::{LiveFigure, LiveMetrics};
use linerate_results::Health;

/// It grows by as much for so many partitions, since each answer describes them all.
const ASK_EVERY: Duration = Duration::from_secs(1);
const PARTITIONS_PER_GAP: usize = 5_000;
/// In gaps. Then another broker is asked.
const PATIENCE: u32 = 3;
const CHANGES_MAX: usize = 200;

pub(super) struct HealthLog {
    pub(super) latest: Layout,
    /// Every broker that has been listed.
    pub(super) listed: BTreeMap<i32, Arc<Broker>>,
    /// Each with the time at which it was first seen.
    changes: Vec<(u64, Health)>,
    live: Option<Arc<LiveMetrics>>,
}

/// What one broker holds of the run's partitions.
#[derive(Clone, Copy, Default)]
pub(super) struct Holdings {
    pub(super) leaders: usize,
    pub(super) replicas: usize,
    out_of_sync: usize,
}

/// By the broker's id.
pub(super) fn holdings(layout: &Layout) -> BTreeMap<i32, Holdings> {
    let mut all = BTreeMap::<i32, Holdings>::new();
    for partition in &layout.partitions {
        if partition.leader_id >= 0 {
            all.entry(partition.leader_id).or_default().leaders += 1;
        }
        partition.replicas.all.iter().for_each(|id| all.entry(*id).or_default().replicas += 1);
        partition.out_of_sync().for_each(|id| all.entry(id).or_default().out_of_sync += 1);
    }
    all
}

impl HealthLog {
    pub(super) fn new(first: Layout, live: Option<Arc<LiveMetrics>>) -> Self {
        let mut log = Self { latest: first, listed: BTreeMap::new(), changes: Vec::new(), live };
        log.note_latest(0);
        log
    }

    fn note_latest(&mut self, now_us: u64) {
        let Layout { brokers, partitions } = &self.latest;
        self.listed.extend(brokers.clone());
        let holdings = holdings(&self.latest);
        let ids = |is_wanted: &dyn Fn(&i32, &Holdings) -> bool| {
            let wanted = holdings.iter().filter(|(id, own)| is_wanted(id, own));
            Vec::from_iter(wanted.map(|(id, _)| *id))
        };
        let health = Health {
            seconds: 0.0,
            partitions: partitions.len(),
            under_replicated: partitions
                .iter()
                .filter(|one| one.out_of_sync().next().is_some())
                .count(),
            leaderless: partitions.iter().filter(|one| one.leader_id < 0).count(),
            // Redpanda calls the replicas of a dead broker in sync. So does a gateway that lists only
            // itself, and there they are.
            missing_brokers: ids(&|id, own| {
                let is_hidden = own.out_of_sync == 0 && self.listed.len() == 1;
                !brokers.contains_key(id) && !is_hidden
            }),
            lagging_brokers: ids(&|id, own| brokers.contains_key(id) && own.out_of_sync > 0),
        };
        if let Some(live) = &self.live {
            for id in BTreeSet::from_iter(self.listed.keys().chain(holdings.keys())) {
                let own = holdings.get(id).copied().unwrap_or_default();
                let label = id.to_string();
                live.set(LiveFigure::BrokerUp, &label, f64::from(brokers.contains_key(id)));
                live.set(LiveFigure::BrokerLeaders, &label, own.leaders as f64);
                live.set(LiveFigure::BrokerOutOfSync, &label, own.out_of_sync as f64);
            }
        }
        if self.changes.last().is_none_or(|(_, last)| *last != health) {
            self.changes.push((now_us, health));
        }
        if self.changes.len() > CHANGES_MAX {
            // The first, the last and the worst stay.
            let inner = 1..self.changes.len() - 1;
            let mildest = inner.min_by_key(|at| self.changes[*at].1.severity());
            self.changes.remove(mildest.expect("there are more than two"));
        }
    }

    /// The state at `origin_us`, and each change after it.
    pub(super) fn since(&self, origin_us: u64) -> Vec<Health> {
        let before = self.changes.partition_point(|(seen_us, _)| *seen_us <= origin_us);
        let timed = |(seen_us, health): &(u64, Health)| Health {
            seconds: seen_us.saturating_sub(origin_us) as f64 / 1e6,
            ..health.clone()
        };
        self.changes[before.saturating_sub(1)..].iter().map(timed).collect()
    }
}

pub(super) async fn follow_forever(route: Arc<Route>, log: Arc<Mutex<HealthLog>>, clock: Clock) {
    let gap = ASK_EVERY * (1 + route.partition_count() / PARTITIONS_PER_GAP) as u32;
    let mut kept: Option<Cluster> = None;
    loop {
        sleep(gap).await;
        // A connection is kept only after a whole answer.
        let asking = async {
            let mut cluster = match kept.take() {
                Some(cluster) => cluster,
                None => route.connect_to_next().await.ok()?,
            };
            let layout = route.layout(&mut cluster).await.ok()??;
            kept = Some(cluster);
            Some(layout)
        };
        if let Some(layout) = timeout(Instant::now() + PATIENCE * gap, asking).await.flatten() {
            let mut log = log.lock().expect("a panic ends the process");
            log.latest = layout;
            log.note_latest(clock.now_us());
        }
    }
}
