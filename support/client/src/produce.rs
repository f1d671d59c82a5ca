//! The Produce request and its reply, in terms of a route's slots.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_lock::Mutex;
use futures_util::future::join_all;
use linerate_wire::messages::{ProducePartition, ProduceRequest, ProduceResponse, ProduceTopic};
use linerate_wire::{ErrorCode, RecordSet};

use crate::broker::Broker;
use crate::connection::{Connection, Reply};
use crate::error::ClientError;
use crate::route::Route;
use crate::timers::{sleep, timeout};

const ACKS_ALL: i16 = -1;
/// What a batch adds to a request at most, with its topic's name.
const FRAMING_BYTES: usize = 300;
/// A request that has waited so long behind another gets a connection of its own, since a broker
/// may hold that one back for a reason that concerns only its topic.
const TURN_WAIT: Duration = Duration::from_secs(1);

/// A broker's reply to a Produce request.
pub struct Produced<'a> {
    response: ProduceResponse<'a>,
    route: &'a Route,
}

/// What a broker says of one batch.
pub struct BatchAnswer<'a> {
    /// `None` for a partition that the route does not have.
    pub slot: Option<usize>,
    pub topic: &'a str,
    pub error: ErrorCode,
    pub base_offset: i64,
}

impl Route {
    /// The request for these slots' batches, which must have one leader.
    #[inline]
    pub fn produce_request<'a>(
        &'a self,
        acks: i16,
        transactional_id: Option<&'a str>,
        batches: impl Iterator<Item = (usize, RecordSet<'a>)>,
    ) -> ProduceRequest<'a> {
        let partitions =
            batches.map(|(slot, records)| (slot, move |index| ProducePartition { index, records }));
        let topics = self.by_topic(partitions);
        ProduceRequest {
            transactional_id,
            acks,
            timeout_ms: i32::try_from(self.request_timeout().as_millis()).unwrap_or(i32::MAX),
            topics: topics.map(|(name, partitions)| ProduceTopic { name, partitions }).collect(),
        }
    }
}

impl<'a> Produced<'a> {
    #[inline]
    pub fn decode(reply: &'a Reply, route: &'a Route) -> Result<Self, ClientError> {
        Ok(Self { response: reply.decode()?, route })
    }

    #[inline]
    pub fn answers(&self) -> impl Iterator<Item = BatchAnswer<'a>> {
        self.response.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|partition| BatchAnswer {
                slot: self.route.slot_of(topic.name, partition.index),
                topic: topic.name,
                error: partition.error,
                base_offset: partition.base_offset,
            })
        })
    }

    /// For how long the broker reads nothing more from the connection, because of a quota.
    #[inline]
    pub fn throttle(&self) -> Duration {
        Duration::from_millis(self.response.throttle_time_ms.max(0) as u64)
    }
}

/// One connection to each broker, which the writers on a thread take turns with.
#[derive(Default)]
pub struct LeaderLinks {
    by_node: RefCell<BTreeMap<Option<i32>, Rc<Link>>>,
}

type Link = Mutex<Option<Connection>>;

/// One leader's share of the batches.
struct Share<'a> {
    leader: Arc<Broker>,
    bytes: usize,
    batches: Vec<(usize, &'a [u8])>,
}

/// What came of one request to each leader.
#[derive(Default)]
pub struct Sent {
    /// Each answered batch's slot and error code.
    pub answers: Vec<(usize, ErrorCode)>,
    /// Of the requests that got no answer.
    pub failures: Vec<ClientError>,
}

impl LeaderLinks {
    /// Sends one request to each leader, all at once and with `acks=all`. `batches` has one for each
    /// slot at most. Those that do not fit into their request are left for the next call.
    pub async fn send<'a>(
        &self,
        route: &Route,
        batches: impl Iterator<Item = (usize, &'a [u8])>,
        request_bytes_max: usize,
    ) -> Sent {
        let leaders = route.leaders();
        let mut shares = BTreeMap::new();
        for (slot, batch) in batches {
            let leader = Arc::clone(&leaders[slot]);
            let share = shares.entry(leader.node_id);
            let share = share.or_insert(Share { leader, bytes: 0, batches: Vec::new() });
            share.bytes += batch.len() + FRAMING_BYTES;
            if share.batches.is_empty() || share.bytes <= request_bytes_max {
                share.batches.push((slot, batch));
            }
        }
        let mut sent = Sent::default();
        for outcome in join_all(shares.values().map(|share| self.exchange(route, share))).await {
            match outcome {
                Ok(answers) => sent.answers.extend(answers),
                Err(failure) => sent.failures.push(failure),
            }
        }
        sent
    }

    async fn exchange(
        &self,
        route: &Route,
        Share { leader, batches, .. }: &Share<'_>,
    ) -> Result<Vec<(usize, ErrorCode)>, ClientError> {
        let link = Rc::clone(self.by_node.borrow_mut().entry(leader.node_id).or_default());
        let mut turn = timeout(Instant::now() + TURN_WAIT, link.lock()).await;
        // It is put back only after a whole exchange, so that no later one meets this one's reply.
        let mut kept = turn.as_mut().and_then(|kept| kept.take());
        let mut connection = match kept.take_if(|connection| !connection.is_closed()) {
            Some(connection) => connection,
            None => Connection::open(leader).await?,
        };
        let records = batches.iter().map(|(slot, batch)| (*slot, RecordSet::Inline(batch)));
        let mut reply = Reply::default();
        connection.exchange(&route.produce_request(ACKS_ALL, None, records), &mut reply).await?;
        let produced = Produced::decode(&reply, route)?;
        let answer_for = |(slot, _): &(usize, &[u8])| {
            let answer = produced.answers().find(|answer| answer.slot == Some(*slot));
            let answer = answer.ok_or_else(|| leader.not_kafka("a reply lacks a partition"))?;
            Ok((*slot, answer.error))
        };
        let answers = batches.iter().map(answer_for).collect::<Result<_, ClientError>>()?;
        sleep(produced.throttle().min(route.request_timeout())).await;
        if let Some(kept) = &mut turn {
            **kept = Some(connection);
        }
        Ok(answers)
    }
}
