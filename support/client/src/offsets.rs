//! Where partitions start and end, and where a time falls in them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use linerate_wire::ErrorCode;
use linerate_wire::messages::{
    EARLIEST, LATEST, ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic,
};
use serde::Serialize;

use crate::connection::{Connection, Reply};
use crate::error::ClientError;
use crate::retry::retry;
use crate::route::Route;
use crate::runtime::Boxed;

/// So that a request and its reply stay within what the decoders accept.
const PARTITIONS_PER_REQUEST: usize = 50_000;

/// Numbered as on the wire.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Isolation {
    /// Skip aborted transactions, and stop before an open one
    #[value(alias = "read_committed")]
    ReadCommitted = 1,
    #[value(alias = "read_uncommitted")]
    ReadUncommitted = 0,
}

#[derive(Debug, Clone, Copy)]
pub struct OffsetQuery {
    /// `EARLIEST`, `LATEST`, or epoch milliseconds. A time after the last record gives -1.
    pub timestamp: i64,
    pub isolation: Isolation,
}

impl Route {
    /// The offsets that each partition holds, by slot, with those of open transactions.
    pub async fn logs(&self) -> Result<Vec<Range<i64>>, ClientError> {
        let offsets = async |timestamp| {
            let query = OffsetQuery { timestamp, isolation: Isolation::ReadUncommitted };
            self.offsets(query, self.retry_timeout()).await
        };
        let bounds = offsets(EARLIEST).await?.into_iter().zip(offsets(LATEST).await?);
        Ok(bounds.map(|(start, end)| start..end).collect())
    }

    /// The offset of each partition, by slot. Retriable errors are retried for `timeout`. A leader
    /// that refuses gets at least the request timeout, since it may only just have been elected.
    pub fn offsets(&self, query: OffsetQuery, timeout: Duration) -> Boxed<'_, Vec<i64>> {
        Box::pin(async move {
            let began = Instant::now();
            let should_retry = |error: &ClientError, _| {
                let is_refusal = matches!(error, ClientError::Refused { .. });
                let timeout =
                    if is_refusal { timeout.max(self.request_timeout()) } else { timeout };
                error.is_retriable() && began.elapsed() < timeout
            };
            let attempt = async |failure: Option<ClientError>| {
                if failure.is_some() {
                    self.refresh().await;
                }
                self.ask_every_leader(query).await
            };
            retry(should_retry, attempt).await
        })
    }

    async fn ask_every_leader(&self, query: OffsetQuery) -> Result<Vec<i64>, ClientError> {
        let mut offsets = vec![0; self.partition_count()];
        for (leader, slots) in self.slots_by_leader() {
            let mut connection = Connection::open(&leader).await?;
            for slots in slots.chunks(PARTITIONS_PER_REQUEST) {
                let listed = self.offsets_at(&mut connection, slots, query).await?;
                slots.iter().zip(listed).for_each(|(slot, offset)| offsets[*slot] = offset);
            }
        }
        Ok(offsets)
    }

    /// Asks one leader, without retries. `slots` must be in ascending order.
    pub async fn offsets_at(
        &self,
        leader: &mut Connection,
        slots: &[usize],
        OffsetQuery { timestamp, isolation }: OffsetQuery,
    ) -> Result<Vec<i64>, ClientError> {
        let entry = |index| ListOffsetsPartition { index, timestamp, ..Default::default() };
        let topics = self.by_topic(slots.iter().map(|slot| (*slot, entry)));
        let request = ListOffsetsRequest {
            isolation_level: isolation as i8,
            topics: topics
                .map(|(name, partitions)| ListOffsetsTopic { name, partitions })
                .collect(),
            ..Default::default()
        };
        let mut reply = Reply::default();
        let response = leader.call(&request, &mut reply).await?;
        let listed = BTreeMap::from_iter(response.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|partition| ((topic.name, partition.index), partition))
        }));
        let offset_of = |slot: &usize| {
            let (topic, index) = self.locate(*slot);
            let name = self.topics[topic].name.as_str();
            let error = match listed.get(&(name, index)) {
                Some(partition) if partition.error == ErrorCode::NONE => {
                    return Ok(partition.offset);
                }
                Some(partition) => partition.error,
                None => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            };
            Err(ClientError::refused("list the offsets of", name, error))
        };
        slots.iter().map(offset_of).collect()
    }
}
