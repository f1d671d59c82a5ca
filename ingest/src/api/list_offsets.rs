use std::time::{Duration, Instant};

use linerate_storage::{PartitionId, ReadError, ReadLimit, TimeLookup};
use linerate_wire::messages::*;
use linerate_wire::{Batch, ErrorCode, RequestHeader};

use super::context::{Context, Step};
use super::fetch::read_error;
use super::long_poll::LongPoll;

/// An offset and its record's timestamp.
type Found = (i64, i64);
const NOTHING: Found = (-1, -1);
/// The most time that one request's lookups may take. Each may decompress a batch.
const LOOKUPS_MAX: Duration = Duration::from_secs(1);

pub(super) fn handle(
    context: &mut Context<'_>,
    header: RequestHeader,
    request: &ListOffsetsRequest<'_>,
) -> Step {
    let catalog = context.catalog;
    let mut awaits_disk = false;
    let deadline = Instant::now() + LOOKUPS_MAX;
    let topics = request.topics.iter().map(|asked| {
        let topic = catalog.get(asked.name);
        let partitions = asked.partitions.iter().map(|asked| {
            let found =
                context.partition(topic, asked.index).and_then(|id| match asked.timestamp {
                    EARLIEST => Ok((context.store.offsets(id).start, -1)),
                    LATEST => Ok((context.store.offsets(id).end, -1)),
                    ..0 => Err(ErrorCode::UNSUPPORTED_VERSION),

                    _ if Instant::now() > deadline => Err(ErrorCode::REQUEST_TIMED_OUT),
                    timestamp => first_record_from(context, id, timestamp)
                        .map_err(read_error)?
                        .ok_or_else(|| {
                            awaits_disk = true;
                            ErrorCode::REQUEST_TIMED_OUT
                        }),
                });
            let (offset, timestamp) = found.unwrap_or(NOTHING);
            ListedPartition {
                index: asked.index,
                error: ErrorCode::of(found),
                timestamp,
                offset,
                ..Default::default()
            }
        });
        ListedTopic { name: asked.name, partitions: partitions.collect() }
    });
    let response = ListOffsetsResponse { throttle_time_ms: 0, topics: topics.collect() };
    context.store.load_missing();
    let poll = LongPoll::for_disk(context.now, context.received);
    if awaits_disk && context.now < poll.deadline && !context.is_draining {
        return Step::AwaitRecords(poll);
    }
    context.replies.push(header, &response, Vec::new());
    Step::Done
}

/// The first record at or after `timestamp`, or `None` until the disk has delivered.
fn first_record_from(
    context: &mut Context<'_>,
    id: PartitionId,
    timestamp: i64,
) -> Result<Option<Found>, ReadError> {
    let offset = match context.store.look_up_time(id, timestamp)? {
        TimeLookup::Batch { base_offset } => base_offset,
        TimeLookup::AllOlder => return Ok(Some(NOTHING)),
        TimeLookup::AwaitsDisk => return Ok(None),
    };
    let mut slices = Vec::new();
    context.store.read(id, offset, ReadLimit { bytes: 0, at_least_one: true }, &mut slices)?;
    let bytes = Vec::from_iter(slices.iter().map(|slice| &**slice)).concat();
    let Ok(batch) = Batch::take(&mut &bytes[..]) else { return Ok(None) };
    let mut found = None;
    let walk = context.decompression_budget.spend(bytes.len(), || {
        batch.for_each_record(|record| {
            let time = batch.base_timestamp().saturating_add(record.timestamp_delta);
            found = found.or((time >= timestamp).then_some((offset + record.offset_delta, time)));
        })
    });
    walk.ok().and(found).map(Some).ok_or(ReadError::Unreadable)
}
