use linerate_storage::{AppendError, Durability, Topic};
use linerate_wire::messages::*;
use linerate_wire::{Batch, BatchError, CheckedBatch, ErrorCode, RequestHeader};

use super::context::{Context, Step, Waiter};
use crate::metrics::Counter;

/// The first version that carries v2 batches.
const VERSION_SERVED_MIN: i16 = 3;
/// With more topics and partitions than this, a request waits until there is room for its reply.
const SMALL_ENTRIES: usize = 128;

enum Outcome {
    Appended { base_offset: i64, records: u32 },
    Refused(ErrorCode),
    Busy,
}

pub(super) fn handle(
    context: &mut Context<'_>,
    header: RequestHeader,
    request: &ProduceRequest<'_>,
) -> Step {
    let entries: usize = request
        .topics
        .iter()
        .map(|topic| 1 + topic.partitions.len() + topic.name.len() / 256)
        .sum();
    if entries > SMALL_ENTRIES && !context.reply_budget.has_room() {
        return Step::AwaitCapacity;
    }
    let waiter =
        Waiter { connection: context.connection, reply: context.replies.begin_produce(header) };
    // A request that had to wait resumes after the partitions that it has already appended.
    let mut done = context.replies.current_produce().results.len();
    for asked in &request.topics {
        let topic = context.catalog.get(asked.name);
        let skipped = done.min(asked.partitions.len());
        done -= skipped;
        for partition in &asked.partitions[skipped..] {
            if context.decompression_budget.is_exceeded() {
                return Step::Throttle;
            }
            let outcome = match durability(header, request) {
                Ok(durability) => append(context, topic, partition, durability, waiter),
                Err(error) => Outcome::Refused(error),
            };
            let reply = context.replies.current_produce();
            match outcome {
                Outcome::Appended { base_offset, records } => {
                    context.counters.add(Counter::AppendedRecords, records as usize);
                    context.counters.add(Counter::AppendedBytes, partition.records.bytes().len());
                    reply.awaited += 1;
                    reply.results.push((ErrorCode::NONE, base_offset));
                }
                Outcome::Refused(error) => {
                    context.counters.add(Counter::RefusedBatches, 1);
                    // At `acks=0` there is no reply, so closing the connection is the only way to
                    // report the error.
                    if request.acks == 0 {
                        return Step::Close;
                    }
                    reply.results.push((error, -1));
                }
                Outcome::Busy => return Step::AwaitDisk,
            }
        }
    }
    let mut results = std::mem::take(&mut context.replies.current_produce().results).into_iter();
    let topics = request.topics.iter().map(|topic| {
        let partitions =
            topic.partitions.iter().zip(&mut results).map(|(asked, (error, base_offset))| {
                ProducedPartition { index: asked.index, error, base_offset, ..Default::default() }
            });
        ProducedTopic { name: topic.name, partitions: partitions.collect() }
    });
    let response = (request.acks != 0)
        .then(|| ProduceResponse { topics: topics.collect(), throttle_time_ms: 0 });
    context.replies.finish_produce(response.as_ref());
    Step::Done
}

fn durability(
    header: RequestHeader,
    request: &ProduceRequest<'_>,
) -> Result<Durability, ErrorCode> {
    match request.acks {
        _ if header.version < VERSION_SERVED_MIN => Err(ErrorCode::UNSUPPORTED_VERSION),
        0 | 1 => Ok(Durability::Written),
        -1 => Ok(Durability::Synced),
        _ => Err(ErrorCode::INVALID_REQUIRED_ACKS),
    }
}

fn append(
    context: &mut Context<'_>,
    topic: Option<&Topic>,
    partition: &ProducePartition<'_>,
    durability: Durability,
    waiter: Waiter,
) -> Outcome {
    let bytes = partition.records.bytes();
    let id = match context.partition(topic, partition.index) {
        Ok(id) if context.store.is_busy(id) => return Outcome::Busy,
        Ok(id) => id,
        Err(error) => return Outcome::Refused(error),
    };
    let checked = if Batch::take(&mut &*bytes).is_ok_and(|batch| batch.is_compressed()) {
        context.decompression_budget.spend(bytes.len(), || CheckedBatch::new(bytes))
    } else {
        CheckedBatch::new(bytes)
    };
    let batch = match checked {
        Ok(batch) => batch,
        Err(error) => return Outcome::Refused(refusal(error)),
    };
    Outcome::Refused(match context.store.append(id, &batch, durability, waiter) {
        Ok(base_offset) => {
            return Outcome::Appended { base_offset, records: batch.batch().record_count() };
        }
        Err(AppendError::Busy) => return Outcome::Busy,
        Err(AppendError::TooLarge) => ErrorCode::MESSAGE_TOO_LARGE,
        Err(AppendError::OutOfSequence) => ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER,
        Err(AppendError::StaleEpoch) => ErrorCode::INVALID_PRODUCER_EPOCH,
        Err(AppendError::Failed) => ErrorCode::KAFKA_STORAGE_ERROR,
    })
}

fn refusal(error: BatchError) -> ErrorCode {
    match error {
        BatchError::Truncated | BatchError::Checksum => ErrorCode::CORRUPT_MESSAGE,
        BatchError::OldFormat(_) => ErrorCode::UNSUPPORTED_FOR_MESSAGE_FORMAT,
        BatchError::UnknownCodec => ErrorCode::UNSUPPORTED_COMPRESSION_TYPE,
        BatchError::ExpandsTooFar => ErrorCode::MESSAGE_TOO_LARGE,
        BatchError::Transactional | BatchError::Malformed => ErrorCode::INVALID_RECORD,
    }
}
