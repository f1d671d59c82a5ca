use linerate_wire::messages::*;
use linerate_wire::{ErrorCode, RequestHeader};

use super::{Context, Step};

pub(super) fn handle(
    context: &mut Context<'_>,
    header: RequestHeader,
    request: &ListOffsetsRequest<'_>,
) -> Step {
    let topics = request.topics.iter().map(|asked| {
        let topic = context.catalog.get(asked.name);
        let partitions = asked.partitions.iter().map(|asked| {
            let offsets = context.partition(topic, asked.index).map(|id| context.store.offsets(id));
            let (error, offset) = match (offsets, asked.timestamp) {
                (Ok(offsets), EARLIEST) => (ErrorCode::NONE, offsets.start),
                (Ok(offsets), LATEST) => (ErrorCode::NONE, offsets.end),
                (Ok(_), _) => (ErrorCode::UNSUPPORTED_FOR_MESSAGE_FORMAT, -1),
                (Err(error), _) => (error, -1),
            };
            ListedPartition { index: asked.index, error, offset, ..Default::default() }
        });
        ListedTopic { name: asked.name, partitions: partitions.collect() }
    });
    let response = ListOffsetsResponse { throttle_time_ms: 0, topics: topics.collect() };
    context.replies.push(header, &response, Vec::new());
    Step::Done
}
