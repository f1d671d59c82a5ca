//! One consumer. It assigns its partitions to one fetcher for each broker, and reassigns them
//! whenever a fetcher returns, so a failed broker holds up only the partitions that it led.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use futures_lite::{StreamExt, future};
use futures_util::stream::FuturesUnordered;
use linerate_client::{Broker, ClientError, Connection, Isolation, spawn, timeout};
use linerate_metrics::Verification;
use linerate_wire::ErrorCode;

use crate::common::{Common, Findings, ThreadState};
use crate::fetcher::{FetchFailure, Fetcher};
use crate::partition::Partition;

type NodeId = Option<i32>;

pub(crate) struct Consumer {
    common: Arc<Common>,
    subscription: usize,
    slots: Range<usize>,
    /// Connections that no fetcher is using at the moment.
    connections: BTreeMap<NodeId, Connection>,
    throttled_us: BTreeMap<NodeId, u64>,
    found: Findings,
}

impl Consumer {
    pub(crate) async fn connect(common: Arc<Common>, number: usize) -> Result<Self, ClientError> {
        let (plan, leaders) = (&common.plan, common.route.leaders());
        let (subscription, slots) = (number / plan.consumers, plan.share(number % plan.consumers));
        let mut connections = BTreeMap::new();
        for (node_id, leader) in BTreeMap::from_iter(
            leaders[slots.clone()].iter().map(|leader| (leader.node_id, leader)),
        ) {
            connections.insert(node_id, Connection::open_with_retries(leader).await?);
        }
        Ok(Self {
            found: Findings { connections: connections.len(), ..Findings::default() },
            common,
            subscription,
            slots,
            connections,
            throttled_us: BTreeMap::new(),
        })
    }

    pub(crate) async fn run(
        mut self,
        thread_state: Rc<RefCell<ThreadState>>,
    ) -> Result<Findings, ClientError> {
        let common = Arc::clone(&self.common);
        let mut verification = Verification { passes: 1, ..self.pass(&thread_state).await? };
        let is_wanted = || {
            common.plan.repeat_until_us.is_some_and(|end_us| common.clock.now_us() < end_us)
                && !common.is_stopped()
        };
        while self.found.fatal_error.is_none() && verification.received > 0 && is_wanted() {
            let again = self.pass(&thread_state).await?;
            verification.passes += u64::from(again.unread == 0);
            verification.add_faults(again);
        }
        let throttled_us = self.throttled_us.into_values().max().unwrap_or(0);
        Ok(Findings { verification, throttled_us, ..self.found })
    }

    async fn pass(
        &mut self,
        thread_state: &Rc<RefCell<ThreadState>>,
    ) -> Result<Verification, ClientError> {
        let common = Arc::clone(&self.common);
        let mut unassigned =
            Vec::from_iter(self.slots.clone().map(|slot| Partition::new(&common, slot)));
        let (mut fetchers, mut revocations) =
            (FuturesUnordered::new(), BTreeMap::<NodeId, Rc<Cell<bool>>>::new());
        loop {
            let is_ending = common.is_stopped() || self.found.fatal_error.is_some();
            let mut retry_at = None;
            if is_ending {
                revocations.values().for_each(|is_revoked| is_revoked.set(true));
            } else {
                let now = Instant::now();
                for (leader, partitions) in self.take_ready(&mut unassigned, now).await {
                    if let Some(is_revoked) = revocations.get(&leader.node_id) {
                        is_revoked.set(true);
                        unassigned.extend(partitions);
                        continue;
                    }
                    let (is_revoked, connection) = (
                        revocations.entry(leader.node_id).or_default(),
                        self.connections.remove(&leader.node_id),
                    );
                    let fetcher = Fetcher::new(
                        &common,
                        thread_state,
                        self.subscription,
                        leader,
                        partitions,
                        is_revoked,
                    );
                    fetchers.push(spawn(fetcher.run(connection)));
                }
                let unfinished =
                    unassigned.iter().filter(|partition| partition.is_unfinished(&common));
                retry_at = unfinished
                    .filter_map(|partition| Some(partition.outage.as_ref()?.retry_at))
                    .filter(|at| *at > now)
                    .min();
            }
            let returned = match retry_at {
                None if fetchers.is_empty() => break,
                None => fetchers.next().await,
                Some(at) if fetchers.is_empty() => timeout(at, future::pending()).await,
                Some(at) => timeout(at, fetchers.next()).await.flatten(),
            };
            if let Some((fetcher, connection, failure)) = returned {
                let node_id = fetcher.broker.node_id;
                revocations.remove(&node_id);
                self.connections.extend(connection.map(|connection| (node_id, connection)));
                *self.throttled_us.entry(node_id).or_default() += fetcher.throttled_us;
                self.handle_failure(failure, &fetcher.partitions)?;
                unassigned.extend(fetcher.partitions);
            }
        }
        unassigned.sort_unstable_by_key(|partition| partition.slot);
        let mut verification = Verification::default();
        for partition in unassigned {
            self.found.caught_up_us =
                self.found.caught_up_us.max(partition.caught_up_us.unwrap_or(u64::MAX));
            if common.plan.isolation == Isolation::ReadCommitted
                && let Some(fault) = partition.verifier.aborted_records_read()
            {
                self.found.fatal_error.get_or_insert(fault);
            }
            verification.add(partition.finish(&common));
        }
        Ok(verification)
    }

    /// The unfinished partitions that are not backing off, by the broker that is to serve them.
    async fn take_ready(
        &self,
        unassigned: &mut Vec<Partition>,
        now: Instant,
    ) -> Vec<(Arc<Broker>, Vec<Partition>)> {
        let is_ready = |partition: &mut Partition| {
            partition.is_unfinished(&self.common)
                && partition.outage.as_ref().is_none_or(|outage| outage.retry_at <= now)
        };
        let mut ready = Vec::from_iter(unassigned.extract_if(.., is_ready));
        if ready.iter().any(|partition| partition.outage.is_some()) {
            self.common.route.refresh().await;
        }
        ready.sort_unstable_by_key(|partition| partition.slot);
        let (leaders, mut groups) = (self.common.route.leaders(), BTreeMap::<_, Vec<_>>::new());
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
                .is_some_and(|outage| outage.since.elapsed() >= self.common.plan.patience)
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
