//! Where partitions start and end, and where a time falls in them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use linerate_wire::ErrorCode;
use linerate_wire::messages::{ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic};

use crate::back_off::BackOff;
use crate::connection::{Connection, Reply};
use crate::error::ClientError;
use crate::route::Route;
use crate::timers::sleep;

/// Numbered as on the wire.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Isolation {
    ReadUncommitted,
    ReadCommitted,
}

#[derive(Debug, Clone, Copy)]
pub struct OffsetQuery {
    /// `EARLIEST`, `LATEST`, or epoch milliseconds. A time after the last record gives -1.
    pub timestamp: i64,
    pub isolation: Isolation,
}

impl Route {
    /// By place. A leader may need a moment to take up its partition, and is given it. One that
    /// cannot be reached is given `patience`.
    pub async fn offsets(
        &self,
        query: OffsetQuery,
        patience: Duration,
    ) -> Result<Vec<i64>, ClientError> {
        let (began, mut back_off) = (Instant::now(), BackOff::default());
        loop {
            let error = match self.ask_every_leader(query).await {
                Ok(offsets) => return Ok(offsets),
                Err(error) => error,
            };
            let is_refusal = matches!(error, ClientError::Refused { .. });
            let patience = if is_refusal { patience.max(self.request_timeout()) } else { patience };
            if !error.is_retriable() || began.elapsed() >= patience {
                return Err(error);
            }
            sleep(back_off.next_wait()).await;
            self.refresh().await;
        }
    }

    async fn ask_every_leader(&self, query: OffsetQuery) -> Result<Vec<i64>, ClientError> {
        let (leaders, mut led) = (self.leaders(), BTreeMap::<_, Vec<_>>::new());
        leaders
            .iter()
            .enumerate()
            .for_each(|(place, leader)| led.entry(leader.node_id).or_default().push(place));
        let mut offsets = vec![0; leaders.len()];
        for places in led.values() {
            let mut connection = Connection::open(&leaders[places[0]]).await?;
            let listed = self.offsets_at(&mut connection, places, query).await?;
            places.iter().zip(listed).for_each(|(place, offset)| offsets[*place] = offset);
        }
        Ok(offsets)
    }

    /// Asks one leader once. `places` are in order.
    pub async fn offsets_at(
        &self,
        leader: &mut Connection,
        places: &[usize],
        OffsetQuery { timestamp, isolation }: OffsetQuery,
    ) -> Result<Vec<i64>, ClientError> {
        let entry = |index| ListOffsetsPartition { index, timestamp, ..Default::default() };
        let topics = self.by_topic(places.iter().map(|place| (*place, entry)));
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
        let offset_of = |place: &usize| {
            let (topic, index) = self.locate(*place);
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
        places.iter().map(offset_of).collect()
    }
}
