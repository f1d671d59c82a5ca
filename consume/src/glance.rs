//! A look at a few batches of many partitions, in few requests.

use std::collections::BTreeMap;
use std::ops::Range;

use linerate_client::{ClientError, Connection, Isolation, Reply, Route};
use linerate_wire::ErrorCode;
use linerate_wire::messages::{FetchPartition, FetchRequest, FetchTopic};

use crate::split::{Piece, split};

/// The most that a glance takes from one partition, unless its first batch is larger.
pub(crate) const GLANCE_BYTES: i32 = 64 << 10;
const PARTITIONS_PER_FETCH: usize = 64;
/// Long enough for a broker that reads from tiered storage.
const WAIT_MS: i32 = 500;

/// By slot: the offset after what was seen, or the broker's refusal. A partition of which a broker
/// sent nothing, as it may under a quota, is left out.
pub(crate) type Reached = BTreeMap<usize, Result<i64, ErrorCode>>;

/// Gives `visit` the first pieces of each slot's offsets. The slots must all have this leader.
pub(crate) async fn glance(
    leader: &mut Connection,
    route: &Route,
    wanted: &BTreeMap<usize, Range<i64>>,
    isolation: Isolation,
    mut visit: impl FnMut(usize, Piece<'_>, Range<i64>),
) -> Result<Reached, ClientError> {
    let mut reached = Reached::new();
    let mut reply = Reply::default();
    let mut fetch = async |slots: &[usize], reached: &mut Reached| {
        let request =
            request(route, slots.iter().map(|slot| (*slot, wanted[slot].start)), isolation);
        for topic in leader.call(&request, &mut reply).await?.topics {
            for fetched in topic.partitions {
                let slot = route.slot_of(topic.name, fetched.index);
                let Some(slot) = slot.filter(|slot| slots.contains(slot)) else { continue };
                let Range { start, end } = wanted[&slot];
                let aborted = fetched.aborted_transactions.as_deref().unwrap_or_default();
                let mut position = start;
                let read = split(
                    fetched.records.bytes(),
                    aborted,
                    &mut position,
                    end,
                    |piece, offsets| visit(slot, piece.checked(), offsets),
                );
                let outcome = match (fetched.error, read) {
                    (ErrorCode::NONE, Ok(())) if position == start => continue,
                    (ErrorCode::NONE, Ok(())) => Ok(position),
                    (ErrorCode::NONE, Err(_)) => Err(ErrorCode::UNSUPPORTED_FOR_MESSAGE_FORMAT),
                    (error, _) => Err(error),
                };
                reached.insert(slot, outcome);
            }
        }
        Ok::<_, ClientError>(())
    };
    for slots in Vec::from_iter(wanted.keys().copied()).chunks(PARTITIONS_PER_FETCH) {
        let before = reached.len();
        fetch(slots, &mut reached).await?;
        // A broker sends a batch above the limit only for a request's first partition.
        let has_answered = reached.len() > before;
        for slot in slots.iter().filter(|_| has_answered) {
            if !reached.contains_key(slot) {
                fetch(&[*slot], &mut reached).await?;
            }
        }
    }
    Ok(reached)
}

fn request(
    route: &Route,
    offsets: impl Iterator<Item = (usize, i64)>,
    isolation: Isolation,
) -> FetchRequest<'_> {
    let partitions = offsets.map(|(slot, fetch_offset)| {
        let max_bytes = GLANCE_BYTES;
        (slot, move |index| FetchPartition { index, fetch_offset, max_bytes, ..Default::default() })
    });
    let topics =
        route.by_topic(partitions).map(|(name, partitions)| FetchTopic { name, partitions });
    FetchRequest {
        max_wait_ms: WAIT_MS,
        min_bytes: 1,
        max_bytes: GLANCE_BYTES * PARTITIONS_PER_FETCH as i32,
        isolation_level: isolation as i8,
        topics: topics.collect(),
        ..Default::default()
    }
}
