//! The requests that a shard answers itself. A handler that cannot finish says what it waits
//! for, and is later called again with the same frame.

mod api_versions;
mod context;
mod decompression_budget;
mod fetch;
mod list_offsets;
mod long_poll;
mod produce;

pub(crate) use context::{Context, Step, Waiter};
pub(crate) use decompression_budget::DecompressionBudget;
use linerate_wire::{Api, DecodeError, RequestFrame};
pub(crate) use long_poll::{Interest, LongPoll};

/// A request up to this long is served even when replies are short of memory.
const SMALL_REQUEST_BYTES: usize = 64 << 10;

pub(crate) fn handle(context: &mut Context<'_>, frame: &[u8]) -> Result<Step, DecodeError> {
    let request = RequestFrame::parse(frame)?;
    let header = request.header;
    Ok(match header.api {
        api if api != Api::ApiVersions && !api.is_served(header.version) => Step::Close,
        _ if context.decompression_budget.is_exceeded() => Step::Throttle,
        Api::Produce if context.replies.is_full() => Step::AwaitReplies,
        Api::Produce => produce::handle(context, header, &request.body()?),
        _ if !context.replies.is_idle() => Step::AwaitReplies,
        Api::ApiVersions => api_versions::handle(context, header),
        _ if !context.reply_budget.has_reserve() => Step::AwaitCapacity,
        _ if !context.reply_budget.has_room() && frame.len() > SMALL_REQUEST_BYTES => {
            Step::AwaitCapacity
        }
        Api::Fetch => fetch::handle(context, header, &request.body()?),
        Api::ListOffsets => list_offsets::handle(context, header, &request.body()?),
        _ => Step::Forward,
    })
}
