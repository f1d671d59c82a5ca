//! Creates and deletes topics, in requests that a controller accepts and at the pace of its quota.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::slice::Chunks;
use std::time::{Duration, Instant};

use linerate_wire::ErrorCode;
use linerate_wire::messages::*;

use crate::cluster::{Cluster, ELECTION_TIMEOUT};
use crate::connection::{Connection, Reply};
use crate::error::ClientError;
use crate::retry::retry;
use crate::route::Route;
use crate::runtime::Boxed;
use crate::timers::sleep_until;

/// A KRaft controller writes a record for each new topic, partition and setting, and refuses a
/// request that needs more than 10,000.
const RECORDS_PER_REQUEST: usize = 5000;
const DELETIONS_PER_REQUEST: usize = 1000;
/// Bounds the wait after one reply, whatever a broker asks for.
const THROTTLE_MAX: Duration = Duration::from_secs(3600);

/// The settings for a topic that has to be created.
#[derive(Clone)]
pub struct TopicPlan {
    pub partitions: i32,
    /// `None` uses the cluster's default replication factor.
    pub replicas: Option<i16>,
    pub settings: BTreeMap<String, String>,
}

/// A controller's answer: how long it will read no more, and how each topic fared.
struct Answer {
    throttle_time_ms: i32,
    topics: BTreeMap<String, (ErrorCode, Option<String>)>,
}

impl Cluster {
    /// Creates the topics that are missing, and uses the others as they are. The names of the new
    /// ones are added to `created` even if this then fails, so that the caller can delete them.
    pub async fn route_or_create(
        &mut self,
        topics: &[String],
        plan: &TopicPlan,
        created: &mut Vec<String>,
    ) -> Result<Route, ClientError> {
        let records_each = 1 + plan.partitions.max(1) as usize + plan.settings.len();
        self.route_or_create_in_chunks(topics, plan, RECORDS_PER_REQUEST / records_each, created)
            .await
    }

    /// The same with `chunk_topics` in each request, for a cluster that is known to take so many.
    pub fn route_or_create_in_chunks<'a>(
        &'a mut self,
        topics: &'a [String],
        plan: &'a TopicPlan,
        chunk_topics: usize,
        created: &'a mut Vec<String>,
    ) -> Boxed<'a, Route> {
        Box::pin(async move {
            let missing = self.missing(topics).await?;
            let timeout_ms = self.admin_timeout_ms();
            // A request whose reply is lost may have made its topics all the same.
            let has_lost_a_reply = Cell::new(false);
            let ask = async |controller: &mut Connection, names: &[&str]| {
                create(controller, names, plan, timeout_ms)
                    .await
                    .inspect_err(|_| has_lost_a_reply.set(true))
            };
            let is_done = |name: &str, error| {
                let is_ours = matches!(error, ErrorCode::NONE | ErrorCode::REQUEST_TIMED_OUT)
                    || (error == ErrorCode::TOPIC_ALREADY_EXISTS && has_lost_a_reply.get());
                created.extend(is_ours.then(|| name.to_owned()));
                is_ours || error == ErrorCode::TOPIC_ALREADY_EXISTS
            };
            self.change("create", missing.chunks(chunk_topics.max(1)), ask, is_done).await?;
            self.await_route(
                topics,
                if missing.is_empty() { ELECTION_TIMEOUT } else { Duration::MAX },
            )
            .await
        })
    }

    pub async fn delete(&mut self, topics: &[String]) -> Result<(), ClientError> {
        self.delete_in_chunks(topics, DELETIONS_PER_REQUEST).await
    }

    /// See [`Self::route_or_create_in_chunks`].
    pub async fn delete_in_chunks(
        &mut self,
        topics: &[String],
        chunk_topics: usize,
    ) -> Result<(), ClientError> {
        let names = Vec::from_iter(topics.iter().map(String::as_str));
        let timeout_ms = self.admin_timeout_ms();
        let ask = async |controller: &mut Connection, names: &[&str]| {
            delete(controller, names, timeout_ms).await
        };
        let is_done = |_: &str, error| {
            matches!(error, ErrorCode::NONE | ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
        };
        self.change("delete", names.chunks(chunk_topics.max(1)), ask, is_done).await
    }

    /// The controller gives up a little before this client would, so that its answer is heard.
    fn admin_timeout_ms(&self) -> i32 {
        i32::try_from(self.controller.request_timeout().as_millis() * 5 / 6).unwrap_or(i32::MAX)
    }

    /// Asks about each chunk until all its topics are done. It gives up after the retry timeout
    /// without progress. A quota's wait after a request that succeeded does not count.
    async fn change(
        &mut self,
        action: &'static str,
        chunks: Chunks<'_, &str>,
        ask: impl AsyncFn(&mut Connection, &[&str]) -> Result<Answer, ClientError>,
        mut is_done: impl FnMut(&str, ErrorCode) -> bool,
    ) -> Result<(), ClientError> {
        let mut kept = None::<Connection>;
        let mut throttled_until = Instant::now();
        let timeout = self.controller.settings.retry_timeout;
        for chunk in chunks {
            let mut pending = chunk.to_vec();
            let failing_since = Cell::new(None);
            let should_retry = |error: &ClientError, _| {
                let since = failing_since.get().unwrap_or_else(Instant::now);
                failing_since.set(Some(since));
                error.is_retriable() && since.elapsed() < timeout
            };
            let attempt = async |failure: Option<ClientError>| {
                let may_have_moved = failure.is_some_and(|error| !is_throttled(&error));
                sleep_until(throttled_until).await;
                let mut controller = match self.reach_controller(kept.take(), may_have_moved).await
                {
                    Ok(controller) => controller,
                    // That has had all its time, so it is not tried again.
                    Err(error) => return Ok(Err(error)),
                };
                let answer = ask(&mut controller, &pending).await?;
                kept = Some(controller);
                let throttle = Duration::from_millis(answer.throttle_time_ms.max(0) as u64);
                throttled_until = Instant::now() + throttle.min(THROTTLE_MAX);
                let before = pending.len();
                let worst = answer.settle(action, &mut pending, &mut is_done);
                if pending.len() < before {
                    failing_since.set(None);
                }
                worst.map_or(Ok(Ok(())), Err)
            };
            retry(should_retry, attempt).await??;
        }
        Ok(())
    }

    async fn reach_controller(
        &mut self,
        kept: Option<Connection>,
        may_have_moved: bool,
    ) -> Result<Connection, ClientError> {
        if may_have_moved {
            self.connection.reopen_if_closed().await?;
            self.find_controller().await?;
        } else if let Some(mut controller) = kept {
            controller.reopen_if_closed().await?;
            return Ok(controller);
        }
        Connection::open_with_retries(&self.controller).await
    }
}

impl Answer {
    /// Takes the topics that are done out of `pending`. Returns the worst error of the others.
    fn settle(
        mut self,
        action: &'static str,
        pending: &mut Vec<&str>,
        mut is_done: impl FnMut(&str, ErrorCode) -> bool,
    ) -> Option<ClientError> {
        let mut worst = None::<ClientError>;
        pending.retain(|name| {
            let (error, message) =
                self.topics.remove(*name).unwrap_or((ErrorCode::UNKNOWN_SERVER_ERROR, None));
            let is_pending = !is_done(name, error);
            if is_pending && worst.as_ref().is_none_or(|worst| worst.is_retriable()) {
                let reason = message.unwrap_or_else(|| error.to_string());
                worst =
                    Some(ClientError::Refused { action, topic: (*name).to_owned(), error, reason });
            }
            is_pending
        });
        worst
    }
}

fn is_throttled(error: &ClientError) -> bool {
    matches!(error, ClientError::Refused { error: ErrorCode::THROTTLING_QUOTA_EXCEEDED, .. })
}

async fn create(
    controller: &mut Connection,
    names: &[&str],
    plan: &TopicPlan,
    timeout_ms: i32,
) -> Result<Answer, ClientError> {
    let configs =
        plan.settings.iter().map(|(name, value)| TopicConfig { name, value: Some(value) });
    let topics = names.iter().map(|name| NewTopic {
        name,
        partitions: plan.partitions,
        replication_factor: plan.replicas.unwrap_or(-1),
        assignments: Vec::new(),
        configs: configs.clone().collect(),
    });
    let request =
        CreateTopicsRequest { topics: topics.collect(), timeout_ms, validate_only: false };
    let mut reply = Reply::default();
    let CreateTopicsResponse { throttle_time_ms, topics } =
        controller.call(&request, &mut reply).await?;
    let outcome = |topic: CreatedTopic<'_>| {
        (topic.name.to_owned(), (topic.error, topic.error_message.map(str::to_owned)))
    };
    Ok(Answer { throttle_time_ms, topics: topics.into_iter().map(outcome).collect() })
}

async fn delete(
    controller: &mut Connection,
    names: &[&str],
    timeout_ms: i32,
) -> Result<Answer, ClientError> {
    let request = DeleteTopicsRequest { names: names.to_vec(), timeout_ms };
    let mut reply = Reply::default();
    let DeleteTopicsResponse { throttle_time_ms, topics } =
        controller.call(&request, &mut reply).await?;
    let outcome = |topic: DeletedTopic<'_>| (topic.name.to_owned(), (topic.error, None));
    Ok(Answer { throttle_time_ms, topics: topics.into_iter().map(outcome).collect() })
}
