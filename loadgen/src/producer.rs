//! One simulated front end.

use futures_lite::{FutureExt, future};
use linerate_client::{BackOff, ClientError, Reply, sleep, sleep_until, timeout};
use linerate_metrics::AcknowledgedRange;
use linerate_wire::RecordSet;
use linerate_wire::messages::{ProducePartition, ProduceRequest, ProduceResponse, ProduceTopic};

use crate::batcher::Batcher;
use crate::links::Links;
use crate::outbox::{Outbox, State};
use crate::plan::Extent;
use crate::worker::Worker;

/// How long after the end of its schedule, or of an outage, a late producer goes on catching up.
const CATCH_UP_US: u64 = 5_000_000;
/// How long a stopped producer waits for its replies.
const STOP_GRACE_US: u64 = 2_000_000;

/// Why no more is being sent at the moment.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pause {
    Until(u64),
    ForReply,
    /// The consumers of this slot are too far behind.
    ForConsumers(usize),
    Finished,
}

/// From a failure until the next acknowledgement.
struct Outage {
    /// When it began. Time with nothing to send is left out, since it says nothing about the
    /// cluster.
    since_us: u64,
    idle_since_us: Option<u64>,
    back_off: BackOff,
}

pub(crate) struct Producer<'a> {
    worker: &'a Worker,
    id: u32,
    topic: usize,
    links: Links,
    reply: Reply,
    batcher: Batcher<'a>,
    outbox: Outbox,
    /// The first error since batches were last sent. While there is one, nothing is sent.
    failure: Option<ClientError>,
    outage: Option<Outage>,
    /// It could not send before this time, so lateness up to here is not the generator's own.
    free_since_us: u64,
    throttled_until_us: u64,
    give_up_us: u64,
}

impl<'a> Producer<'a> {
    pub(crate) fn new(worker: &'a Worker, id: u32, links: Links, producer_id: Option<i64>) -> Self {
        let common = &*worker.common;
        Self {
            worker,
            id,
            topic: common.route.locate(links.writable_slots.start).0,
            reply: Reply::default(),
            batcher: Batcher::new(&common.plan, id, links.writable_slots.clone(), worker.start_us),
            links,
            outbox: Outbox::new(producer_id, common.plan.acks),
            failure: None,
            outage: None,
            free_since_us: 0,
            throttled_until_us: 0,
            give_up_us: match common.plan.extent {
                Extent::Microseconds(length) => worker.start_us + length + CATCH_UP_US,
                Extent::Records(_) => u64::MAX,
            },
        }
    }

    /// Returns its connections, since closing them would disturb those that are still at work.
    pub(crate) async fn run(mut self) -> Links {
        let worker = self.worker;
        worker.register_for_stop().await;
        sleep_until(worker.common.clock.instant(worker.start_us)).await;
        while let Err(failure) = self.exchange().await {
            worker.note_error(&failure);
            match self.recover(failure).or(worker.stop(Ok(()))).await {
                Ok(()) if worker.stopped_us.get().is_none() => {}
                Ok(()) => break,
                Err(error) => {
                    worker.abort_run(error);
                    break;
                }
            }
        }
        let overdue = self.batcher.overdue(self.now_us());
        let ranges = Vec::from_iter(self.outbox.close(|batch| worker.count_failed(batch)).map(
            |(slot, range)| AcknowledgedRange {
                producer: self.id,
                topic: self.topic as u32,
                partition: worker.common.route.locate(slot).1 as u32,
                first: range.start,
                end: range.end,
            },
        ));
        let mut findings = worker.findings.borrow_mut();
        findings.acknowledged.extend(ranges);
        findings.unsent += if worker.stopped_us.get().is_none() { overdue } else { 0 };
        self.links
    }

    fn now_us(&self) -> u64 {
        self.worker.common.clock.now_us()
    }

    fn is_over(&self, now_us: u64) -> bool {
        now_us >= self.give_up_us || self.worker.stopped_us.get().is_some()
    }

    /// Sends and takes replies until there is no more to do. After a failure, it takes the
    /// replies that are still due and then returns it.
    async fn exchange(&mut self) -> Result<(), ClientError> {
        let (worker, clock) = (self.worker, self.worker.common.clock);
        loop {
            let pause = self.send_due();
            let Some((oldest, expiry_us)) = self.links.first_expiry() else {
                match pause {
                    Pause::Until(due_us) => {
                        _ = timeout(clock.instant(due_us), worker.stop(())).await
                    }
                    Pause::ForConsumers(slot) => worker.wait_for_room(slot).await,
                    Pause::ForReply | Pause::Finished => {
                        return self.failure.take().map_or(Ok(()), Err);
                    }
                }
                continue;
            };
            let stopped_us = worker.stopped_us.get();
            let expiry_us = stopped_us.map_or(expiry_us, |stopped_us| stopped_us + STOP_GRACE_US);
            let wake_us =
                if let Pause::Until(due_us) = pause { due_us.min(expiry_us) } else { expiry_us };
            let reply = future::poll_fn(|context| match worker.stopped_us.get() == stopped_us {
                true => self.links.poll_reply(context, &mut self.reply).map(Some),
                false => None.into(),
            });
            match timeout(clock.instant(wake_us), reply).await.flatten() {
                Some((link, received)) => {
                    if let Err(error) = received.and_then(|()| self.take_reply(link, pause)) {
                        self.disconnect(link, error);
                    }
                }
                None if self.now_us() < expiry_us => {}
                None if stopped_us.is_some() => self.disconnect(oldest, ClientError::Stopped),
                None => self.disconnect(
                    oldest,
                    self.links.open[oldest]
                        .connection
                        .broker()
                        .silent(worker.common.route.request_timeout()),
                ),
            }
        }
    }

    fn send_due(&mut self) -> Pause {
        loop {
            if self.failure.is_some()
                || self.outbox.rounds.len() >= self.worker.common.plan.in_flight
            {
                return Pause::ForReply;
            }
            let now_us = self.now_us();
            let Some(due_us) = self.batcher.due_us(now_us).filter(|_| !self.is_over(now_us)) else {
                return Pause::Finished;
            };
            let allowed_us = due_us.max(self.free_since_us);
            if allowed_us > now_us {
                return Pause::Until(allowed_us);
            }
            if let Some(slot) = self.batcher.candidates().find(|slot| !self.worker.may_send(*slot))
            {
                return Pause::ForConsumers(slot);
            }
            if let Some(outage) = &mut self.outage {
                outage.since_us +=
                    outage.idle_since_us.take().map_or(0, |idle_us| now_us - idle_us);
            }
            let drafts = self.batcher.take(now_us);
            self.worker.note_round(&drafts, due_us, allowed_us, now_us);
            self.outbox.add(drafts, now_us);
            self.send(self.outbox.rounds.len() - 1, now_us);
        }
    }

    /// Sends a round's unsent batches, in one request to each leader.
    fn send(&mut self, round: usize, now_us: u64) {
        let common = &*self.worker.common;
        let topic = &common.route.topics[self.topic];
        let (builder, earlier) = &mut *self.worker.scratch_buffers.borrow_mut();
        for link in 0..self.links.open.len() {
            earlier.clear();
            let (mut lengths, mut last) = (Vec::new(), &[][..]);
            for batch in &mut self.outbox.rounds[round].batches {
                if batch.state == State::Unsent && self.links.to(batch.draft.slot) == Some(link) {
                    // The last batch, often the only one, is sent from the builder's buffer without
                    // a copy.
                    earlier.extend_from_slice(last);
                    self.batcher.build(&batch.draft, batch.sequences.start, builder);
                    last = builder.finish(batch.sequenced);
                    lengths.push(((batch.draft.slot - topic.places.start) as i32, last.len()));
                    (batch.state, batch.wire_bytes) = (State::Sent(link), last.len() as u64);
                    batch.attempts += 1;
                }
            }
            if lengths.is_empty() {
                continue;
            }
            let mut rest = &earlier[..];
            let partition = |(index, length)| ProducePartition {
                index,
                records: rest
                    .split_off(..length)
                    .map_or(RecordSet::Detached(length), RecordSet::Inline),
            };
            let request = ProduceRequest {
                transactional_id: None,
                acks: common.plan.acks,
                timeout_ms: common.route.request_timeout().as_millis() as i32,
                topics: vec![ProduceTopic {
                    name: &topic.name,
                    partitions: lengths.into_iter().map(partition).collect(),
                }],
            };
            let expiry_us = now_us + common.route.request_timeout().as_micros() as u64;
            let open = &mut self.links.open[link];
            open.unanswered.push_back((self.outbox.first_round + round, expiry_us));
            if let Err(error) = open.connection.send_with_records(&request, last) {
                self.disconnect(link, error);
            }
        }
    }

    fn take_reply(&mut self, link: usize, pause: Pause) -> Result<(), ClientError> {
        let (now_us, topic) = (self.now_us(), &self.worker.common.route.topics[self.topic]);
        let response: ProduceResponse<'_> = self.reply.decode()?;
        let open = &mut self.links.open[link];
        let round = open.unanswered.pop_front().expect("a request was in flight").0
            - self.outbox.first_round;
        for outcome in response.topics.iter().flat_map(|topic| &topic.partitions) {
            let batches = &self.outbox.rounds[round].batches;
            let slot = topic.places.start.wrapping_add(outcome.index as usize);
            let found = batches.binary_search_by_key(&slot, |batch| batch.draft.slot).ok();
            let Some(index) = found.filter(|index| batches[*index].state == State::Sent(link))
            else {
                return Err(open
                    .connection
                    .broker()
                    .not_kafka("it answers for a partition that was not sent"));
            };
            if self.outbox.answer(round, index, outcome.error) {
                let round = &self.outbox.rounds[round];
                self.worker.acknowledge(
                    &round.batches[index],
                    outcome.base_offset,
                    round.made_us,
                    now_us,
                    self.reply.waited(),
                );
                self.outage = None;
            } else {
                self.failure.get_or_insert_with(|| {
                    ClientError::refused("write to", &topic.name, outcome.error)
                });
            }
        }
        if self.outbox.rounds[round].batches.iter().any(|batch| batch.state == State::Sent(link)) {
            return Err(open.connection.broker().not_kafka("a reply lacks a partition"));
        }
        // The broker reads nothing more from this connection for that long.
        let throttle_us = (1000 * response.throttle_time_ms.max(0) as u64)
            .min(self.worker.common.plan.patience_us);
        if throttle_us > 0 {
            open.unanswered.iter_mut().for_each(|(_, expiry_us)| *expiry_us += throttle_us);
            let since_us = self.throttled_until_us.max(now_us);
            self.throttled_until_us = since_us.max(now_us + throttle_us);
            self.worker.findings.borrow_mut().throttled_us +=
                self.worker.window.overlap_us(since_us..self.throttled_until_us);
        }
        let waited_until_us = if pause == Pause::ForReply { now_us } else { 0 };
        self.free_since_us = self.free_since_us.max(waited_until_us).max(self.throttled_until_us);
        self.outbox.drop_settled();
        Ok(())
    }

    fn disconnect(&mut self, link: usize, error: ClientError) {
        self.outbox.disconnect(link);
        self.links.open[link].unanswered.clear();
        self.links.open[link].is_broken = true;
        self.failure.get_or_insert(error);
    }

    /// Finds the leaders again, and sends what may be sent again. It reconnects even with nothing
    /// left to send: a run whose server never came back must not pass.
    async fn recover(&mut self, mut failure: ClientError) -> Result<(), ClientError> {
        let (worker, common) = (self.worker, &*self.worker.common);
        let (failed_us, is_transient) = (self.now_us(), failure.is_retriable());
        let stalled_us = self.outbox.rounds.front().map_or(failed_us, |round| round.made_us);
        self.outbox.plan_retries(|batch| worker.count_failed(batch));
        let outage = self.outage.get_or_insert(Outage {
            since_us: failed_us,
            idle_since_us: None,
            back_off: BackOff::default(),
        });
        loop {
            if common.clock.now_us() >= outage.since_us + common.plan.patience_us {
                return Err(failure);
            }
            sleep(outage.back_off.next_wait()).await;
            common.route.refresh().await;
            let _turn = worker.connects.acquire().await;
            match self.links.follow(&common.route).await {
                Ok(()) => break,
                Err(error) => failure = error,
            }
        }
        let now_us = common.clock.now_us();
        outage.idle_since_us = self.outbox.rounds.is_empty().then_some(now_us);
        self.free_since_us = self.free_since_us.max(now_us);
        if is_transient {
            worker.note_stall(stalled_us.min(outage.since_us), now_us);
            self.give_up_us = self.give_up_us.max(now_us + CATCH_UP_US);
        }
        (0..self.outbox.rounds.len()).for_each(|round| self.send(round, now_us));
        Ok(())
    }
}
