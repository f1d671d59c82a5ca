//! The requests that a shard answers itself. A handler that cannot finish says what it waits
//! for, and is later called again with the same frame.

mod api_versions;
mod effort;
mod fetch;
mod list_offsets;
mod produce;

use std::time::Instant;

pub(crate) use effort::Effort;
pub(crate) use fetch::{Interest, LongPoll};
use linerate_storage::{Catalog, PartitionId, Store, Topic};
use linerate_wire::{Api, DecodeError, ErrorCode, RequestFrame};

use crate::metrics::Counters;
use crate::shard::{Budget, ConnectionId, Replies};

/// A request up to this long is served even when replies are short of memory.
const SMALL_REQUEST_BYTES: usize = 64 << 10;

/// The reply that an appended batch holds up.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Waiter {
    pub(crate) connection: ConnectionId,
    pub(crate) reply: u64,
}

pub(crate) enum Step {
    Done,
    /// Replies leave in order, and only produce requests overlap.
    AwaitReplies,
    AwaitDisk,
    AwaitRecords(LongPoll),
    /// Other connections' unsent replies take too much memory.
    AwaitRoom,
    /// It has cost too much time, and others come first.
    Rest,
    /// It is the control thread's to answer.
    Forward,
    /// The protocol has no reply for this.
    Close,
}

pub(crate) struct Context<'a> {
    pub(crate) shard: usize,
    pub(crate) shards: usize,
    pub(crate) catalog: &'a Catalog,
    pub(crate) counters: &'a Counters,
    pub(crate) store: &'a mut Store<Waiter>,
    pub(crate) now: Instant,
    pub(crate) is_draining: bool,
    /// Requests lack room, so none may wait for long.
    pub(crate) is_jammed: bool,
    /// Replies lack room.
    pub(crate) is_frugal: bool,
    pub(crate) reply_budget: &'a Budget,
    pub(crate) effort: &'a mut Effort,
    pub(crate) connection: ConnectionId,
    pub(crate) replies: &'a mut Replies,
    /// When the request in hand was first seen.
    pub(crate) received: Instant,
}

impl Context<'_> {
    fn partition(&self, topic: Option<&Topic>, index: i32) -> Result<PartitionId, ErrorCode> {
        match topic.and_then(|topic| topic.partition(index)) {
            Some(id) if id.shard(self.shards) == self.shard => Ok(id),
            Some(_) => Err(ErrorCode::NOT_LEADER_OR_FOLLOWER),
            None => Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        }
    }
}

pub(crate) fn handle(context: &mut Context<'_>, frame: &[u8]) -> Result<Step, DecodeError> {
    let request = RequestFrame::parse(frame)?;
    let header = request.header;
    Ok(match header.api {
        api if api != Api::ApiVersions && !api.versions().contains(&header.version) => Step::Close,
        _ if context.effort.is_excessive() => Step::Rest,
        Api::Produce if context.replies.is_full() => Step::AwaitReplies,
        Api::Produce => produce::handle(context, header, &request.body()?),
        _ if !context.replies.is_idle() => Step::AwaitReplies,
        Api::ApiVersions => api_versions::handle(context, header),
        _ if !context.reply_budget.has_reserve() => Step::AwaitRoom,
        _ if !context.reply_budget.has_room() && frame.len() > SMALL_REQUEST_BYTES => {
            Step::AwaitRoom
        }
        Api::Fetch => fetch::handle(context, header, &request.body()?),
        Api::ListOffsets => list_offsets::handle(context, header, &request.body()?),
        _ => Step::Forward,
    })
}
