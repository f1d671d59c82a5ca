//! A connection's replies, which leave in the order of their requests.

use std::collections::VecDeque;

use linerate_ring::{Outgoing, Slice};
use linerate_wire::messages::ProduceResponse;
use linerate_wire::{ErrorCode, Field, RequestHeader, decode_response, encode_response};

use super::budget::Account;

// With this many produce requests unanswered, or this much in their replies, reading pauses.
const PENDING_MAX: usize = 256;
const PENDING_BYTES_MAX: usize = 64 << 10;
/// A send buffer that has grown past this is not kept for the next reply.
const KEPT_BYTES_MAX: usize = 1 << 10;
const KEPT_PENDING_MAX: usize = 8;

/// A produce request's reply, held until its batches are committed.
pub(crate) struct Pending {
    header: RequestHeader,
    /// Each partition's error and base offset, while the request is being handled.
    pub(crate) results: Vec<(ErrorCode, i64)>,
    pub(crate) awaited: u32,
    has_failed: bool,
    /// `None` while the request is being handled. Empty at `acks=0`.
    frame: Option<Vec<u8>>,
}

pub(crate) struct Replies {
    pending: VecDeque<Pending>,
    pending_bytes: usize,
    /// The number of `pending[0]`.
    first_number: u64,
    /// `None` while the ring has it.
    outgoing: Option<Outgoing>,
    /// The heap memory that `outgoing` takes.
    outgoing_bytes: usize,
    /// Whether the unsent bytes hold pages of the cache.
    holds_pages: bool,
    account: Account,
}

impl Replies {
    pub(crate) fn new(account: Account) -> Self {
        Self {
            pending: VecDeque::new(),
            pending_bytes: 0,
            first_number: 0,
            outgoing: Some(Outgoing::default()),
            outgoing_bytes: 0,
            holds_pages: false,
            account,
        }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.pending.is_empty() && self.outgoing.as_ref().is_some_and(Outgoing::is_empty)
    }

    pub(crate) fn is_full(&self) -> bool {
        !self.has_current_produce()
            && (self.pending.len() >= PENDING_MAX || self.pending_bytes >= PENDING_BYTES_MAX)
    }

    pub(crate) fn holds_pages(&self) -> bool {
        self.holds_pages
    }

    pub(crate) fn is_sending(&self) -> bool {
        self.outgoing.is_none()
    }

    /// Queues a reply on an idle connection. `slices` fill its detached record sets, in order.
    pub(crate) fn push<'a>(
        &mut self,
        to: RequestHeader,
        response: &impl Field<'a>,
        slices: Vec<Slice>,
    ) {
        self.holds_pages = !slices.is_empty();
        self.splice(to, response, slices, Outgoing::push_slice);
    }

    /// Like [`Self::push`], but copies the slices, so that their pages can be reused.
    pub(crate) fn push_copied<'a>(
        &mut self,
        to: RequestHeader,
        response: &impl Field<'a>,
        slices: Vec<Slice>,
    ) {
        self.splice(to, response, slices, |outgoing, slice| outgoing.push_bytes(&slice));
    }

    fn splice<'a>(
        &mut self,
        to: RequestHeader,
        response: &impl Field<'a>,
        slices: Vec<Slice>,
        add: impl Fn(&mut Outgoing, Slice),
    ) {
        let mut frame = Vec::new();
        let positions = encode_response(&mut frame, to, response);
        let outgoing = self.outgoing.as_mut().expect("the connection is idle");
        let mut slices = slices.into_iter();
        let mut copied = 0;
        for (position, mut length) in positions {
            outgoing.push_bytes(&frame[copied..position]);
            copied = position;
            while length > 0 {
                let slice = slices.next().expect("the slices add up to the record sets");
                length -= slice.len();
                add(outgoing, slice);
            }
        }
        self.push_frame(&frame[copied..]);
    }

    pub(crate) fn push_frame(&mut self, frame: &[u8]) {
        let outgoing = self.outgoing.as_mut().expect("the connection is idle");
        outgoing.push_bytes(frame);
        self.outgoing_bytes = outgoing.heap_bytes();
        self.charge();
    }

    fn charge(&mut self) {
        self.account.set(self.pending_bytes + self.outgoing_bytes);
    }

    fn has_current_produce(&self) -> bool {
        self.pending.back().is_some_and(|pending| pending.frame.is_none())
    }

    /// Starts a produce reply, unless the request is being resumed and has one. Returns its number.
    pub(crate) fn begin_produce(&mut self, header: RequestHeader) -> u64 {
        if !self.has_current_produce() {
            self.pending.push_back(Pending {
                header,
                results: Vec::new(),
                awaited: 0,
                has_failed: false,
                frame: None,
            });
        }
        self.first_number + self.pending.len() as u64 - 1
    }

    pub(crate) fn current_produce(&mut self) -> &mut Pending {
        self.pending.back_mut().expect("a produce request is in hand")
    }

    pub(crate) fn finish_produce(&mut self, response: Option<&ProduceResponse<'_>>) {
        let mut frame = Vec::new();
        if let Some(response) = response {
            frame.reserve(128);
            encode_response(&mut frame, self.current_produce().header, response);
        } else if self.current_produce().awaited == 0 {
            // No commit and no send would ever come to clear it from the queue.
            self.pending.pop_back();
            return;
        }
        self.pending_bytes += frame.len();
        self.charge();
        self.current_produce().frame = Some(frame);
    }

    pub(crate) fn batch_ended(&mut self, number: u64, is_committed: bool) {
        let pending = &mut self.pending[(number - self.first_number) as usize];
        pending.awaited -= 1;
        pending.has_failed |= !is_committed;
    }

    /// What can be sent now. It comes back through [`Self::sent`].
    pub(crate) fn take_outgoing(&mut self) -> Option<Outgoing> {
        let outgoing = self.outgoing.as_mut()?;
        // Adding to what a slow reader has left would grow it without end.
        let is_fresh = outgoing.is_empty();
        while let Some(Pending { header, awaited: 0, has_failed, frame: Some(frame), .. }) =
            self.pending.front().filter(|_| is_fresh)
        {
            if *has_failed && !frame.is_empty() {
                outgoing.push_bytes(&as_storage_error(*header, frame));
            } else {
                outgoing.push_bytes(frame);
            }
            self.pending_bytes -= frame.len();
            self.pending.pop_front();
            self.first_number += 1;
        }
        let outgoing = self.outgoing.take_if(|outgoing| !outgoing.is_empty())?;
        self.outgoing_bytes = outgoing.heap_bytes();
        self.charge();
        if self.pending.is_empty() {
            self.pending.shrink_to(KEPT_PENDING_MAX);
        }
        Some(outgoing)
    }

    pub(crate) fn sent(&mut self, rest: Outgoing) {
        self.outgoing_bytes = 0;
        self.holds_pages &= !rest.is_empty();
        self.charge();
        let is_worth_keeping = !rest.is_empty() || rest.heap_bytes() <= KEPT_BYTES_MAX;
        self.outgoing = Some(if is_worth_keeping { rest } else { Outgoing::default() });
    }
}

/// Withdraws every acknowledgement in a reply that was written before its batches failed.
fn as_storage_error(header: RequestHeader, frame: &[u8]) -> Vec<u8> {
    let mut response: ProduceResponse<'_> = decode_response(frame, header).expect("we encoded it");
    let partitions = response.topics.iter_mut().flat_map(|topic| &mut topic.partitions);
    for partition in partitions.filter(|partition| partition.error == ErrorCode::NONE) {
        partition.error = ErrorCode::KAFKA_STORAGE_ERROR;
        partition.base_offset = -1;
    }
    let mut frame = Vec::new();
    encode_response(&mut frame, header, &response);
    frame
}
