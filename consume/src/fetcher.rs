//! One consumer's connection to one leader, and the partitions that it reads there. It ends at
//! the first failure, and hands them back.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use linerate_client::{
    Broker, ClientError, Connection, Isolation, OffsetQuery, REQUEST_TIMEOUT, Reply, sleep_until,
    timeout,
};
use linerate_wire::ErrorCode;
use linerate_wire::messages::*;

use crate::consumers::{Common, Desk};
use crate::partition::Partition;
use crate::sink::Passed;
use crate::split::{Piece, split};

/// Also how soon a fetcher notices that it has reached its goal, or is to stop.
const LONG_POLL: Duration = Duration::from_millis(100);
/// For all of a fetch's partitions together, unless one alone may have more.
const RESPONSE_BYTES: i32 = 4 << 20;
const THROTTLES_EXCUSED: u32 = 3;

/// The partition's slot in the fetcher, what was found, and at which offsets.
type Found<'a> = (usize, Piece<'a>, Range<i64>);

pub(crate) enum Setback {
    /// The partitions that it concerns are marked.
    Failed(ClientError),
    /// The leader has more, and has sent none of it for too long.
    Starved(ClientError),
}

pub(crate) struct Fetcher {
    common: Arc<Common>,
    desk: Rc<RefCell<Desk>>,
    subscription: usize,
    pub(crate) leader: Arc<Broker>,
    /// In order of their places.
    pub(crate) partitions: Vec<Partition>,
    /// Set when the consumer wants the partitions back.
    recall: Rc<Cell<bool>>,
    /// Where the next fetch starts. A broker serves from the front, so the front must move.
    rotation: usize,
    progressed: Instant,
    throttled_until_us: u64,
    pub(crate) throttled_us: u64,
    /// Since it last got anything.
    throttles_in_vain: u32,
    setback: Option<Setback>,
}

impl Fetcher {
    pub(crate) fn new(
        common: &Arc<Common>,
        desk: &Rc<RefCell<Desk>>,
        subscription: usize,
        leader: Arc<Broker>,
        partitions: Vec<Partition>,
        recall: &Rc<Cell<bool>>,
    ) -> Self {
        Self {
            common: Arc::clone(common),
            desk: Rc::clone(desk),
            subscription,
            leader,
            partitions,
            recall: Rc::clone(recall),
            rotation: 0,
            progressed: Instant::now(),
            throttled_until_us: 0,
            throttled_us: 0,
            throttles_in_vain: 0,
            setback: None,
        }
    }

    /// Gives the connection back too, if it is fit for use.
    pub(crate) async fn run(
        mut self,
        connection: Option<Connection>,
    ) -> (Self, Option<Connection>, Option<Setback>) {
        for partition in self.partitions.iter_mut().filter(|partition| partition.outage.is_some()) {
            if let Some(offset) = self.common.sink().and_then(|sink| sink.overlap(partition.place))
            {
                partition.go_back_to(offset);
            }
        }
        let kept = self.fetch_to_goal(connection).await.unwrap_or_else(|error| {
            self.partitions.iter_mut().for_each(Partition::fail);
            self.setback = Some(Setback::Failed(error));
            None
        });
        let setback = self.setback.take();
        if setback.is_some() {
            self.desk.borrow_mut().meter.failed(self.common.clock.now_us(), 1);
        }
        (self, kept, setback)
    }

    /// The next fetch leaves before the last one's records are verified, so that the broker and
    /// the consumer work at the same time.
    async fn fetch_to_goal(
        &mut self,
        connection: Option<Connection>,
    ) -> Result<Option<Connection>, ClientError> {
        let mut connection = match connection {
            Some(connection) => connection,
            None => Connection::open(&self.leader).await?,
        };
        let (mut reply, mut is_fetching) = (Reply::default(), false);
        loop {
            if !is_fetching {
                self.sit_out().await;
                if !self.request(&mut connection).await? {
                    return Ok(Some(connection));
                }
            }
            let asked = Instant::now();
            while timeout(Instant::now() + 2 * LONG_POLL, connection.receive(&mut reply))
                .await
                .transpose()?
                .is_none()
            {
                if self.common.is_stopped() {
                    return Ok(None);
                } else if asked.elapsed() > REQUEST_TIMEOUT {
                    return Err(self.leader.silent(REQUEST_TIMEOUT));
                }
            }
            let (now_us, mut found) = (self.common.clock.now_us(), Vec::new());
            // Whatever fails here, the positions have moved past `found`.
            let next = async {
                let out_of_range = self.take_in(&reply.decode()?, now_us, &mut found)?;
                self.move_into_log(&mut connection, &out_of_range, &mut found).await?;
                Ok(self.held_until_us(now_us) <= now_us && self.request(&mut connection).await?)
            };
            let next = next.await;
            self.verify(found, now_us, reply.waited());
            connection.reuse(&mut reply);
            is_fetching = next?;
        }
    }

    fn is_wanted(&self) -> bool {
        self.setback.is_none() && !self.recall.get() && !self.common.is_stopped()
    }

    /// A quota explains a few empty replies, and not any number.
    fn is_excused(&self) -> bool {
        self.throttles_in_vain <= THROTTLES_EXCUSED || self.common.goal.get().is_none()
    }

    /// By a broker's quota, or while a backlog builds.
    fn held_until_us(&self, now_us: u64) -> u64 {
        let pause = self.common.pause_us.get().filter(|pause| pause.contains(&now_us));
        self.throttled_until_us.max(pause.map_or(0, |pause| pause.end))
    }

    async fn sit_out(&mut self) {
        let clock = self.common.clock;
        while self.is_wanted() && clock.now_us() < self.held_until_us(clock.now_us()) {
            sleep_until(
                clock.instant(self.held_until_us(clock.now_us())).min(Instant::now() + LONG_POLL),
            )
            .await;
            if self.is_excused() {
                self.progressed = Instant::now();
            }
        }
    }

    /// Returns whether there was anything to ask for.
    async fn request(&mut self, connection: &mut Connection) -> Result<bool, ClientError> {
        let Common { plan, route, .. } = &*self.common;
        let (back, front) = self.partitions.split_at(self.rotation % self.partitions.len());
        let unfinished =
            front.iter().chain(back).filter(|partition| partition.is_unfinished(&self.common));
        let entries = unfinished.map(|&Partition { place, position, .. }| {
            let max_bytes = plan.fetch_bytes;
            (place, move |index| FetchPartition {
                index,
                fetch_offset: position,
                max_bytes,
                ..Default::default()
            })
        });
        let topics = Vec::from_iter(
            route.by_topic(entries).map(|(name, partitions)| FetchTopic { name, partitions }),
        );
        if topics.is_empty() || !self.is_wanted() {
            return Ok(false);
        }
        connection.send(&FetchRequest {
            max_wait_ms: LONG_POLL.as_millis() as i32,
            min_bytes: 1,
            max_bytes: plan.fetch_bytes.max(RESPONSE_BYTES),
            isolation_level: plan.isolation as i8,
            topics,
            ..Default::default()
        })?;
        connection.flush().await?;
        Ok(true)
    }

    /// Moves each partition's position past what the response holds for it. Returns the slots of
    /// those whose position is outside the log.
    fn take_in<'r>(
        &mut self,
        response: &FetchResponse<'r>,
        now_us: u64,
        found: &mut Vec<Found<'r>>,
    ) -> Result<Vec<usize>, ClientError> {
        let common = Arc::clone(&self.common);
        if response.error != ErrorCode::NONE {
            return Err(ClientError::refused(
                "serve",
                &common.route.topics[0].name,
                response.error,
            ));
        }
        let throttle_us = (1000 * response.throttle_time_ms.max(0) as u64)
            .min(common.plan.patience.as_micros() as u64);
        self.throttles_in_vain += u32::from(throttle_us > 0);
        (self.throttled_until_us, self.throttled_us) =
            (now_us + throttle_us, self.throttled_us + throttle_us);
        let is_empty = response
            .topics
            .iter()
            .flat_map(|topic| &topic.partitions)
            .all(|fetched| fetched.records.bytes().is_empty());
        let is_catching_up = common.goal.get().is_none()
            && common.pause_us.get().is_some_and(|pause| now_us >= pause.end);
        let mut is_full = false;
        let (mut out_of_range, mut is_behind, mut first_unserved) = (Vec::new(), false, None);
        for topic in &response.topics {
            let number = common.topic_numbers.get(topic.name).copied();
            for fetched in &topic.partitions {
                let slot = number.and_then(|number| self.slot_of(number, fetched.index));
                let slot = slot.ok_or_else(|| {
                    self.leader.not_kafka("it sent a partition that was not asked for")
                })?;
                let partition = &mut self.partitions[slot];
                let (before, goal) = (partition.position, partition.end(&common));
                let (end, served_end) =
                    (goal.unwrap_or(i64::MAX), served_end(fetched, common.plan.isolation));
                let mut note = |piece, offsets| found.push((slot, piece, offsets));
                match fetched.error {
                    // Compaction can leave no batch at all behind a position.
                    ErrorCode::NONE
                        if is_empty && throttle_us == 0 && partition.verifier.is_compacted() =>
                    {
                        partition.position = served_end.min(end).max(before);
                        note(Piece::Absent, before..partition.position);
                    }
                    ErrorCode::NONE => {
                        let aborted = fetched.aborted_transactions.as_deref().unwrap_or_default();
                        let walk = split(
                            fetched.records.bytes(),
                            aborted,
                            &mut partition.position,
                            end,
                            note,
                        );
                        walk.map_err(|reason| ClientError::Unreadable {
                            topic: topic.name.to_owned(),
                            reason: reason.to_string(),
                        })?;
                    }
                    // The broker does not say how far the damage reaches.
                    ErrorCode::CORRUPT_MESSAGE => {
                        partition.position += 1;
                        note(Piece::Corrupt, before..partition.position);
                    }
                    ErrorCode::OFFSET_OUT_OF_RANGE => {
                        out_of_range.push(slot);
                        is_behind = true;
                        continue;
                    }
                    error => {
                        partition.fail();
                        self.setback =
                            Some(Setback::Failed(ClientError::refused("serve", topic.name, error)));
                        continue;
                    }
                }
                // Reading an overlap again does not show that the next fetch will work.
                if partition.position > partition.furthest
                    || partition.position >= served_end.min(end)
                    || before >= partition.furthest
                {
                    partition.outage = None;
                }
                is_full |= partition.position < served_end.min(end);
                is_behind |= partition.position < served_end || goal.is_some();
                if is_catching_up && partition.position >= served_end {
                    partition.caught_up_us.get_or_insert(now_us);
                }
                if partition.position > before && fetched.error == ErrorCode::NONE {
                    (self.rotation, self.progressed, self.throttles_in_vain) =
                        (slot + 1, Instant::now(), 0);
                } else if partition.position < served_end.min(end) {
                    first_unserved.get_or_insert(slot);
                }
            }
        }
        self.desk.borrow_mut().meter.requested(now_us, is_full);
        // A batch above the fetch size is served only at the front.
        self.rotation = first_unserved.unwrap_or(self.rotation);
        if !is_behind && (common.goal.get().is_none() || throttle_us > 0) && self.is_excused() {
            self.progressed = Instant::now();
        } else if self.progressed.elapsed() > common.plan.patience {
            self.setback = Some(Setback::Starved(self.leader.silent(common.plan.patience)));
        }
        Ok(out_of_range)
    }

    fn slot_of(&self, topic: usize, index: i32) -> Option<usize> {
        let place = self.common.route.topics[topic].places.clone().nth(index.try_into().ok()?)?;
        self.partitions.binary_search_by_key(&place, |partition| partition.place).ok()
    }

    /// Moves positions that have fallen out of the log back into it.
    async fn move_into_log(
        &mut self,
        connection: &mut Connection,
        slots: &[usize],
        found: &mut Vec<Found<'_>>,
    ) -> Result<(), ClientError> {
        if slots.is_empty() {
            return Ok(());
        }
        let places = Vec::from_iter(slots.iter().map(|slot| self.partitions[*slot].place));
        let query = |timestamp| OffsetQuery { timestamp, isolation: Isolation::ReadUncommitted };
        let starts = self.common.route.offsets_at(connection, &places, query(EARLIEST)).await?;
        let ends = self.common.route.offsets_at(connection, &places, query(LATEST)).await?;
        for ((&slot, start), end) in slots.iter().zip(starts).zip(ends) {
            let partition = &mut self.partitions[slot];
            let before = partition.position;
            // Beyond the end, the log has been cut back, and new records will reuse its offsets.
            partition.position =
                before.min(end).max(start).min(partition.end(&self.common).unwrap_or(i64::MAX));
            if partition.position > before {
                found.push((slot, Piece::Expired, before..partition.position));
                self.progressed = Instant::now();
            }
        }
        Ok(())
    }

    fn verify(&mut self, found: Vec<Found<'_>>, now_us: u64, waited: Option<Duration>) {
        let Desk { meter, parser, parsing } = &mut *self.desk.borrow_mut();
        meter.tick(now_us);
        let consumed = &self.common.consumed[self.subscription * self.common.plan.starts.len()..];
        let mut sink = self.common.sink();
        for (slot, piece, offsets) in found {
            let (Partition { place, verifier, .. }, piece) =
                (&mut self.partitions[slot], piece.checked());
            consumed[*place].fetch_add(offsets.end.abs_diff(offsets.start), Ordering::Relaxed);
            let wire_bytes =
                if let Piece::Intact(batch) = piece { batch.bytes().len() as u64 } else { 0 };
            // Records of one time are counted together, which at `--rate max` is a whole batch.
            let (mut time_us, mut records) = (0, 0);
            let mut time = |scheduled_us: Option<u64>| {
                let Some(scheduled_us) = scheduled_us else { return };
                if scheduled_us != time_us && records > 0 {
                    meter.latency(time_us, now_us, std::mem::take(&mut records));
                }
                (time_us, records) = (scheduled_us, records + 1);
            };
            let contents = match (parser.as_mut(), sink.as_mut()) {
                // A loop of its own, with nothing to decide for each record.
                (None, None) => {
                    verifier.take(piece, offsets.clone(), |_, scheduled_us| time(scheduled_us))
                }
                (mut parser, mut sink) => verifier.take_by_offset(
                    piece,
                    offsets.clone(),
                    |offset, payload, scheduled_us| {
                        if let Some(parser) = &mut parser {
                            parsing.time(payload.len(), || parser.take(payload));
                        }
                        match &mut sink {
                            Some(sink) => sink.record(*place, offset, payload, scheduled_us),
                            None => time(scheduled_us),
                        }
                    },
                ),
            };
            if records > 0 {
                meter.latency(time_us, now_us, records);
                waited.inspect(|wait| meter.waited(time_us, *wait, contents.records));
            }
            if wire_bytes > 0 {
                meter.transferred(now_us, contents.records, contents.payload_bytes, wire_bytes);
            }
            if let Some(sink) = &mut sink {
                let what = match piece {
                    Piece::Expired => Passed::Expired,
                    Piece::Corrupt => Passed::Corrupt,
                    _ if contents.is_malformed => Passed::Corrupt,
                    _ => Passed::Nothing,
                };
                sink.passed(*place, offsets.end, what);
            }
        }
        drop(sink);
        self.common.attend_sink(meter, false);
    }
}

/// Up to where the broker serves a partition at this isolation.
fn served_end(fetched: &FetchedPartition<'_>, isolation: Isolation) -> i64 {
    match (isolation, fetched.last_stable_offset) {
        (Isolation::ReadCommitted, stable @ 0..) => stable,
        _ => fetched.high_watermark,
    }
}
