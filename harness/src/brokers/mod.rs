//! Watches the brokers beside the load: their health, their answers to empty requests, the
//! interface that leads to them, and their own figures.

mod facts;
mod handshakes;
mod health;
mod heartbeats;
mod interface;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use linerate_client::{Clock, Route, block_on, sleep, spawn};
use linerate_metrics::{BrokerTotals, BySide, LiveFigure, LiveMetrics, Side, TcpFacts};
use linerate_results::RunResult;

use self::handshakes::Handshakes;
use self::health::HealthLog;
use self::heartbeats::Heartbeats;
use self::interface::Interface;
use crate::context::Context;
use crate::scenario::Scenario;
use crate::scrape::Scrapers;

const LOOK_FOR_END_EVERY: Duration = Duration::from_millis(100);

/// Dropping it ends its threads, without waiting for them.
pub(crate) struct BrokerWatch {
    route: Arc<Route>,
    live: Option<Arc<LiveMetrics>>,
    health: Arc<Mutex<HealthLog>>,
    heartbeats: Arc<Heartbeats>,
    handshakes: Arc<Handshakes>,
    interface: Option<Interface>,
    scrapers: Scrapers,
    /// What `live` has been told of each broker's retransmits.
    published_retransmits: BTreeMap<i32, u64>,
    is_over: Arc<AtomicBool>,
}

impl BrokerWatch {
    /// Call it once the clients are connected.
    pub(crate) fn start(
        scenario: &Scenario,
        context: &Context,
        route: &Arc<Route>,
        clock: Clock,
    ) -> Result<Self> {
        // What holds for all streams is watched by the first.
        let is_first = !context.is_later_stream;
        let live = context.live.clone();
        let live_if_first = live.clone().filter(|_| is_first);
        let health = HealthLog::new(route.first_layout.clone(), live_if_first.clone());
        let watch = Self {
            route: Arc::clone(route),
            health: Arc::new(Mutex::new(health)),
            heartbeats: Arc::new(Heartbeats::new(clock)),
            handshakes: Arc::default(),
            interface: route
                .tcp_ledger()
                .path()
                .and_then(|path| Interface::on(path, live_if_first)),
            scrapers: if is_first {
                Scrapers::start(&scenario.general, clock)?
            } else {
                Scrapers::default()
            },
            live,
            published_retransmits: BTreeMap::new(),
            is_over: Arc::default(),
        };
        let is_own_server = scenario.server.is_some() || context.has_shared_server();
        if !is_own_server && (route.broker_count > 1 || route.replicas > 1) {
            watch.follow_cluster(clock, is_first)?;
        }
        if watch.interface.is_some() {
            watch.handshakes.start(facts::leaders(&route.first_layout).collect())?;
        }
        Ok(watch)
    }

    fn follow_cluster(&self, clock: Clock, sends_heartbeats: bool) -> Result<()> {
        let route = Arc::clone(&self.route);
        let health = Arc::clone(&self.health);
        let heartbeats = Arc::clone(&self.heartbeats);
        let is_over = Arc::clone(&self.is_over);
        let follow = move || async move {
            let brokers = facts::with_replicas(&route.first_layout).filter(|_| sends_heartbeats);
            let brokers = Vec::from_iter(brokers);
            let gap = Heartbeats::gap_among(brokers.len());
            let beat = |broker| spawn(Arc::clone(&heartbeats).send_forever(broker, gap));
            let _beating = Vec::from_iter(brokers.into_iter().map(beat));
            let _asking = spawn(health::follow_forever(Arc::clone(&route), health, clock));
            while !is_over.load(Ordering::Relaxed) {
                sleep(LOOK_FOR_END_EVERY).await;
            }
            Ok(())
        };
        thread::Builder::new().name("brokers".to_owned()).spawn(|| block_on(follow()))?;
        Ok(())
    }

    fn health(&self) -> MutexGuard<'_, HealthLog> {
        self.health.lock().expect("a panic ends the process")
    }

    /// Heartbeats count from the start of the first window on.
    pub(crate) fn measure_from(&self, start_us: u64) {
        self.heartbeats.count_from(start_us);
    }

    pub(crate) fn sample(&mut self, seconds: f64) {
        if let Some(interface) = &mut self.interface {
            interface.sample(seconds);
        }
        let Some(live) = &self.live else { return };
        self.heartbeats.publish(live);
        for (id, sides) in self.route.tcp_ledger().so_far() {
            let mut tcp = TcpFacts::default();
            Side::BOTH.into_iter().for_each(|side| tcp.add(&sides[side]));
            let published = self.published_retransmits.insert(id, tcp.retransmits).unwrap_or(0);
            let label = id.to_string();
            live.add(LiveFigure::BrokerRetransmits, &label, tcp.retransmits - published);
            if let Some(round_trip_us) = tcp.round_trip_min_us {
                live.set(LiveFigure::BrokerRoundTrip, &label, round_trip_us as f64 / 1e6);
            }
        }
    }

    /// `result` must have its flows. A partial one has no `traffic`.
    pub(crate) fn report(
        &self,
        result: &mut RunResult,
        origin_us: u64,
        traffic: &BySide<BrokerTotals>,
    ) {
        let log = self.health();
        result.cluster.health = log.since(origin_us);
        let waits_for_followers = result.settings().waits_for_all_acks == Some(true);
        result.brokers =
            facts::brokers(&self.route, &log, traffic, &self.handshakes, waits_for_followers);
        for broker in &mut result.brokers {
            broker.heartbeat_us = self.heartbeats.summary(broker.id);
        }
        result.slowest_partitions = facts::slowest_partitions(&self.route, &log.latest, traffic);
        result.interface = self.interface.as_ref().map(|interface| interface.facts(result));
        result.scraped = self.scrapers.report(result, origin_us);
    }
}

impl Drop for BrokerWatch {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
    }
}
