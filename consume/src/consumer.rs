//! One consumer. It assigns its partitions to one fetcher for each broker, and reassigns them
//! whenever a fetcher returns, so a failed broker holds up only the partitions that it led.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use futures_lite::{StreamExt, future};
use futures_util::stream::FuturesUnordered;
use linerate_client::{Broker, ClientError, Connection, spawn, timeout};
use linerate_metrics::Verification;
use linerate_wire::ErrorCode;

use crate::application::Application;
use crate::common::{Common, Findings, ThreadState};
use crate::fetcher::{FetchFailure, Fetcher};
use crate::partition::Partition;

type NodeId = Option<i32>;
type Returned = (Fetcher, Option<Connection>, Option<FetchFailure>);

pub(crate) struct Consumer {
    pub(crate) common: Arc<Common>,
    pub(crate) application: Option<Rc<Application>>,
    subscription: usize,
    /// Its partitions, unless a group gives them.
    slots: Vec<usize>,
    /// Those of its partitions that no fetcher has at the moment.
    pub(crate) unassigned: Vec<Partition>,
    fetchers: FuturesUnordered<Pin<Box<dyn Future<Output = Returned>>>>,
    /// For each fetcher, what asks it for its partitions back.
    revocations: BTreeMap<NodeId, Rc<Cell<bool>>>,
    /// Connections that no fetcher is using at the moment.
    connections: BTreeMap<NodeId, Connection>,
    throttled_us: BTreeMap<NodeId, u64>,
    pub(crate) found: Findings,
}

impl Consumer {
    pub(crate) fn new(common: Arc<Common>, number: usize) -> Self {
        let plan = &common.plan;
        Self {
            application: Application::new(&common.plan).map(Rc::new),
            subscription: number / plan.consumers,
            slots: plan
                .share(number % plan.consumers)
                .filter(|slot| !common.plan.skipped_slots.contains(slot))
                .collect(),
            unassigned: Vec::new(),
            fetchers: FuturesUnordered::new(),
            revocations: BTreeMap::new(),
            connections: BTreeMap::new(),
            throttled_us: BTreeMap::new(),
            found: Findings::default(),
            common,
        }
    }

    pub(crate) async fn connect_to_own_share(&mut self) -> Result<(), ClientError> {
        self.connect(self.slots.clone().into_iter()).await
    }

    pub(crate) async fn connect(
        &mut self,
        slots: impl Iterator<Item = usize>,
    ) -> Result<(), ClientError> {
        let leaders = self.common.route.leaders();
        for (node_id, leader) in
            BTreeMap::from_iter(slots.map(|slot| (leaders[slot].node_id, &leaders[slot])))
        {
            self.connections.insert(node_id, Connection::open_with_retries(leader).await?);
        }
        self.found.connections = self.connections.len();
        Ok(())
    }

    /// Reads its own share of the partitions.
    pub(crate) async fn run(
        mut self,
        thread_state: Rc<RefCell<ThreadState>>,
    ) -> Result<Findings, ClientError> {
        let mut verification = Verification { passes: 1, ..self.pass(&thread_state).await? };
        while verification.received > 0 && self.wants_another_pass() {
            let again = self.pass(&thread_state).await?;
            verification.passes += u64::from(again.unread == 0);
            verification.add_faults(again);
        }
        Ok(Findings { verification, ..self.into_findings() })
    }

    pub(crate) fn wants_another_pass(&self) -> bool {
        !self.is_ending()
            && self
                .common
                .plan
                .repeat_until_us
                .is_some_and(|end_us| self.common.clock.now_us() < end_us)
    }

    pub(crate) fn is_ending(&self) -> bool {
        self.common.is_stopped() || self.found.fatal_error.is_some()
    }

    pub(crate) fn into_findings(self) -> Findings {
        Findings {
            throttled_us: self.throttled_us.into_values().max().unwrap_or(0),
            processed_records: self.application.map_or(0, |application| application.records.get()),
            ..self.found
        }
    }

    async fn pass(
        &mut self,
        thread_state: &Rc<RefCell<ThreadState>>,
    ) -> Result<Verification, ClientError> {
        self.unassigned =
            self.slots.iter().map(|slot| Partition::new(&self.common, *slot)).collect();
        loop {
            match self.start_fetchers(thread_state).await {
                None if self.is_idle() => break,
                None => self.take_back().await?,
                Some(retry_at) => timeout(retry_at, self.take_back()).await.unwrap_or(Ok(()))?,
            }
        }
        self.unassigned.sort_unstable_by_key(|partition| partition.slot);
        let mut verification = Verification::default();
        for partition in self.unassigned.drain(..) {
            verification.add(partition.finish(&self.common, &mut self.found));
        }
        Ok(verification)
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.fetchers.is_empty()
    }

    pub(crate) fn revoke_fetchers(&self) {
        self.revocations.values().for_each(|is_revoked| is_revoked.set(true));
    }

    /// Gives every partition that is ready to a fetcher. Returns when the next will be ready, if
    /// one is backing off.
    pub(crate) async fn start_fetchers(
        &mut self,
        thread_state: &Rc<RefCell<ThreadState>>,
    ) -> Option<Instant> {
        if self.is_ending() {
            self.revoke_fetchers();
            return None;
        }
        let now = Instant::now();
        for (broker, partitions) in self.take_ready(now).await {
            if let Some(is_revoked) = self.revocations.get(&broker.node_id) {
                is_revoked.set(true);
                self.unassigned.extend(partitions);
                continue;
            }
            let is_revoked = self.revocations.entry(broker.node_id).or_default();
            let connection = self.connections.remove(&broker.node_id);
            let fetcher = Fetcher::new(
                &self.common,
                thread_state,
                self.application.clone(),
                self.subscription,
                broker,
                partitions,
                is_revoked,
            );
            self.fetchers.push(Box::pin(spawn(fetcher.run(connection))));
        }
        let unfinished =
            self.unassigned.iter().filter(|partition| partition.is_unfinished(&self.common));
        unfinished
            .filter_map(|partition| Some(partition.outage.as_ref()?.retry_at))
            .filter(|at| *at > now)
            .min()
    }

    /// Waits for a fetcher to return its partitions, for ever if there is none. It may be cancelled.
    pub(crate) async fn take_back(&mut self) -> Result<(), ClientError> {
        let Some((fetcher, connection, failure)) = self.fetchers.next().await else {
            return future::pending().await;
        };
        let node_id = fetcher.broker.node_id;
        self.revocations.remove(&node_id);
        self.connections.extend(connection.map(|connection| (node_id, connection)));
        *self.throttled_us.entry(node_id).or_default() += fetcher.throttled_us;
        self.handle_failure(failure, &fetcher.partitions)?;
        self.unassigned.extend(fetcher.partitions);
        Ok(())
    }

    /// The unfinished partitions that are not backing off, by the broker that is to serve them.
    async fn take_ready(&mut self, now: Instant) -> Vec<(Arc<Broker>, Vec<Partition>)> {
        let is_ready = |partition: &mut Partition| {
            partition.is_unfinished(&self.common)
                && partition.outage.as_ref().is_none_or(|outage| outage.retry_at <= now)
        };
        let mut ready = Vec::from_iter(self.unassigned.extract_if(.., is_ready));
        if ready.iter().any(|partition| partition.outage.is_some()) {
            self.common.route.refresh().await;
        }
        ready.sort_unstable_by_key(|partition| partition.slot);
        let leaders = self.common.route.leaders();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        let source = |partition: &Partition| {
            Arc::clone(partition.replica().unwrap_or(&leaders[partition.slot]))
        };
        ready.into_iter().for_each(|partition| {
            groups.entry(source(&partition).node_id).or_default().push(partition)
        });
        groups.into_values().map(|group| (source(&group[0]), group)).collect()
    }

    /// Records a fetcher's failure, and decides whether the consumer gives up.
    fn handle_failure(
        &mut self,
        failure: Option<FetchFailure>,
        partitions: &[Partition],
    ) -> Result<(), ClientError> {
        let is_too_long = |partition: &Partition| {
            partition
                .outage
                .as_ref()
                .is_some_and(|outage| outage.since.elapsed() >= self.common.plan.timeout)
        };
        let (error, gives_up) = match failure {
            None => return Ok(()),
            Some(FetchFailure::Failed(error @ ClientError::Unreadable { .. })) => {
                return Err(error);
            }
            Some(FetchFailure::NoProgress(reason)) => (reason, true),
            Some(FetchFailure::Failed(error)) => {
                let is_final = error.is_about_recreation()
                    || matches!(
                        error,
                        ClientError::Refused { error: ErrorCode::TOPIC_AUTHORIZATION_FAILED, .. }
                    );
                (error.to_string(), is_final || partitions.iter().any(is_too_long))
            }
        };
        self.found.first_error.get_or_insert_with(|| error.clone());
        if gives_up {
            self.found.fatal_error.get_or_insert(error);
        }
        Ok(())
    }
}
