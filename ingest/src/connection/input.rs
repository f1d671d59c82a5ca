//! A connection's unhandled bytes. Requests are handled where the kernel put them. What has to
//! wait moves to the heap, with room for the rest of its last frame, which is received in place.

use linerate_ring::Lease;
use linerate_wire::{LENGTH_BYTES, frame_bytes};

use super::budget::Account;

pub(crate) const REQUEST_BYTES_MAX: usize = 16 << 20;
const CLAIM_WHILE_WAITING_MAX: usize = 1 << 20;

enum Source {
    Leased(Lease),
    Held(Vec<u8>),
}

pub(crate) enum Next<'a> {
    Frame(&'a [u8]),
    Incomplete,
    TooLarge,
}

pub(crate) struct Input {
    source: Source,
    handled: usize,
    account: Account,
}

impl Input {
    pub(crate) fn new(account: Account) -> Self {
        Self { source: Source::Held(Vec::new()), handled: 0, account }
    }

    fn unhandled(&self) -> &[u8] {
        match &self.source {
            Source::Leased(lease) => &lease[self.handled..],
            Source::Held(bytes) => &bytes[self.handled..],
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.unhandled().is_empty()
    }

    pub(crate) fn next(&self) -> Next<'_> {
        match frame_bytes(self.unhandled()) {
            Some(length) if length > REQUEST_BYTES_MAX => Next::TooLarge,
            length => length
                .and_then(|length| self.unhandled().get(..length))
                .map_or(Next::Incomplete, Next::Frame),
        }
    }

    pub(crate) fn consume(&mut self, bytes: usize) {
        self.handled += bytes;
    }

    /// Copies the unhandled bytes to the heap, and frees the receive buffer. Fails if the budget
    /// has no room. Memory is reserved for whole frames, so any connection that holds some can
    /// finish.
    pub(crate) fn move_to_heap(&mut self, may_use_reserve: bool) -> bool {
        self.move_into(room_for_frames(self.unhandled()), may_use_reserve)
    }

    /// `needed` is what [`room_for_frames`] gives for the unhandled bytes.
    fn move_into(&mut self, needed: usize, may_use_reserve: bool) -> bool {
        if matches!(&self.source, Source::Held(bytes) if needed > 0 && self.handled + needed == bytes.capacity())
        {
            return true;
        }
        let is_reserved = self.account.try_set(needed, may_use_reserve);
        let capacity = match self.source {
            _ if is_reserved => needed,
            Source::Leased(_) => return false,
            Source::Held(ref bytes) if self.handled == 0 && bytes.len() == bytes.capacity() => {
                return false;
            }
            Source::Held(_) => self.unhandled().len(),
        };
        self.account.set(capacity);
        let mut bytes = Vec::with_capacity(capacity);
        bytes.extend_from_slice(self.unhandled());
        self.source = Source::Held(bytes);
        self.handled = 0;
        is_reserved
    }

    /// Like [`Self::move_to_heap`], for a connection that has to wait. It does nothing if much of
    /// the frame is missing, so that a length prefix alone cannot reserve much memory.
    pub(crate) fn release_receive_buffer(&mut self) {
        let needed = room_for_frames(self.unhandled());
        if needed - self.unhandled().len() <= CLAIM_WHILE_WAITING_MAX {
            self.move_into(needed, false);
        }
    }

    /// How many bytes the last, unfinished frame still lacks.
    pub(crate) fn missing_bytes(&self) -> usize {
        room_for_frames(self.unhandled()) - self.unhandled().len()
    }

    /// After a `move_to_heap` that succeeded: the frame in progress, to be received into.
    pub(crate) fn lend(&mut self) -> Vec<u8> {
        match &mut self.source {
            Source::Held(bytes) => std::mem::take(bytes),
            Source::Leased(_) => unreachable!("settled input is on the heap"),
        }
    }

    pub(crate) fn restore(&mut self, bytes: Vec<u8>) {
        self.source = Source::Held(bytes);
    }

    pub(crate) fn receive(&mut self, lease: Lease) {
        self.source = Source::Leased(lease);
    }
}

/// The length of `bytes` once their last frame, or at least its length prefix, is complete.
fn room_for_frames(bytes: &[u8]) -> usize {
    let mut end = 0;
    while end < bytes.len() {
        match frame_bytes(&bytes[end..]) {
            Some(length) if length > REQUEST_BYTES_MAX => return bytes.len(),
            length => end += length.unwrap_or(LENGTH_BYTES),
        }
    }
    end
}
