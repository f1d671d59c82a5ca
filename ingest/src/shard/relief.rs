//! What a shard does when peers hold on to its memory, its time or its descriptors. None of it
//! acts while there is enough.

use super::pressure::STALL_TICKS;
use super::state::Shard;
use crate::api::Interest;
use crate::connection::{Connection, ConnectionId, PROGRESS_BYTES, State};

/// The shorter limit for a slow reader whose unsent reply holds pages or memory that others need.
const PINNING_TICKS: u64 = 3;

impl Shard {
    /// Updates the pressure, and closes stalled connections if memory is short. It runs once a
    /// tick.
    pub(super) fn relieve_pressure(&mut self) {
        let lacks_pages = self.store.take_ran_short();
        let lacks_input = !self.waits.memory.is_empty() || self.ring.receive_buffers() == 0;
        let lacks_output = !self.reply_budget.has_room();
        // Requests that wait for the disk will free their memory, and the queue then moves in order.
        let is_input_blocked = lacks_input && self.waits.disk.is_empty();
        self.pressure.input_blocked_ticks =
            if is_input_blocked { self.pressure.input_blocked_ticks + 1 } else { 0 };
        if lacks_pages {
            self.pressure.low_memory_until_tick = self.tick + 5 * STALL_TICKS;
        }
        if self.pressure.is_input_blocked() {
            // End all long polls, since each holds its request's memory.
            self.waits.written = Interest::ALL;
            self.recheck_memory_queue();
        }
        if lacks_pages || lacks_input || lacks_output {
            self.close_stalled(lacks_pages);
        }
        self.new_connections
            .retain(|id| self.connections.get(*id).is_some_and(|known| known.is_new));
    }

    /// Takes up requests whose rest has arrived, and drops those whose sender has stopped.
    fn recheck_memory_queue(&mut self) {
        for id in std::mem::take(&mut self.waits.memory) {
            let Some(connection) = self.connections.get(id) else { continue };
            let unread = connection.unread_bytes();
            if unread >= connection.input.missing_bytes() {
                self.resume(id);
            } else if unread < PROGRESS_BYTES && self.tick - connection.progress_tick > STALL_TICKS
            {
                self.close(id);
            } else {
                self.waits.memory.push_back(id);
            }
        }
    }

    fn close_stalled(&mut self, lacks_pages: bool) {
        let is_stalled = |connection: &Connection| {
            let is_urgent = (lacks_pages && connection.replies.holds_pages())
                || !self.reply_budget.has_reserve();
            let send_ticks_max = if is_urgent { PINNING_TICKS } else { STALL_TICKS };
            (connection.state == State::Receiving
                && self.tick - connection.progress_tick > STALL_TICKS)
                || (connection.replies.is_sending()
                    && self.tick - connection.send_tick > send_ticks_max)
        };
        let stalled = self.connections.iter().filter(|(_, connection)| is_stalled(connection));
        for id in Vec::from_iter(stalled.map(|(id, _)| id)) {
            self.close(id);
        }
    }

    /// The oldest connection that has been open for a whole tick without sending a whole request.
    pub(super) fn oldest_unused_connection(&mut self) -> Option<ConnectionId> {
        while let Some(&id) = self.new_connections.front() {
            match self.connections.get(id).filter(|connection| connection.is_new) {
                Some(connection) => {
                    return (self.tick > connection.admitted_tick + 1).then_some(id);
                }
                None => self.new_connections.pop_front(),
            };
        }
        None
    }

    /// Resumes one throttled connection each turn, once the throttle has passed.
    pub(super) fn resume_throttled(&mut self) {
        if (self.now >= self.pressure.throttled_until() || self.is_draining)
            && let Some(id) = self.waits.throttled.pop_front()
        {
            self.resume(id);
        }
    }
}
