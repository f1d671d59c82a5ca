use std::time::Duration;

use linerate_ring::Slice;
use linerate_storage::{ReadError, ReadLimit, Topic};
use linerate_wire::messages::*;
use linerate_wire::{BatchBuilder, ErrorCode, RecordSet, RequestHeader};

use super::context::{Context, Step};
use super::long_poll::{Interest, LongPoll, WAIT_MAX};
use crate::metrics::Counter;

const RECORD_BYTES_MAX: usize = 16 << 20;
/// The limit on a fetch reply while slow readers have made memory short.
const LOW_MEMORY_BYTES_MAX: usize = 256 << 10;

pub(super) fn read_error(error: ReadError) -> ErrorCode {
    match error {
        ReadError::OutOfRange => ErrorCode::OFFSET_OUT_OF_RANGE,
        ReadError::Unreadable => ErrorCode::KAFKA_STORAGE_ERROR,
        ReadError::Hole | ReadError::Damaged { .. } => ErrorCode::CORRUPT_MESSAGE,
    }
}

#[derive(Default)]
struct Gathered {
    slices: Vec<Slice>,
    bytes: usize,
    bytes_max: usize,
    /// What the partitions could give within their limits, if batches could be cut. Kafka measures
    /// this against `min_bytes`.
    bytes_available: usize,
    interest: Interest,
    awaits_disk: bool,
    has_error: bool,
    /// Empty batches that lead a reader past lost offsets, each with its partition's index in the
    /// request.
    gaps: Vec<(usize, Vec<u8>)>,
    partitions: usize,
}

pub(super) fn handle(
    context: &mut Context<'_>,
    header: RequestHeader,
    request: &FetchRequest<'_>,
) -> Step {
    // Every reply has session id 0, which declines incremental fetches.
    if request.session_id != 0 {
        let response =
            FetchResponse { error: ErrorCode::FETCH_SESSION_ID_NOT_FOUND, ..Default::default() };
        context.replies.push(header, &response, Vec::new());
        return Step::Done;
    }
    let limit = if context.is_low_memory { LOW_MEMORY_BYTES_MAX } else { RECORD_BYTES_MAX };
    let mut gathered =
        Gathered { bytes_max: size(request.max_bytes).min(limit), ..Default::default() };
    let catalog = context.catalog;
    let topics = request.topics.iter().map(|asked| {
        let topic = catalog.get(asked.name);
        let partitions = asked.partitions.iter().map(|asked| gathered.read(context, topic, asked));
        FetchedTopic { name: asked.name, partitions: partitions.collect() }
    });
    let mut response = FetchResponse { topics: topics.collect(), ..Default::default() };
    // Over half full counts as full, since the last batch rarely fits exactly.
    if gathered.bytes > size(request.min_bytes).max(gathered.bytes_max / 2) {
        context.store.read_ahead();
    } else {
        context.store.load_missing();
    }

    let Gathered { slices, bytes, bytes_available, interest, awaits_disk, has_error, gaps, .. } =
        gathered;
    let mut deadline =
        context.received + Duration::from_millis(size(request.max_wait_ms) as u64).min(WAIT_MAX);
    if awaits_disk && bytes == 0 {
        // The records exist, so wait for the disk even beyond the client's `max_wait_ms`.
        deadline = LongPoll::for_disk(context.now, context.received).deadline;
    }
    let is_enough =
        bytes_available >= size(request.min_bytes).min(limit / 2) && (bytes > 0 || !awaits_disk);
    let is_cut_short =
        context.is_draining || (context.is_input_blocked && context.now > context.received);
    if !is_enough && !has_error && gaps.is_empty() && !is_cut_short && context.now < deadline {
        return Step::AwaitRecords(LongPoll { interest, awaits_disk, deadline });
    }
    context.counters.add(Counter::FetchedBytes, bytes);
    let mut partitions =
        response.topics.iter_mut().flat_map(|topic| &mut topic.partitions).enumerate();
    for (number, gap) in &gaps {
        let (_, fetched) = partitions.find(|(at, _)| at == number).expect("they are in order");
        fetched.records = RecordSet::Inline(gap);
    }
    if context.is_low_memory {
        context.replies.push_copied(header, &response, slices);
    } else {
        context.replies.push(header, &response, slices);
    }
    Step::Done
}

fn size(field: i32) -> usize {
    usize::try_from(field).unwrap_or(0)
}

impl Gathered {
    fn read(
        &mut self,
        context: &mut Context<'_>,
        topic: Option<&Topic>,
        asked: &FetchPartition,
    ) -> FetchedPartition<'static> {
        let mut fetched = FetchedPartition { index: asked.index, ..Default::default() };
        let read = context.partition(topic, asked.index).and_then(|id| {
            let offsets = context.store.offsets(id);
            fetched.log_start_offset = offsets.start;
            fetched.high_watermark = offsets.end;
            fetched.last_stable_offset = offsets.end;
            self.interest.add(id);
            let bytes = size(asked.max_bytes).min(self.bytes_max.saturating_sub(self.bytes));
            let limit = ReadLimit { bytes, at_least_one: self.bytes == 0 };
            let read = context.store.read(id, asked.fetch_offset, limit, &mut self.slices);
            let read = read.map_err(read_error)?;
            self.bytes_available += if read.is_cut { bytes.max(read.bytes) } else { read.bytes };
            Ok(read)
        });
        match read {
            Ok(read) => {
                let gap = |end| (self.partitions, BatchBuilder::gap(asked.fetch_offset..end));
                self.gaps.extend(read.lost_until.map(gap));
                self.bytes += read.bytes;
                self.awaits_disk |= read.awaits_disk;
                if read.bytes > 0 {
                    fetched.records = RecordSet::Detached(read.bytes);
                }
            }
            Err(error) => {
                self.has_error = true;
                fetched.error = error;
            }
        }
        self.partitions += 1;
        fetched
    }
}
