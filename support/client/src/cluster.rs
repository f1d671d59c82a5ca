//! A connection to a cluster, and the leaders of its topics.

use std::sync::Arc;
use std::time::{Duration, Instant};

use linerate_wire::ErrorCode;
use linerate_wire::messages::{IdentifiedMetadata, MetadataRequest};

use crate::broker::Broker;
use crate::connection::{Connection, Reply};
use crate::description::{Description, metadata_request};
use crate::error::ClientError;
use crate::retry::{for_up_to, retry};
use crate::route::Route;
use crate::runtime::Boxed;

/// How long to wait for the leaders of an existing topic. A new topic is given longer.
pub(crate) const ELECTION_TIMEOUT: Duration = Duration::from_secs(3);
/// About how many partitions one Metadata reply describes, so that the decoder accepts it.
const PARTITIONS_PER_REPLY: usize = 20_000;
/// The topics in the first request, before their sizes are known.
const FIRST_TOPICS: usize = 16;
/// So that a request with the longest names stays within 1 MiB.
const TOPICS_PER_REQUEST_MAX: usize = 4000;

/// A connection to whichever of the given brokers answers first.
pub struct Cluster {
    pub(crate) connection: Connection,
    pub(crate) reply: Reply,
    bootstrap: String,
    pub id: Option<String>,
    pub(crate) controller: Arc<Broker>,
}

impl Cluster {
    pub(crate) async fn over(connection: Connection, bootstrap: &str) -> Result<Self, ClientError> {
        let controller = connection.shared_broker();
        let bootstrap = bootstrap.to_owned();
        let mut cluster =
            Self { connection, reply: Reply::default(), bootstrap, id: None, controller };
        cluster.find_controller().await?;
        Ok(cluster)
    }

    pub(crate) async fn find_controller(&mut self) -> Result<(), ClientError> {
        let broker = self.connection.shared_broker();
        let description = self.describe(&[]).await.map_err(|error| match error {
            ClientError::NoCommonVersion { .. } => broker
                .not_kafka("it gives no metadata, like a KRaft controller or a broker before 2.1"),
            other => other,
        })?;
        let Description { brokers, controller_id, cluster_id, .. } = description;
        let controller = brokers.get(&controller_id).or(brokers.values().next());
        self.controller =
            Arc::clone(controller.ok_or_else(|| broker.not_kafka("it names no brokers"))?);
        self.id = cluster_id;
        Ok(())
    }

    pub(crate) fn describe<'a>(&'a mut self, mut names: &'a [&'a str]) -> Boxed<'a, Description> {
        Box::pin(async move {
            let mut description = Description::default();
            let mut count = FIRST_TOPICS;
            loop {
                let asked = names.split_off(..count.min(names.len())).unwrap_or_default();
                self.connection
                    .exchange(&metadata_request(asked.iter().copied()), &mut self.reply)
                    .await?;
                let widest =
                    description.add(&self.reply.decode()?, asked, self.connection.broker());
                if names.is_empty() {
                    return Ok(description);
                }
                // Missing topics say nothing of the size of those that exist, so it grows by steps.
                count = (PARTITIONS_PER_REPLY / widest.max(1))
                    .clamp(1, TOPICS_PER_REQUEST_MAX.min(4 * count));
            }
        })
    }

    /// As [`Self::describe`], on a new connection if this one fails.
    async fn describe_with_retries(
        &mut self,
        topics: &[String],
    ) -> Result<Description, ClientError> {
        let began = Instant::now();
        let broker = self.connection.shared_broker();
        let names = Vec::from_iter(topics.iter().map(String::as_str));
        self.connection.reopen_if_closed().await?;
        let should_retry = |error: &ClientError, _| {
            error.is_about_connecting() && began.elapsed() < broker.settings.retry_timeout
        };
        let attempt = async |failure: Option<ClientError>| {
            if failure.is_some() {
                self.connection = Connection::open_with_retries(&broker).await?;
            }
            self.describe(&names).await
        };
        retry(should_retry, attempt).await
    }

    /// All that this user may see, without Kafka's own, in order.
    pub async fn topic_names(&mut self) -> Result<Vec<String>, ClientError> {
        let request = MetadataRequest { topics: None, ..metadata_request([]) };
        self.connection.reopen_if_closed().await?;
        self.connection.exchange(&request, &mut self.reply).await?;
        let metadata: IdentifiedMetadata<'_> = self.reply.decode()?;
        let mut names = Vec::from_iter(
            metadata
                .topics
                .iter()
                .filter(|topic| !topic.is_internal)
                .map(|topic| topic.name.to_owned()),
        );
        names.sort_unstable();
        Ok(names)
    }

    /// Finds the topics' leaders, and changes nothing.
    pub async fn route(&mut self, topics: &[String]) -> Result<Route, ClientError> {
        match self.missing(topics).await?.first() {
            Some(name) => Err(ClientError::NoSuchTopic((*name).to_owned())),
            None => self.await_route(topics, ELECTION_TIMEOUT).await,
        }
    }

    /// Those of `topics` that do not exist.
    pub async fn missing<'t>(&mut self, topics: &'t [String]) -> Result<Vec<&'t str>, ClientError> {
        let described = topics.iter().zip(self.describe_with_retries(topics).await?.topics);
        let missing = described
            .filter(|(_, topic)| matches!(topic, Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)));
        Ok(missing.map(|(name, _)| name.as_str()).collect())
    }

    pub(crate) fn await_route<'a>(
        &'a mut self,
        topics: &'a [String],
        timeout: Duration,
    ) -> Boxed<'a, Route> {
        Box::pin(async move {
            let timeout = timeout
                .min(self.controller.settings.retry_timeout.max(self.controller.request_timeout()));
            let attempt = async |_| {
                let description = self.describe_with_retries(topics).await?;
                Route::new(description, topics, &self.bootstrap, &self.controller)
            };
            retry(for_up_to(timeout), attempt).await
        })
    }
}
