//! A consumer in a group: it reads whichever partitions its member is given.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_lite::FutureExt;
use linerate_client::{ClientError, timeout};

use super::holdings::Holdings;
use super::pool::Pool;
use crate::common::{Findings, ThreadState};
use crate::consumer::Consumer;
use crate::partition::Partition;

/// How often it looks for what other threads have done.
const LOOK_EVERY: Duration = Duration::from_millis(50);

pub(crate) struct Reader<'a> {
    consumer: Consumer,
    pool: &'a Pool,
    holdings: &'a Holdings,
    /// Partitions of members that are not linerate's. It reads them too, so that all is verified.
    shadowed: BTreeSet<usize>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(consumer: Consumer, pool: &'a Pool, holdings: &'a Holdings) -> Self {
        Self { consumer, pool, holdings, shadowed: BTreeSet::new() }
    }

    /// Ends once the whole group has read all that there is. The verification is in the pool.
    pub(crate) async fn run(
        mut self,
        thread_state: Rc<RefCell<ThreadState>>,
    ) -> Result<Findings, ClientError> {
        loop {
            let failure = self.holdings.failure.take();
            self.consumer.found.fatal_error = self.consumer.found.fatal_error.take().or(failure);
            self.begin_another_pass();
            self.give_back();
            self.take_on();
            let retry_at = self.consumer.start_fetchers(&thread_state).await;
            let common = &*self.consumer.common;
            if self.consumer.is_idle()
                && (self.consumer.is_ending() || self.pool.is_finished(common))
            {
                break;
            }
            let changed = async {
                self.holdings.wanted_changed.wait().await;
                Ok(())
            };
            let look_at = retry_at.into_iter().fold(Instant::now() + LOOK_EVERY, Instant::min);
            timeout(look_at, self.consumer.take_back().or(changed)).await.unwrap_or(Ok(()))?;
        }
        if self.consumer.found.fatal_error.is_some() {
            // The others would wait for its partitions.
            self.consumer.common.stop();
        }
        self.give_back();
        self.holdings.is_done.set(true);
        Ok(self.consumer.into_findings())
    }

    fn begin_another_pass(&mut self) {
        let Consumer { common, unassigned, .. } = &self.consumer;
        let is_over = self.consumer.is_idle()
            && unassigned.iter().all(|partition| !partition.is_unfinished(common));
        let has_read = unassigned
            .iter()
            .any(|partition| partition.position > common.plan.starts[partition.slot]);
        if is_over && has_read && self.consumer.wants_another_pass() {
            let Consumer { common, unassigned, found, .. } = &mut self.consumer;
            for partition in unassigned {
                let ended = std::mem::replace(partition, Partition::new(common, partition.slot));
                self.pool.add_pass(partition.slot, ended.finish(common, found));
            }
        }
    }

    fn give_back(&mut self) {
        let wanted = self.holdings.wanted.borrow();
        let mut held = self.holdings.held.borrow_mut();
        let is_kept = |slot: &usize| {
            if self.shadowed.contains(slot) {
                !self.pool.has_owner(*slot)
            } else {
                wanted.contains_key(slot)
            }
        };
        let unwanted = BTreeSet::from_iter(
            held.iter().chain(&self.shadowed).copied().filter(|slot| !is_kept(slot)),
        );
        let is_ending = self.consumer.is_ending();
        let repeats = self.consumer.wants_another_pass();
        let Consumer { common, unassigned, .. } = &mut self.consumer;
        let is_finished = |partition: &Partition| !partition.is_unfinished(common) && !repeats;
        for partition in unassigned
            .extract_if(.., |one| is_ending || unwanted.contains(&one.slot) || is_finished(one))
        {
            held.remove(&partition.slot);
            self.shadowed.remove(&partition.slot);
            self.holdings.held_changed.notify();
            self.pool.put_back(partition);
        }
        if unwanted.iter().any(|slot| held.contains(slot) || self.shadowed.contains(slot)) {
            self.consumer.revoke_fetchers();
        }
    }

    fn take_on(&mut self) {
        if self.consumer.is_ending() {
            return;
        }
        let Consumer { common, unassigned, application, .. } = &mut self.consumer;
        let wanted = self.holdings.wanted.borrow();
        let mut held = self.holdings.held.borrow_mut();
        let missing = Vec::from_iter(wanted.iter().filter(|(slot, _)| !held.contains(slot)));
        for (slot, start) in missing {
            match self.pool.take(*slot) {
                Some(mut partition) if partition.is_unfinished(common) => {
                    // It reads again what was not committed, and verifies what others have committed.
                    partition.position = partition.position.min(*start);
                    partition.others_until = *start;
                    held.insert(*slot);
                    unassigned.push(partition);
                }
                Some(finished) => {
                    let processed = application.iter().filter(|_| finished.position > *start);
                    processed.for_each(|application| {
                        _ = application.processed.borrow_mut().insert(*slot, finished.position)
                    });
                    self.pool.put_back(finished);
                }
                None => {}
            }
        }
        for mut partition in self.pool.take_others(common) {
            partition.others_until = i64::MAX;
            self.shadowed.insert(partition.slot);
            unassigned.push(partition);
        }
    }
}
