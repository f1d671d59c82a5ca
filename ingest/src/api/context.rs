//! What a request handler is given, and what it returns.

use std::time::Instant;

use linerate_storage::{Catalog, PartitionId, Store, Topic};
use linerate_wire::ErrorCode;

use super::decompression_budget::DecompressionBudget;
use super::long_poll::LongPoll;
use crate::connection::{Budget, ConnectionId, Replies};
use crate::metrics::Counters;

/// Names the produce reply that waits for an appended batch.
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
    AwaitCapacity,
    /// The connection has used up its decompression budget, and others go first.
    Throttle,
    /// The control thread answers this request.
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
    /// Memory for requests is short, so none may wait for long.
    pub(crate) is_input_blocked: bool,
    /// Memory for replies is short.
    pub(crate) is_low_memory: bool,
    pub(crate) reply_budget: &'a Budget,
    pub(crate) decompression_budget: &'a mut DecompressionBudget,
    pub(crate) connection: ConnectionId,
    pub(crate) replies: &'a mut Replies,
    /// When the current request was first seen.
    pub(crate) received: Instant,
}

impl Context<'_> {
    pub(super) fn partition(
        &self,
        topic: Option<&Topic>,
        index: i32,
    ) -> Result<PartitionId, ErrorCode> {
        match topic.and_then(|topic| topic.partition(index)) {
            Some(id) if id.shard(self.shards) == self.shard => Ok(id),
            Some(_) => Err(ErrorCode::NOT_LEADER_OR_FOLLOWER),
            None => Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        }
    }
}
