//! The control thread's encoded answers, until they are sent to their shards.

use linerate_wire::messages::{JoinGroupResponse, SyncGroupResponse};
use linerate_wire::{Api, ErrorCode, Field, RequestHeader, encode_response};

use super::job::Answer;
use crate::connection::ConnectionId;

/// Where an answer goes.
#[derive(Clone, Copy)]
pub(super) struct Caller {
    pub(super) shard: usize,
    pub(super) connection: ConnectionId,
    pub(super) header: RequestHeader,
}

/// Answers by shard. It is emptied after each job, and holds at most one for each connection.
#[derive(Default)]
pub(super) struct Outbox(pub(super) Vec<(usize, Answer)>);

impl Outbox {
    pub(super) fn answer<'a>(&mut self, to: Caller, response: &impl Field<'a>) {
        let mut frame = Vec::new();
        encode_response(&mut frame, to.header, response);
        self.0.push((to.shard, Answer { connection: to.connection, frame: Ok(frame) }));
    }

    /// Answers a JoinGroup or a SyncGroup with an error.
    pub(super) fn refuse_member(&mut self, to: Caller, error: ErrorCode) {
        match to.header.api {
            Api::JoinGroup => self.answer(to, &JoinGroupResponse { error, ..Default::default() }),
            _ => self.answer(to, &SyncGroupResponse { error, ..Default::default() }),
        }
    }
}
