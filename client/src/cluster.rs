//! What a run asks of a cluster before and after its load: topics, leaders and offsets.

use std::collections::BTreeMap;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use linerate_wire::ErrorCode;
use linerate_wire::messages::*;

use crate::connection::{Connection, REQUEST_TIMEOUT, Reply};
use crate::error::ClientError;
use crate::timers::sleep;

const RETRY_AFTER: Duration = Duration::from_millis(100);
const ADMIN_TIMEOUT_MS: i32 = 25_000;

#[derive(Debug)]
pub struct Broker {
    pub(crate) name: String,
    pub(crate) addresses: Vec<SocketAddr>,
}

impl Broker {
    fn resolve(name: String, address: impl ToSocketAddrs) -> Result<Arc<Self>, ClientError> {
        match address.to_socket_addrs() {
            Ok(addresses) => Ok(Arc::new(Self { name, addresses: addresses.collect() })),
            Err(cause) => Err(ClientError::Resolve { broker: name, cause }),
        }
    }

    fn advertised(broker: &BrokerMetadata<'_>) -> Result<Arc<Self>, ClientError> {
        Self::resolve(format!("{}:{}", broker.host, broker.port), (broker.host, broker.port as u16))
    }

    pub(crate) fn broken(&self, cause: io::Error) -> ClientError {
        ClientError::Broken { broker: self.name.clone(), cause }
    }

    pub fn silent(&self, patience: Duration) -> ClientError {
        ClientError::Silent { broker: self.name.clone(), seconds: patience.as_secs() }
    }

    pub fn not_kafka(&self, reason: impl ToString) -> ClientError {
        ClientError::NotKafka { broker: self.name.clone(), reason: reason.to_string() }
    }
}

/// A topic, and the leader of each of its partitions.
#[derive(Debug)]
pub struct Route {
    pub topic: String,
    pub leaders: Vec<Arc<Broker>>,
    pub cluster_id: Option<String>,
    pub broker_count: usize,
    /// Of the partition that has the fewest.
    pub replicas: usize,
}

impl Route {
    pub fn group_by_leader(
        &self,
        partitions: impl Iterator<Item = usize>,
    ) -> Vec<(&Arc<Broker>, Vec<i32>)> {
        let mut groups = BTreeMap::new();
        for index in partitions {
            let leader = &self.leaders[index];
            groups.entry(&leader.name).or_insert((leader, Vec::new())).1.push(index as i32);
        }
        groups.into_values().collect()
    }

    /// Each partition's [`EARLIEST`] or [`LATEST`] offset.
    pub async fn offsets(&self, which: i64) -> Result<Vec<i64>, ClientError> {
        let mut offsets = vec![0; self.leaders.len()];
        for (leader, partitions) in self.group_by_leader(0..self.leaders.len()) {
            let listed =
                list_offsets(&mut Connection::open(leader).await?, &self.topic, &partitions, which)
                    .await?;
            partitions
                .iter()
                .zip(listed)
                .for_each(|(index, offset)| offsets[*index as usize] = offset);
        }
        Ok(offsets)
    }
}

/// Asks the partitions' leader, which may need a moment to take up a new topic.
pub async fn list_offsets(
    leader: &mut Connection,
    topic: &str,
    partitions: &[i32],
    which: i64,
) -> Result<Vec<i64>, ClientError> {
    let asked = partitions.iter().map(|&index| ListOffsetsPartition {
        index,
        timestamp: which,
        ..Default::default()
    });
    let request = ListOffsetsRequest {
        topics: vec![ListOffsetsTopic { name: topic, partitions: asked.collect() }],
        ..Default::default()
    };
    let (deadline, mut reply) = (Instant::now() + REQUEST_TIMEOUT, Reply::default());
    loop {
        let response = leader.call(&request, &mut reply).await?;
        let listed = response.topics.iter().flat_map(|topic| &topic.partitions);
        let listed: BTreeMap<_, _> = listed.map(|partition| (partition.index, partition)).collect();
        let offset_of = |index| match listed.get(index) {
            Some(partition) if partition.error == ErrorCode::NONE => Ok(partition.offset),
            Some(partition) => Err(partition.error),
            None => Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        };
        match partitions.iter().map(offset_of).collect() {
            Ok(offsets) => return Ok(offsets),
            Err(error) if is_passing(error) && Instant::now() < deadline => {
                sleep(RETRY_AFTER).await
            }
            Err(error) => return Err(ClientError::refused("list the offsets of", topic, error)),
        }
    }
}

/// What a topic answers while it is being set up.
fn is_passing(error: ErrorCode) -> bool {
    [
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        ErrorCode::LEADER_NOT_AVAILABLE,
        ErrorCode::NOT_LEADER_OR_FOLLOWER,
    ]
    .contains(&error)
}

/// A connection to the first of the given brokers that answers.
pub struct Cluster {
    connection: Connection,
    reply: Reply,
}

impl Cluster {
    /// `brokers` is `HOST:PORT,...`.
    pub async fn connect(brokers: &str) -> Result<Self, ClientError> {
        let mut first_error = None;
        for name in brokers.split(',') {
            let open = async { Connection::open(&Broker::resolve(name.to_owned(), name)?).await };
            match open.await {
                Ok(connection) => return Ok(Self { connection, reply: Reply::default() }),
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        Err(first_error.expect("at least one broker is given"))
    }

    async fn metadata(&mut self, topics: Vec<&str>) -> Result<MetadataResponse<'_>, ClientError> {
        let request = MetadataRequest {
            topics: Some(topics),
            allow_auto_topic_creation: false,
            ..Default::default()
        };
        self.connection.call(&request, &mut self.reply).await
    }

    /// Finds a topic's leaders, and changes nothing.
    pub async fn route(&mut self, topic: &str) -> Result<Route, ClientError> {
        self.await_route(topic, false).await
    }

    async fn await_route(&mut self, topic: &str, is_new: bool) -> Result<Route, ClientError> {
        let deadline = Instant::now() + REQUEST_TIMEOUT;
        loop {
            match route_in(&self.metadata(vec![topic]).await?, topic)? {
                Ok(route) => return Ok(route),
                Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) if !is_new => {
                    return Err(ClientError::NoSuchTopic(topic.to_owned()));
                }
                Err(error) if is_passing(error) && Instant::now() < deadline => {
                    sleep(RETRY_AFTER).await
                }
                Err(error) => return Err(ClientError::refused("describe", topic, error)),
            }
        }
    }

    /// A topic that exists is used as it is. Without `replicas`, the cluster chooses.
    pub async fn route_or_create(
        &mut self,
        topic: &str,
        partitions: i32,
        replicas: Option<i16>,
    ) -> Result<Route, ClientError> {
        match self.route(topic).await {
            Err(ClientError::NoSuchTopic(_)) => {}
            found => return found,
        }
        let topics = vec![NewTopic {
            name: topic,
            partitions,
            replication_factor: replicas.unwrap_or(-1),
            ..Default::default()
        }];
        let request =
            CreateTopicsRequest { topics, timeout_ms: ADMIN_TIMEOUT_MS, validate_only: false };
        let response = self.controller().await?.call(&request, &mut self.reply).await?;
        let is_refused = |created: &&CreatedTopic<'_>| {
            ![ErrorCode::NONE, ErrorCode::TOPIC_ALREADY_EXISTS].contains(&created.error)
        };
        if let Some(refused) = response.topics.iter().find(is_refused) {
            let reason =
                refused.error_message.map_or_else(|| refused.error.to_string(), str::to_owned);
            return Err(ClientError::Refused { action: "create", topic: topic.to_owned(), reason });
        }
        self.await_route(topic, true).await
    }

    pub async fn delete(&mut self, topic: &str) -> Result<(), ClientError> {
        let request = DeleteTopicsRequest { names: vec![topic], timeout_ms: ADMIN_TIMEOUT_MS };
        let response = self.controller().await?.call(&request, &mut self.reply).await?;
        let refused = response.topics.iter().find(|deleted| deleted.error != ErrorCode::NONE);
        refused.map_or(Ok(()), |refused| Err(ClientError::refused("delete", topic, refused.error)))
    }

    async fn controller(&mut self) -> Result<Connection, ClientError> {
        let metadata = self.metadata(Vec::new()).await?;
        let controller =
            metadata.brokers.iter().find(|broker| broker.node_id == metadata.controller_id);
        match controller.or(metadata.brokers.first()).map(Broker::advertised) {
            Some(broker) => Connection::open(&broker?).await,
            None => Err(self.connection.broker().not_kafka("it names no brokers")),
        }
    }
}

/// The inner error is the cluster's own.
fn route_in(
    metadata: &MetadataResponse<'_>,
    name: &str,
) -> Result<Result<Route, ErrorCode>, ClientError> {
    let Some(topic) = metadata.topics.iter().find(|topic| topic.name == name) else {
        return Ok(Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION));
    };
    if topic.error != ErrorCode::NONE {
        return Ok(Err(topic.error));
    }
    let brokers =
        metadata.brokers.iter().map(|broker| Ok((broker.node_id, Broker::advertised(broker)?)));
    let brokers: BTreeMap<_, _> = brokers.collect::<Result<_, ClientError>>()?;
    let leader_ids: BTreeMap<_, _> =
        topic.partitions.iter().map(|partition| (partition.index, partition.leader_id)).collect();
    let leaders = (0..topic.partitions.len().max(1) as i32)
        .map(|index| brokers.get(leader_ids.get(&index)?).cloned());
    let route = leaders.collect::<Option<_>>().map(|leaders| Route {
        topic: name.to_owned(),
        leaders,
        cluster_id: metadata.cluster_id.map(str::to_owned),
        broker_count: brokers.len(),
        replicas: topic
            .partitions
            .iter()
            .map(|partition| partition.replicas.len())
            .min()
            .unwrap_or(0),
    });
    Ok(route.ok_or(ErrorCode::LEADER_NOT_AVAILABLE))
}
