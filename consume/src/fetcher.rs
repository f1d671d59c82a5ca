//! One consumer's connection to one broker, and the partitions that it reads there.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use linerate_client::{
    Broker, ClientError, Connection, REQUEST_TIMEOUT, Reply, list_offsets, sleep, timeout,
};
use linerate_results::{Meter, Verification};
use linerate_wire::ErrorCode;
use linerate_wire::messages::*;

use crate::consumers::Common;
use crate::split::{Piece, split};
use crate::verifier::Verifier;

/// Also how soon a reader notices that it has reached its goal.
const LONG_POLL: Duration = Duration::from_millis(100);
const BACK_OFF: Duration = Duration::from_millis(100);
/// For all of a fetch's partitions together, unless one alone may have more.
const RESPONSE_BYTES: i32 = 4 << 20;
/// How long a reader that knows of more records goes without getting any.
const PATIENCE: Duration = REQUEST_TIMEOUT;

/// The partition's place in the reader, what was found, and at which offsets.
type Found<'a> = (usize, Piece<'a>, Range<i64>);

struct Partition {
    index: i32,
    position: i64,
    verifier: Verifier,
}

pub(crate) struct Reader<'a> {
    common: &'a Common,
    meter: &'a RefCell<Meter>,
    broker: &'a Arc<Broker>,
    connection: Connection,
    /// In order of their index.
    partitions: Vec<Partition>,
    /// Where the next fetch starts. A broker serves from the front, so the front must move.
    rotation: usize,
    progressed: Instant,
    last_error: Option<ClientError>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(
        common: &'a Common,
        meter: &'a RefCell<Meter>,
        broker: &'a Arc<Broker>,
        connection: Connection,
    ) -> Self {
        Self {
            common,
            meter,
            broker,
            connection,
            partitions: Vec::new(),
            rotation: 0,
            progressed: Instant::now(),
            last_error: None,
        }
    }

    /// Returns its findings, and why it gave up if it did.
    pub(crate) async fn run(
        mut self,
        indexes: &[i32],
    ) -> Result<(Verification, Option<String>), ClientError> {
        let mut breakdown = self.pass(indexes).await?;
        let mut findings = Verification { passes: 1, ..self.findings() };
        let is_wanted = |common: &Common| {
            common.plan.repeat_until_us.is_some_and(|end_us| common.clock.now_us() < end_us)
                && !common.is_stopped()
        };
        while breakdown.is_none() && findings.received > 0 && is_wanted(self.common) {
            breakdown = self.pass(indexes).await?;
            let again = self.findings();
            findings.passes += u64::from(again.unread == 0);
            findings.add_faults(again);
        }
        Ok((findings, breakdown))
    }

    async fn pass(&mut self, indexes: &[i32]) -> Result<Option<String>, ClientError> {
        let plan = &self.common.plan;
        let begin = |&index: &i32| {
            let position = plan.starts[index as usize];
            let expired_before = if plan.is_from_log_start { position.max(0) as u64 } else { 0 };
            Partition { index, position, verifier: Verifier::new(index, plan.run, expired_before) }
        };
        self.partitions = indexes.iter().map(begin).collect();
        loop {
            match self.fetch_to_goal().await {
                Ok(()) => break,
                Err(fatal @ ClientError::Unreadable { .. }) => return Err(fatal),
                Err(error) => self.note_failure(error),
            }
            if !self.reconnect().await {
                break;
            }
        }
        let has_given_up = !self.common.is_stopped()
            && self.partitions.iter().any(|partition| self.is_unfinished(partition));
        let cause =
            || self.last_error.take().unwrap_or_else(|| self.broker.silent(PATIENCE)).to_string();
        Ok(has_given_up.then(cause))
    }

    fn findings(&mut self) -> Verification {
        let (goal, mut findings) = (self.common.goal.get(), Verification::default());
        for Partition { index, position, verifier } in self.partitions.drain(..) {
            let acknowledged = goal.and_then(|goal| goal.acknowledged_in(index));
            let unread = goal
                .and_then(|goal| goal.end_of(index))
                .map(|end| end.saturating_sub(position).max(0) as u64);
            findings.add(verifier.finish(acknowledged, unread));
        }
        findings
    }

    fn end_of(&self, partition: &Partition) -> i64 {
        self.common.goal.get().and_then(|goal| goal.end_of(partition.index)).unwrap_or(i64::MAX)
    }

    fn is_unfinished(&self, partition: &Partition) -> bool {
        partition.position < self.end_of(partition)
    }

    fn should_stop(&self) -> bool {
        self.common.is_stopped() || self.progressed.elapsed() > PATIENCE
    }

    fn note_failure(&mut self, error: ClientError) {
        self.meter.borrow_mut().failed(self.common.clock.now_us(), 1);
        self.last_error = Some(error);
    }

    async fn reconnect(&mut self) -> bool {
        while !self.should_stop() {
            sleep(BACK_OFF).await;
            match Connection::open(self.broker).await {
                Ok(connection) => {
                    self.connection = connection;
                    return true;
                }
                Err(error) => self.last_error = Some(error),
            }
        }
        false
    }

    /// The next fetch leaves before the last one's records are verified, so that the broker and
    /// the consumer work at the same time.
    async fn fetch_to_goal(&mut self) -> Result<(), ClientError> {
        let mut reply = Reply::default();
        let mut is_fetching = self.request().await?;
        while is_fetching {
            let Some(received) =
                timeout(Instant::now() + 2 * LONG_POLL, self.connection.receive(&mut reply)).await
            else {
                is_fetching = !self.should_stop();
                continue;
            };
            received?;
            let (now_us, mut found) = (self.common.clock.now_us(), Vec::new());
            // Whatever fails here, the positions have moved past `found`.
            let next = async {
                self.take_in(&reply.decode()?, &mut found).await?;
                self.request().await
            };
            let next = next.await;
            self.verify(found, now_us);
            is_fetching = next?;
        }
        Ok(())
    }

    /// Returns whether there was anything to ask for.
    async fn request(&mut self) -> Result<bool, ClientError> {
        let max_bytes = self.common.plan.fetch_bytes;
        let (back, front) = self.partitions.split_at(self.rotation % self.partitions.len());
        let unfinished = front.iter().chain(back).filter(|partition| self.is_unfinished(partition));
        let partitions = Vec::from_iter(unfinished.map(|partition| FetchPartition {
            index: partition.index,
            fetch_offset: partition.position,
            max_bytes,
            ..Default::default()
        }));
        if partitions.is_empty() || self.should_stop() {
            return Ok(false);
        }
        self.connection.send(&FetchRequest {
            max_wait_ms: LONG_POLL.as_millis() as i32,
            min_bytes: 1,
            max_bytes: max_bytes.max(RESPONSE_BYTES),
            topics: vec![FetchTopic { name: &self.common.route.topic, partitions }],
            ..Default::default()
        })?;
        self.connection.flush().await?;
        Ok(true)
    }

    /// Moves each partition's position past what the response holds for it.
    async fn take_in<'r>(
        &mut self,
        response: &FetchResponse<'r>,
        found: &mut Vec<Found<'r>>,
    ) -> Result<(), ClientError> {
        let topic = &self.common.route.topic;
        let (mut error, mut out_of_range, mut is_behind) = (response.error, Vec::new(), false);
        for fetched in response.topics.iter().flat_map(|topic| &topic.partitions) {
            let Ok(slot) =
                self.partitions.binary_search_by_key(&fetched.index, |partition| partition.index)
            else {
                return Err(self.broker.not_kafka("it sent a partition that was not asked for"));
            };
            let end = self.end_of(&self.partitions[slot]);
            let position = &mut self.partitions[slot].position;
            let before = *position;
            match fetched.error {
                ErrorCode::NONE => {
                    split(fetched.records.bytes(), position, end, |piece, offsets| {
                        found.push((slot, piece, offsets))
                    })
                    .map_err(|reason| ClientError::Unreadable {
                        topic: topic.clone(),
                        reason: reason.to_string(),
                    })?
                }
                // The broker does not say how far the damage reaches.
                ErrorCode::CORRUPT_MESSAGE => {
                    *position += 1;
                    found.push((slot, Piece::Corrupt, before..*position));
                }
                ErrorCode::OFFSET_OUT_OF_RANGE => out_of_range.push(slot),
                other => error = other,
            }
            is_behind |= *position < fetched.high_watermark || end != i64::MAX;
            if *position > before {
                (self.rotation, self.progressed) = (slot + 1, Instant::now());
            }
        }
        if !out_of_range.is_empty() {
            self.catch_up(&out_of_range, found).await?;
        }
        if error != ErrorCode::NONE {
            self.note_failure(ClientError::refused("serve", topic, error));
            sleep(BACK_OFF).await;
        } else if !is_behind {
            self.progressed = Instant::now();
        }
        Ok(())
    }

    /// Moves positions that have fallen out of the log back into it.
    async fn catch_up(
        &mut self,
        slots: &[usize],
        found: &mut Vec<Found<'_>>,
    ) -> Result<(), ClientError> {
        let topic = &self.common.route.topic;
        let indexes = Vec::from_iter(slots.iter().map(|slot| self.partitions[*slot].index));
        let starts = list_offsets(&mut self.connection, topic, &indexes, EARLIEST).await?;
        let ends = list_offsets(&mut self.connection, topic, &indexes, LATEST).await?;
        for ((&slot, start), end) in slots.iter().zip(starts).zip(ends) {
            let (before, goal) =
                (self.partitions[slot].position, self.end_of(&self.partitions[slot]));
            // Beyond the end, the log has been cut back, and new records will reuse its offsets.
            let after = before.min(end).max(start).min(goal);
            self.partitions[slot].position = after;
            if after > before {
                found.push((slot, Piece::Expired, before..after));
                self.progressed = Instant::now();
            }
        }
        Ok(())
    }

    fn verify(&mut self, found: Vec<Found<'_>>, now_us: u64) {
        let mut meter = self.meter.borrow_mut();
        meter.tick(now_us);
        for (slot, piece, offsets) in found {
            let Partition { index, verifier, .. } = &mut self.partitions[slot];
            let passed = offsets.end.abs_diff(offsets.start);
            self.common.consumed[*index as usize].fetch_add(passed, Ordering::Relaxed);
            match piece {
                Piece::Intact(batch) => {
                    let contents = verifier.batch(batch, offsets, |scheduled_us| {
                        meter.latency(scheduled_us, now_us, 1)
                    });
                    meter.transferred(
                        now_us,
                        contents.records,
                        contents.payload_bytes,
                        batch.bytes().len() as u64,
                    );
                }
                Piece::Corrupt => verifier.corrupt(offsets),
                Piece::Expired => verifier.expired(offsets),
            }
        }
    }
}
