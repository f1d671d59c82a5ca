//! One simulated front end.

use std::collections::VecDeque;
use std::task::Poll;
use std::time::Duration;

use futures_lite::{FutureExt, future};
use linerate_client::{
    ClientError, Connection, REQUEST_TIMEOUT, Reply, sleep, sleep_until, timeout,
};
use linerate_results::AcknowledgedRange;
use linerate_wire::messages::{ProducePartition, ProduceRequest, ProduceResponse, ProduceTopic};
use linerate_wire::{ErrorCode, RecordSet};

use crate::batcher::{Batcher, Sent};
use crate::plan::Extent;
use crate::worker::Worker;

/// How long after the end of its schedule a late producer goes on catching up.
const CATCH_UP_US: u64 = 5_000_000;
/// How long a stopped producer waits for its replies.
const STOP_GRACE_US: u64 = 2_000_000;
const RECONNECT_FOR_US: u64 = 10_000_000;
const BACK_OFF: Duration = Duration::from_millis(100);
/// A write that ends with one of these may have been stored all the same.
const UNDECIDED: [ErrorCode; 4] = [
    ErrorCode::REQUEST_TIMED_OUT,
    ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND,
    ErrorCode::NOT_LEADER_OR_FOLLOWER,
    ErrorCode::KAFKA_STORAGE_ERROR,
];

struct InFlight {
    batch: Sent,
    wire_bytes: u64,
    sent_us: u64,
}

enum Fate {
    Refused,
    Unknown,
}

/// Why no more is being sent at the moment.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pause {
    Until(u64),
    ForReply,
    ForConsumers,
    Finished,
}

pub(crate) struct Producer<'a> {
    worker: &'a Worker,
    id: u32,
    partition: usize,
    connection: Connection,
    reply: Reply,
    batcher: Batcher<'a>,
    in_flight: VecDeque<InFlight>,
    acknowledged: Vec<AcknowledgedRange>,
    /// Before this it may not send, so lateness up to here is not the generator's own.
    free_since_us: u64,
    give_up_us: u64,
}

impl<'a> Producer<'a> {
    pub(crate) fn new(worker: &'a Worker, id: u32, connection: Connection) -> Self {
        let common = &*worker.common;
        Self {
            worker,
            id,
            partition: id as usize % common.route.leaders.len(),
            connection,
            reply: Reply::default(),
            batcher: Batcher::new(&common.plan, id, worker.start_us),
            in_flight: VecDeque::new(),
            acknowledged: Vec::new(),
            free_since_us: 0,
            give_up_us: match common.plan.extent {
                Extent::Microseconds(length) => worker.start_us + length + CATCH_UP_US,
                Extent::Records(_) => u64::MAX,
            },
        }
    }

    /// Returns its connection, since closing it would disturb those that are still at work.
    pub(crate) async fn run(mut self) -> Connection {
        self.worker.enrol().await;
        sleep_until(self.worker.common.clock.instant(self.worker.start_us)).await;
        while let Err(error) = self.exchange().await {
            while let Some(lost) = self.in_flight.pop_front() {
                self.write_off(&lost, Fate::Unknown, || error.to_string());
            }
            if !self.reconnect().await {
                break;
            }
        }
        let mut findings = self.worker.findings.borrow_mut();
        findings.acknowledged.append(&mut self.acknowledged);
        if self.worker.stopped_us.get().is_none() {
            findings.unsent += self.batcher.overdue(self.now_us());
        }
        self.connection
    }

    fn now_us(&self) -> u64 {
        self.worker.common.clock.now_us()
    }

    fn is_over(&self, now_us: u64) -> bool {
        now_us >= self.give_up_us || self.worker.stopped_us.get().is_some()
    }

    /// Sends and takes replies until there is no more to do, or the connection fails.
    async fn exchange(&mut self) -> Result<(), ClientError> {
        let (worker, clock) = (self.worker, self.worker.common.clock);
        loop {
            let pause = self.send_due()?;
            let stopped_us = worker.stopped_us.get();
            let stop = future::poll_fn(|_| {
                if worker.stopped_us.get() == stopped_us {
                    Poll::Pending
                } else {
                    Poll::Ready(None)
                }
            });
            let Some(oldest) = self.in_flight.front() else {
                match pause {
                    Pause::Until(due_us) => _ = timeout(clock.instant(due_us), stop).await,
                    Pause::ForConsumers => worker.wait_for_room(self.partition).await,
                    Pause::ForReply | Pause::Finished => return Ok(()),
                }
                continue;
            };
            let sent_us = oldest.sent_us;
            let expiry_us = (sent_us + REQUEST_TIMEOUT.as_micros() as u64)
                .min(stopped_us.map_or(u64::MAX, |stopped_us| stopped_us + STOP_GRACE_US));
            let wake_us =
                if let Pause::Until(due_us) = pause { due_us.min(expiry_us) } else { expiry_us };
            let reply = async { Some(self.connection.receive(&mut self.reply).await) };
            match timeout(clock.instant(wake_us), reply.or(stop)).await.flatten() {
                Some(received) => received.and_then(|()| self.take_reply(pause))?,
                None if self.now_us() >= expiry_us => {
                    return Err(self
                        .connection
                        .broker()
                        .silent(Duration::from_micros(expiry_us.saturating_sub(sent_us))));
                }
                None => {}
            }
        }
    }

    fn send_due(&mut self) -> Result<Pause, ClientError> {
        loop {
            if self.in_flight.len() >= self.worker.common.plan.in_flight {
                return Ok(Pause::ForReply);
            }
            let now_us = self.now_us();
            match self.batcher.due_us(now_us).filter(|_| !self.is_over(now_us)) {
                None => return Ok(Pause::Finished),
                Some(due_us) if due_us.max(self.free_since_us) > now_us => {
                    return Ok(Pause::Until(due_us.max(self.free_since_us)));
                }
                Some(_) if !self.worker.may_send(self.partition) => return Ok(Pause::ForConsumers),
                Some(due_us) => self.send(due_us, now_us)?,
            }
        }
    }

    fn send(&mut self, due_us: u64, now_us: u64) -> Result<(), ClientError> {
        let common = &*self.worker.common;
        let mut builder = self.worker.builder.borrow_mut();
        let batch = self.batcher.build(now_us, &mut builder);
        let (records, bytes) = (batch.sequences.end - batch.sequences.start, builder.finish());
        if common.plan.pace.is_some() && due_us >= self.worker.window.start_us {
            self.worker.findings.borrow_mut().lateness.record(
                due_us.max(self.free_since_us),
                now_us,
                records,
            );
        }
        common.hold_back.iter().for_each(|hold_back| hold_back.add(self.partition, records));
        self.in_flight.push_back(InFlight {
            batch,
            wire_bytes: bytes.len() as u64,
            sent_us: now_us,
        });
        let partitions = vec![ProducePartition {
            index: self.partition as i32,
            records: RecordSet::Inline(bytes),
        }];
        self.connection.send(&ProduceRequest {
            transactional_id: None,
            acks: common.plan.acks,
            timeout_ms: REQUEST_TIMEOUT.as_millis() as i32,
            topics: vec![ProduceTopic { name: &common.route.topic, partitions }],
        })
    }

    fn take_reply(&mut self, pause: Pause) -> Result<(), ClientError> {
        let now_us = self.now_us();
        let response: ProduceResponse<'_> = self.reply.decode()?;
        let mut outcomes = response.topics.iter().flat_map(|topic| &topic.partitions);
        let outcome = outcomes.find(|outcome| outcome.index as usize == self.partition);
        let error = outcome
            .ok_or_else(|| self.connection.broker().not_kafka("a reply lacks its partition"))?
            .error;
        let answered = self.in_flight.pop_front().expect("a request was in flight");
        if error == ErrorCode::NONE {
            self.acknowledge(&answered, now_us);
            if pause == Pause::ForReply {
                self.free_since_us = self.free_since_us.max(now_us);
            }
        } else {
            let fate = if UNDECIDED.contains(&error) { Fate::Unknown } else { Fate::Refused };
            self.write_off(&answered, fate, || {
                format!("partition {} answered {error}", self.partition)
            });
            self.free_since_us = now_us + BACK_OFF.as_micros() as u64;
        }
        Ok(())
    }

    fn acknowledge(&mut self, InFlight { batch, wire_bytes, .. }: &InFlight, now_us: u64) {
        let (first, end) = (batch.sequences.start, batch.sequences.end);
        let mut meter = self.worker.meter.borrow_mut();
        meter.transferred(now_us, end - first, batch.payload_bytes, *wire_bytes);
        for &(scheduled_us, records) in &batch.times {
            meter.latency(scheduled_us, now_us, u64::from(records));
        }
        match self.acknowledged.last_mut() {
            Some(range) if range.end == first => range.end = end,
            _ => self.acknowledged.push(AcknowledgedRange {
                producer: self.id,
                partition: self.partition as u32,
                first,
                end,
            }),
        }
    }

    /// The batch is not sent again: without idempotence, a retry could duplicate or reorder.
    fn write_off(&self, failed: &InFlight, fate: Fate, reason: impl FnOnce() -> String) {
        let records = failed.batch.sequences.end - failed.batch.sequences.start;
        let mut findings = self.worker.findings.borrow_mut();
        match fate {
            Fate::Refused => findings.refused += records,
            Fate::Unknown => findings.unknown += records,
        }
        findings.first_error.get_or_insert_with(reason);
        self.worker.meter.borrow_mut().failed(self.now_us(), records);
        self.worker
            .common
            .hold_back
            .iter()
            .for_each(|hold_back| hold_back.withdraw(self.partition, records));
    }

    /// Tries even with nothing left to send: a run whose server never came back must not pass.
    async fn reconnect(&mut self) -> bool {
        let deadline_us = self.now_us() + RECONNECT_FOR_US;
        while self.worker.stopped_us.get().is_none() {
            sleep(BACK_OFF).await;
            match Connection::open(&self.worker.common.route.leaders[self.partition]).await {
                Ok(connection) => {
                    (self.connection, self.free_since_us) = (connection, self.now_us());
                    return true;
                }
                Err(error) if self.now_us() >= deadline_us => {
                    self.worker.findings.borrow_mut().breakdown.get_or_insert(error.to_string());
                    break;
                }
                Err(_) => {}
            }
        }
        false
    }
}
