//! How a shard serves a connection: receive, handle, reply, wait, close.

use std::io;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::sync::atomic::Ordering;

use linerate_ring::{Op, Returned};
use linerate_wire::LENGTH_BYTES;
use rustix::io::Errno;
use rustix::net::Shutdown;

use super::state::{Shard, Token};
use crate::api::{self, Context, DecompressionBudget, Step};
use crate::connection::{Connection, ConnectionId, Input, Next, PROGRESS_BYTES, Replies, State};
use crate::control::{self, Answer, Job};
use crate::metrics::Counter;

/// A longer answer from the control thread needs room in the budget.
const SMALL_ANSWER_BYTES: usize = 64 << 10;
const BUFFERS_FEW: usize = 16;

impl Shard {
    pub(super) fn admit(&mut self, socket: OwnedFd) {
        if self.cluster.connections_left.load(Ordering::Relaxed) == 0
            && let Some(id) = self.oldest_unused_connection()
        {
            self.close(id);
        }
        let take_one = |left: usize| left.checked_sub(1);
        if self
            .cluster
            .connections_left
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, take_one)
            .is_ok()
        {
            self.cluster.counters[self.index].add(Counter::Connections, 1);
            let socket = Rc::new(socket);
            self.ring.register(&socket);
            let id = self.connections.insert(Connection {
                socket,
                state: State::Active,
                input: Input::new(self.request_budget.open_account()),
                replies: Replies::new(self.reply_budget.open_account()),
                received: None,
                is_new: true,
                admitted_tick: self.tick,
                last_period: 0,
                send_tick: 0,
                progress_tick: 0,
                missing_at_progress: 0,
            });
            self.new_connections.push_back(id);
            self.ready.push(id);
        }
    }

    pub(super) fn close(&mut self, id: ConnectionId) {
        if let Some(connection) = self.connections.remove(id) {
            // This ends the operations that still hold the socket. It fails if the peer has reset it.
            let _ = rustix::net::shutdown(&connection.socket, Shutdown::Both);
            self.ring.unregister(&connection.socket);
            self.cluster.connections_left.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub(super) fn transferred(
        &mut self,
        id: ConnectionId,
        result: io::Result<usize>,
        returned: Returned,
    ) {
        let Some(connection) = self.connections.get_mut(id) else { return };
        match (result, returned) {
            (Ok(1..), Returned::Outgoing(rest)) => connection.replies.sent(rest),
            (Ok(1..), Returned::Lease(lease)) => {
                connection.input.receive(lease);
                connection.state = State::Active;
            }
            (Ok(1..), Returned::Bytes(bytes)) => {
                connection.input.restore(bytes);
                connection.state = State::Active;
            }
            (Err(error), Returned::Nothing)
                if Errno::from_io_error(&error) == Some(Errno::NOBUFS) =>
            {
                return self.waits.receive_buffer.push_back(id);
            }
            _ => return self.close(id),
        }
        self.ready.push(id);
    }

    pub(super) fn answered(&mut self, Answer { connection: id, frame }: Answer) {
        match (self.connections.get_mut(id), frame) {
            (Some(connection), Ok(frame))
                if frame.len() <= SMALL_ANSWER_BYTES || self.reply_budget.has_reserve() =>
            {
                connection.replies.push_frame(&frame);
                connection.state = State::Active;
                self.ready.push(id);
            }
            _ => self.close(id),
        }
    }

    /// Drives a connection that has been taken out of its queue.
    pub(super) fn resume(&mut self, id: ConnectionId) {
        if let Some(connection) = self.connections.get_mut(id) {
            connection.state = State::Active;
            self.drive(id);
        }
    }

    /// Does all that the connection can do now.
    pub(super) fn drive(&mut self, id: ConnectionId) {
        self.send(id);
        if self.connections.get(id).is_some_and(|connection| connection.state == State::Active) {
            self.handle_input(id);
            self.send(id);
        }
        let is_finished = |connection: &Connection| {
            connection.state != State::Parked && connection.replies.is_idle()
        };
        if self.is_draining && self.connections.get(id).is_some_and(is_finished) {
            self.close(id);
        }
    }

    fn send(&mut self, id: ConnectionId) {
        if let Some(connection) = self.connections.get_mut(id)
            && let Some(outgoing) = connection.replies.take_outgoing()
        {
            connection.send_tick = self.tick;
            self.ring.submit(
                Token::Socket(id),
                Op::Send { socket: Rc::clone(&connection.socket), outgoing },
            );
        }
    }

    fn handle_input(&mut self, id: ConnectionId) {
        let connection = &mut self.connections[id];
        let mut decompression_budget = DecompressionBudget::default();
        while connection.state == State::Active {
            let frame = match connection.input.next() {
                Next::Frame(frame) => frame,
                Next::Incomplete => return self.receive(id),
                Next::TooLarge => return self.close(id),
            };
            let mut context = Context {
                shard: self.index,
                shards: self.cluster.shards(),
                catalog: &self.catalog,
                counters: &self.cluster.counters[self.index],
                store: &mut self.store,
                now: self.now,
                is_draining: self.is_draining,
                is_input_blocked: self.pressure.is_input_blocked(),
                is_low_memory: self.pressure.is_low_memory(self.tick)
                    || !self.reply_budget.has_room(),
                reply_budget: &self.reply_budget,
                decompression_budget: &mut decompression_budget,
                connection: id,
                replies: &mut connection.replies,
                received: *connection.received.get_or_insert(self.now),
            };
            let step = api::handle(&mut context, frame).unwrap_or(Step::Close);
            let mut is_handled = false;
            connection.state = State::Parked;
            match step {
                Step::Done => (is_handled, connection.state) = (true, State::Active),
                Step::AwaitReplies => {
                    connection.state = State::Active;
                    break;
                }
                Step::AwaitDisk => self.waits.disk.push_back(id),
                Step::AwaitRecords(poll) => self.waits.add_poll(id, poll),
                Step::AwaitCapacity => self.waits.room.push_back(id),
                Step::Throttle => {
                    self.pressure.throttle_after(decompression_budget.excess());
                    self.waits.throttled.push_back(id);
                }
                Step::Forward if !control::has_room(self.jobs.len(), frame.len()) => {
                    self.waits.room.push_back(id)
                }
                Step::Forward => {
                    let ends = connection
                        .socket_ips()
                        .filter(|_| frame.len() <= control::REQUEST_BYTES_MAX);
                    let Some([local_ip, peer_ip]) = ends else { return self.close(id) };
                    let job = Job {
                        shard: self.index,
                        connection: id,
                        local_ip,
                        peer_ip,
                        queued: self.now,
                        frame: frame.to_vec(),
                    };
                    is_handled = self.jobs.try_send(job).is_ok();
                    if !is_handled {
                        self.waits.room.push_back(id);
                    }
                }
                Step::Close => return self.close(id),
            }
            if is_handled {
                self.cluster.counters[self.index].add(Counter::Requests, 1);
                connection.received = None;
                self.gathering.count_request(&mut connection.last_period);
                connection.is_new = false;
                connection.missing_at_progress = 0;
                connection.input.consume(frame.len());
            }
        }
        // If the budget has no room, the connection keeps its receive buffer, which slows all
        // intake.
        connection.input.release_receive_buffer();
    }

    /// Asks for more bytes. A connection is not read while it has a whole request unhandled, so
    /// TCP carries the push-back to the client.
    fn receive(&mut self, id: ConnectionId) {
        let connection = &mut self.connections[id];
        if self.is_draining {
            return;
        }
        let missing = connection.input.missing_bytes();
        let has_arrived = |connection: &Connection| {
            self.pressure.is_input_blocked() && connection.unread_bytes() >= missing
        };
        let is_reserved = connection.input.move_to_heap(false)
            || (has_arrived(connection) && connection.input.move_to_heap(true));
        // Waiting for memory is not the peer's fault, so the stall timer restarts afterwards.
        let stage = if is_reserved { missing } else { usize::MAX };
        if connection.missing_at_progress == 0
            || connection.missing_at_progress.abs_diff(stage) >= PROGRESS_BYTES
        {
            connection.progress_tick = self.tick;
            connection.missing_at_progress = stage;
        }
        if !is_reserved {
            connection.state = State::Parked;
            self.waits.memory.push_back(id);
        } else if !connection.input.is_empty() {
            connection.state = State::Receiving;
            let socket = Rc::clone(&connection.socket);
            let bytes = connection.input.lend();
            self.ring.submit(Token::Socket(id), Op::ReceiveInto { socket, bytes });
        } else {
            connection.state = State::Listening;
            self.waits.receive_buffer.push_back(id);
        }
    }

    /// Starts as many receives as there are buffers, for those who have waited longest.
    pub(super) fn listen(&mut self) {
        let waiting = self.waits.receive_buffer.len();
        let buffers = self.ring.receive_buffers();
        // When stuck requests hold most buffers, read only the length prefix, which needs no
        // buffer.
        let reads_length_only = self.pressure.is_input_blocked() && buffers < BUFFERS_FEW;
        for id in self
            .waits
            .receive_buffer
            .drain(..if reads_length_only { waiting } else { waiting.min(buffers) })
        {
            if let Some(connection) = self.connections.get(id) {
                let socket = Rc::clone(&connection.socket);
                let op = match reads_length_only {
                    true => Op::ReceiveInto { socket, bytes: Vec::with_capacity(LENGTH_BYTES) },
                    false => Op::Receive { socket },
                };
                self.ring.submit(Token::Socket(id), op);
            }
        }
    }
}
