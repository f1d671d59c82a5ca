//! Sends an outbox's batches, one at a time for each partition, so that a retry cannot reorder them.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use linerate_client::{Broker, ClientError, Cluster, Connection, Reply, Route, sleep};
use linerate_wire::messages::{ProducePartition, ProduceRequest, ProduceTopic};
use linerate_wire::{ErrorCode, RecordSet};

use crate::job::Job;
use crate::outbox::{Destination, Outbox, Outgoing};

/// Every in-sync replica must have a batch before its position is saved.
const ACKS_ALL: i16 = -1;
/// What a batch adds to a request at most, with its topic's name.
const FRAMING_BYTES: usize = 300;

pub(crate) enum Outcome {
    Acknowledged(Outgoing),
    /// The origin of a record that the broker will not take.
    TooLarge(String),
}

pub(crate) struct Sender {
    route: Route,
    /// By node id.
    connections: BTreeMap<Option<i32>, Connection>,
    request_bytes_max: usize,
}

impl Sender {
    /// Creates the topics that do not exist.
    pub(crate) async fn connect(job: &Job) -> Result<Self, ClientError> {
        let names = Vec::from_iter(job.categories.iter().map(|category| category.topic.clone()));
        let mut cluster = Cluster::connect_with(&job.brokers, &job.access, job.settings).await?;
        let route = cluster.route_or_create(&names, &job.new_topic, &mut Vec::new()).await?;
        Ok(Self { route, connections: BTreeMap::new(), request_bytes_max: job.request_bytes_max })
    }

    pub(crate) fn partition_of(&self, category: usize, log_id: u64) -> i32 {
        (log_id % self.route.topics[category].places.len() as u64) as i32
    }

    /// Sends one request to each leader that has batches waiting. A failure does not keep the other
    /// leaders from their turn.
    pub(crate) async fn send(
        &mut self,
        outbox: &mut Outbox,
        mut tell: impl FnMut(usize, Outcome),
    ) -> Result<(), ClientError> {
        let (leaders, mut requests) =
            (self.route.leaders(), BTreeMap::<_, (Arc<Broker>, usize, Vec<Destination>)>::new());
        for (to @ (category, partition), batch) in outbox.firsts() {
            let leader = &leaders[self.route.topics[category].places.start + partition as usize];
            let (_, bytes, all) = requests
                .entry(leader.node_id)
                .or_insert_with(|| (Arc::clone(leader), 0, Vec::new()));
            *bytes += batch.bytes.len() + FRAMING_BYTES;
            all.extend((all.is_empty() || *bytes <= self.request_bytes_max).then_some(to));
        }
        let mut failures = Vec::new();
        for (leader, _, destinations) in requests.into_values() {
            let errors =
                self.produce(&leader, outbox, &destinations).await.unwrap_or_else(|failure| {
                    self.connections.remove(&leader.node_id);
                    failures.push(failure);
                    Vec::new()
                });
            for (to, error) in destinations.into_iter().zip(errors) {
                match error {
                    ErrorCode::NONE => outbox
                        .pop(to)
                        .into_iter()
                        .for_each(|batch| tell(to.0, Outcome::Acknowledged(batch))),
                    ErrorCode::MESSAGE_TOO_LARGE | ErrorCode::RECORD_LIST_TOO_LARGE => outbox
                        .split(to)
                        .into_iter()
                        .for_each(|origin| tell(to.0, Outcome::TooLarge(origin))),
                    error => failures.push(ClientError::refused(
                        "write to",
                        &self.route.topics[to.0].name,
                        error,
                    )),
                }
            }
        }
        let Some(failure) = failures.into_iter().min_by_key(ClientError::is_retriable) else {
            return Ok(());
        };
        self.route.refresh().await;
        Err(failure)
    }

    /// Returns each batch's error code.
    async fn produce(
        &mut self,
        leader: &Arc<Broker>,
        outbox: &Outbox,
        destinations: &[Destination],
    ) -> Result<Vec<ErrorCode>, ClientError> {
        let connection = match self.connections.entry(leader.node_id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Connection::open(leader).await?),
        };
        connection.reopen_if_closed().await?;
        let batches = Vec::from_iter(
            outbox.firsts().filter(|(to, _)| destinations.binary_search(to).is_ok()),
        );
        let topics = batches.chunk_by(|a, b| a.0.0 == b.0.0).map(|own| ProduceTopic {
            name: &self.route.topics[own[0].0.0].name,
            partitions: own
                .iter()
                .map(|((_, index), batch)| ProducePartition {
                    index: *index,
                    records: RecordSet::Inline(&batch.bytes),
                })
                .collect(),
        });
        let timeout_ms =
            i32::try_from(self.route.request_timeout().as_millis()).unwrap_or(i32::MAX);
        let (request, mut reply) = (
            ProduceRequest {
                transactional_id: None,
                acks: ACKS_ALL,
                timeout_ms,
                topics: topics.collect(),
            },
            Reply::default(),
        );
        let response = connection.call(&request, &mut reply).await?;
        let error_of = |(category, index): &Destination| {
            let own = response
                .topics
                .iter()
                .filter(|topic| topic.name == self.route.topics[*category].name);
            let answer =
                own.flat_map(|topic| &topic.partitions).find(|partition| partition.index == *index);
            answer.map_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, |partition| partition.error)
        };
        let errors = destinations.iter().map(error_of).collect();
        if response.throttle_time_ms > 0 {
            sleep(
                Duration::from_millis(response.throttle_time_ms as u64)
                    .min(self.route.request_timeout()),
            )
            .await;
        }
        Ok(errors)
    }
}
