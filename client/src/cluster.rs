//! What a run asks of a cluster before and after its load: topics and their settings.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_lite::StreamExt;
use futures_util::stream::FuturesUnordered;
use linerate_wire::ErrorCode;
use linerate_wire::messages::*;

use crate::back_off::BackOff;
use crate::broker::{Access, Broker, REQUEST_TIMEOUT};
use crate::connection::{Connection, Reply};
use crate::error::ClientError;
use crate::route::Route;
use crate::timers::sleep;

/// How long to wait for the leaders of an existing topic. A new topic is given longer.
const ELECTION_TIMEOUT: Duration = Duration::from_secs(3);
/// These decide what an acknowledgement means and what is kept, so they are reported even when they
/// have their default values.
const ALWAYS_REPORTED_SETTINGS: [&str; 8] = [
    "cleanup.policy",
    "compression.type",
    "flush.messages",
    "max.message.bytes",
    "min.insync.replicas",
    "retention.bytes",
    "retention.ms",
    "unclean.leader.election.enable",
];

/// The settings for a topic that has to be created.
pub struct TopicPlan {
    pub partitions: i32,
    /// `None` uses the cluster's default replication factor.
    pub replicas: Option<i16>,
    pub settings: BTreeMap<String, String>,
}

/// A connection to whichever of the given brokers answers first.
pub struct Cluster {
    connection: Connection,
    reply: Reply,
    bootstrap: String,
    pub id: Option<String>,
    controller: Arc<Broker>,
}

impl Cluster {
    /// `brokers` is `HOST:PORT,...`.
    pub async fn connect(brokers: &str, access: &Arc<Access>) -> Result<Self, ClientError> {
        Self::connect_within(brokers, access, REQUEST_TIMEOUT).await
    }

    /// Like [`Self::connect`], but no wait for a broker is longer than `timeout`. A timeout below
    /// one second is raised to one second.
    pub async fn connect_within(
        brokers: &str,
        access: &Arc<Access>,
        timeout: Duration,
    ) -> Result<Self, ClientError> {
        let attempt = |name| Self::connect_via(Broker::named(name, access, timeout), brokers);
        let mut attempts = FuturesUnordered::from_iter(brokers.split(',').map(attempt));
        let mut errors = Vec::new();
        while let Some(outcome) = attempts.next().await {
            match outcome {
                Ok(cluster) => return Ok(cluster),
                Err(error) => errors.push(error),
            }
        }
        // A refusal from a running broker says more about the cause than a broker that is down.
        let most_useful =
            errors.into_iter().min_by_key(|error| !matches!(error, ClientError::Denied { .. }));
        Err(most_useful.expect("at least one broker is given"))
    }

    pub(crate) async fn connect_via(
        broker: Arc<Broker>,
        bootstrap: &str,
    ) -> Result<Self, ClientError> {
        let mut cluster = Self {
            connection: Connection::open(&broker).await?,
            reply: Reply::default(),
            bootstrap: bootstrap.to_owned(),
            id: None,
            controller: Arc::clone(&broker),
        };
        let metadata = cluster.metadata([]).await.map_err(|error| match error {
            // Kafka closes the connection, with no error, on a client that has not logged in.
            ClientError::Broken { .. } if broker.access.sasl.is_none() => broker.denied(
                "hung up on the first request, as a listener with SASL does; give a --client-config \
                 with security.protocol=SASL_SSL or SASL_PLAINTEXT",
            ),
            ClientError::NoCommonVersion { .. } => broker.not_kafka("it gives no metadata, like a KRaft controller or a broker before 2.1"),
            other => other,
        })?;
        let controller =
            metadata.brokers.iter().find(|broker| broker.node_id == metadata.controller_id);
        let controller = controller
            .or(metadata.brokers.first())
            .ok_or_else(|| broker.not_kafka("it names no brokers"))?;
        (cluster.id, cluster.controller) =
            (metadata.cluster_id.map(str::to_owned), broker.advertised(controller));
        Ok(cluster)
    }

    pub(crate) async fn metadata(
        &mut self,
        topics: impl IntoIterator<Item = &str>,
    ) -> Result<IdentifiedMetadata<'_>, ClientError> {
        self.request_metadata(&metadata_request(topics)).await
    }

    pub(crate) async fn request_metadata(
        &mut self,
        request: &MetadataRequest<'_>,
    ) -> Result<IdentifiedMetadata<'_>, ClientError> {
        self.connection.exchange(request, &mut self.reply).await?;
        self.reply.decode()
    }

    /// The controller gives up a little before this client would, so that its answer is heard.
    fn admin_timeout_ms(&self) -> i32 {
        (self.controller.request_timeout().as_millis() * 5 / 6) as i32
    }

    /// Finds the topics' leaders, and changes nothing.
    pub async fn route(&mut self, topics: &[String]) -> Result<Route, ClientError> {
        match self.missing(topics).await?.first() {
            Some(name) => Err(ClientError::NoSuchTopic((*name).to_owned())),
            None => self.await_route(topics, ELECTION_TIMEOUT).await,
        }
    }

    async fn missing<'t>(&mut self, topics: &'t [String]) -> Result<Vec<&'t str>, ClientError> {
        let names = topics.iter().map(String::as_str);
        let metadata = self.metadata(names.clone()).await?;
        let errors =
            BTreeMap::from_iter(metadata.topics.iter().map(|topic| (topic.name, topic.error)));
        let is_missing = |name: &&str| {
            errors.get(name).is_none_or(|error| *error == ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
        };
        Ok(names.filter(is_missing).collect())
    }

    async fn await_route(
        &mut self,
        topics: &[String],
        timeout: Duration,
    ) -> Result<Route, ClientError> {
        let (began, mut back_off) = (Instant::now(), BackOff::default());
        let (bootstrap, controller) = (self.bootstrap.clone(), Arc::clone(&self.controller));
        let timeout = timeout.min(controller.request_timeout());
        loop {
            let metadata = self.metadata(topics.iter().map(String::as_str)).await?;
            match Route::new(&metadata, topics, &bootstrap, &controller) {
                Err(error) if error.is_retriable() && began.elapsed() < timeout => {
                    sleep(back_off.next_wait()).await
                }
                outcome => return outcome,
            }
        }
    }

    /// Creates the topics that are missing, and uses the others as they are. The names of the new
    /// ones are added to `created` even if this then fails, so that the caller can delete them.
    pub async fn route_or_create(
        &mut self,
        topics: &[String],
        plan: &TopicPlan,
        created: &mut Vec<String>,
    ) -> Result<Route, ClientError> {
        let missing = self.missing(topics).await?;
        if !missing.is_empty() {
            self.create(&missing, plan, created).await?;
        }
        self.await_route(
            topics,
            if missing.is_empty() { ELECTION_TIMEOUT } else { REQUEST_TIMEOUT },
        )
        .await
    }

    async fn create(
        &mut self,
        names: &[&str],
        plan: &TopicPlan,
        created: &mut Vec<String>,
    ) -> Result<(), ClientError> {
        let configs = Vec::from_iter(
            plan.settings.iter().map(|(name, value)| TopicConfig { name, value: Some(value) }),
        );
        let topics = names.iter().map(|name| NewTopic {
            name,
            partitions: plan.partitions,
            replication_factor: plan.replicas.unwrap_or(-1),
            assignments: Vec::new(),
            configs: configs.clone(),
        });
        let request = CreateTopicsRequest {
            topics: topics.collect(),
            timeout_ms: self.admin_timeout_ms(),
            validate_only: false,
        };
        let response =
            Connection::open(&self.controller).await?.call(&request, &mut self.reply).await?;
        let mut outcome = Ok(());
        for CreatedTopic { name, error, error_message } in response.topics {
            match error {
                ErrorCode::NONE | ErrorCode::REQUEST_TIMED_OUT => created.push(name.to_owned()),
                ErrorCode::TOPIC_ALREADY_EXISTS => {}
                _ => {
                    let reason = error_message.map_or_else(|| error.to_string(), str::to_owned);
                    outcome = Err(ClientError::Refused {
                        action: "create",
                        topic: name.to_owned(),
                        error,
                        reason,
                    });
                }
            }
        }
        outcome
    }

    pub async fn delete(&mut self, topics: &[String]) -> Result<(), ClientError> {
        let names = topics.iter().map(String::as_str).collect();
        let request = DeleteTopicsRequest { names, timeout_ms: self.admin_timeout_ms() };
        let response =
            Connection::open(&self.controller).await?.call(&request, &mut self.reply).await?;
        let refused = response.topics.iter().find(|deleted| deleted.error != ErrorCode::NONE);
        refused.map_or(Ok(()), |refused| {
            Err(ClientError::refused("delete", refused.name, refused.error))
        })
    }

    /// Each topic's settings that are not Kafka's defaults, and a few that always matter. `None`
    /// for a topic that the cluster will not describe to this user.
    pub async fn settings(
        &mut self,
        topics: &[String],
    ) -> Result<Vec<Option<BTreeMap<String, String>>>, ClientError> {
        const TOPIC: i8 = 2;
        const DEFAULT_SOURCE: i8 = 5;
        let mut all = Vec::new();
        // Kafka returns dozens of settings for each topic, and the decoder limits a reply's
        // entries.
        for names in topics.chunks(1000) {
            let resources =
                names.iter().map(|name| ConfigResource { kind: TOPIC, name, keys: None });
            let request =
                DescribeConfigsRequest { resources: resources.collect(), ..Default::default() };
            let resources = match self.connection.call(&request, &mut self.reply).await {
                Err(ClientError::NoCommonVersion { .. }) => Vec::new(),
                response => response?.resources,
            };
            let described =
                resources.into_iter().filter(|resource| resource.error == ErrorCode::NONE);
            let mut described =
                BTreeMap::from_iter(described.map(|resource| (resource.name, resource.configs)));
            let setting = |config: DescribedConfig<'_>| {
                let is_reported = config.source != DEFAULT_SOURCE
                    || ALWAYS_REPORTED_SETTINGS.contains(&config.name);
                let value = config.value.filter(|_| is_reported && !config.is_sensitive)?;
                Some((config.name.to_owned(), value.to_owned()))
            };
            all.extend(names.iter().map(|name| {
                Some(described.remove(name.as_str())?.into_iter().filter_map(setting).collect())
            }));
        }
        Ok(all)
    }
}

pub(crate) fn metadata_request<'a>(
    topics: impl IntoIterator<Item = &'a str>,
) -> MetadataRequest<'a> {
    MetadataRequest {
        topics: Some(Vec::from_iter(topics)),
        allow_auto_topic_creation: false,
        ..Default::default()
    }
}
