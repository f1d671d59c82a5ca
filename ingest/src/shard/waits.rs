//! Connections that cannot go on yet, by what they wait for. A connection is in at most one of
//! these queues, so the connection limit bounds them.

use std::collections::VecDeque;
use std::time::Instant;

use crate::api::{Interest, LongPoll};
use crate::connection::ConnectionId;

#[derive(Default)]
pub(super) struct Waits {
    pub(super) disk: VecDeque<ConnectionId>,
    /// For room in the budget for unfinished requests.
    pub(super) memory: VecDeque<ConnectionId>,
    pub(super) receive_buffer: VecDeque<ConnectionId>,
    /// For room among the control thread's jobs, or in the budget for replies.
    pub(super) room: VecDeque<ConnectionId>,
    /// Connections that used up their decompression budget.
    pub(super) throttled: VecDeque<ConnectionId>,
    polls: Vec<(ConnectionId, LongPoll)>,
    /// The partitions that were written since the polls were last checked.
    pub(super) written: Interest,
    pub(super) has_loaded: bool,
}

impl Waits {
    pub(super) fn add_poll(&mut self, connection: ConnectionId, poll: LongPoll) {
        self.polls.push((connection, poll));
    }

    pub(super) fn take_due_polls(&mut self, now: Instant) -> Vec<ConnectionId> {
        let written = std::mem::take(&mut self.written);
        let has_loaded = std::mem::take(&mut self.has_loaded);
        let is_due = |(_, poll): &mut (_, LongPoll)| {
            poll.interest.overlaps(written)
                || (poll.awaits_disk && has_loaded)
                || poll.deadline <= now
        };
        self.polls.extract_if(.., is_due).map(|(connection, _)| connection).collect()
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.polls.iter().map(|(_, poll)| poll.deadline).min()
    }
}
