//! One producer's batches until they are acknowledged or given up, and the rules for retrying them.
//! It has no sockets and no clock.
//!
//! After any failure the producer sends nothing until every reply is in. Then [`Outbox::plan_retries`]
//! decides what can go again without being stored twice or out of order.

use std::collections::VecDeque;
use std::ops::Range;

use linerate_wire::{ErrorCode, Sequenced};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::batcher::Draft;

/// A broker recognises a retry only among a producer's last five batches.
pub const IDEMPOTENT_IN_FLIGHT_MAX: u64 = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Unsent,
    /// On the link of this number.
    Sent(usize),
    Failed(ErrorCode),
    Settled,
}

pub(crate) struct Pending {
    pub(crate) draft: Draft,
    /// The sequence numbers in its records' stamps.
    pub(crate) sequences: Range<u64>,
    pub(crate) sequenced: Option<Sequenced>,
    pub(crate) state: State,
    pub(crate) wire_bytes: u64,
    pub(crate) attempts: u32,
    /// An attempt failed in a way that does not rule out that the broker stored the batch.
    pub(crate) may_be_stored: bool,
}

/// Batches that leave together, at most one for each partition, in order of their slots.
pub(crate) struct Round {
    pub(crate) batches: Vec<Pending>,
    pub(crate) made_us: u64,
}

/// One producer's records in one partition.
#[derive(Default)]
struct Stream {
    next_sequence: u64,
    /// No record from here on has been stored, as far as is known.
    stored_until: u64,
    epoch: i16,
    next_wire_sequence: i32,
    acknowledged: Vec<Range<u64>>,
}

impl Stream {
    fn number(&mut self, producer_id: Option<i64>, records: u64) -> Option<Sequenced> {
        let first_sequence = self.next_wire_sequence;
        self.next_wire_sequence = first_sequence.wrapping_add(records as i32) & i32::MAX;
        producer_id.map(|producer_id| Sequenced { producer_id, epoch: self.epoch, first_sequence })
    }
}

pub(crate) struct Outbox {
    /// Set for an idempotent producer.
    producer_id: Option<i64>,
    waits_for_replicas: bool,
    /// Bounded by the producer's limit on what is in flight.
    pub(crate) rounds: VecDeque<Round>,
    /// The number of `rounds[0]`.
    pub(crate) first_round: usize,
    streams: FxHashMap<usize, Stream>,
}

impl Outbox {
    pub(crate) fn new(producer_id: Option<i64>, acks: i16) -> Self {
        Self {
            producer_id,
            waits_for_replicas: acks != 1,
            rounds: VecDeque::new(),
            first_round: 0,
            streams: FxHashMap::default(),
        }
    }

    pub(crate) fn add(&mut self, drafts: Vec<Draft>, made_us: u64) {
        let pending = |draft: Draft| {
            let stream = self.streams.entry(draft.slot).or_default();
            let first = stream.next_sequence;
            stream.next_sequence += draft.records;
            Pending {
                sequences: first..stream.next_sequence,
                sequenced: stream.number(self.producer_id, draft.records),
                draft,
                state: State::Unsent,
                wire_bytes: 0,
                attempts: 0,
                may_be_stored: false,
            }
        };
        let batches = drafts.into_iter().map(pending).collect();
        self.rounds.push_back(Round { batches, made_us });
    }

    /// Records the broker's answer for a batch. Returns whether it is an acknowledgement.
    pub(crate) fn answer(&mut self, round: usize, batch: usize, error: ErrorCode) -> bool {
        let batch = &mut self.rounds[round].batches[batch];
        // Older brokers answer a retry of a stored batch with DUPLICATE_SEQUENCE_NUMBER.
        let is_stored = matches!(error, ErrorCode::NONE | ErrorCode::DUPLICATE_SEQUENCE_NUMBER);
        batch.state = if is_stored { State::Settled } else { State::Failed(error) };
        batch.may_be_stored |= match error {
            ErrorCode::REQUEST_TIMED_OUT
            | ErrorCode::NETWORK_EXCEPTION
            | ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND
            | ErrorCode::KAFKA_STORAGE_ERROR
            | ErrorCode::UNKNOWN_SERVER_ERROR => true,
            // A broker can lose leadership between its append and its reply only if it waits for
            // replicas.
            ErrorCode::NOT_LEADER_OR_FOLLOWER | ErrorCode::UNKNOWN_TOPIC_OR_PARTITION => {
                self.waits_for_replicas
            }
            _ => is_stored,
        };
        let stream = self.streams.get_mut(&batch.draft.slot).expect("it was added");
        if batch.may_be_stored {
            stream.stored_until = stream.stored_until.max(batch.sequences.end);
        }
        match stream.acknowledged.last_mut() {
            _ if !is_stored => {}
            Some(last) if last.end == batch.sequences.start => last.end = batch.sequences.end,
            _ => stream.acknowledged.push(batch.sequences.clone()),
        }
        is_stored
    }

    /// Fails the batches that were in flight on a broken link.
    pub(crate) fn disconnect(&mut self, link: usize) {
        for round in 0..self.rounds.len() {
            for batch in 0..self.rounds[round].batches.len() {
                if self.rounds[round].batches[batch].state == State::Sent(link) {
                    self.answer(round, batch, ErrorCode::NETWORK_EXCEPTION);
                }
            }
        }
    }

    /// Drops the oldest rounds that are settled.
    pub(crate) fn drop_settled(&mut self) {
        let is_settled =
            |round: &Round| round.batches.iter().all(|batch| batch.state == State::Settled);
        while self.rounds.front().is_some_and(is_settled) {
            self.rounds.pop_front();
            self.first_round += 1;
        }
    }

    /// Marks each failed batch for a retry, or gives it up. No request may be in flight.
    pub(crate) fn plan_retries(&mut self, mut give_up: impl FnMut(&Pending)) {
        let (mut seen, mut restarted) = (FxHashSet::default(), FxHashSet::default());
        for batch in self.rounds.iter_mut().flat_map(|round| &mut round.batches) {
            let State::Failed(error) = batch.state else { continue };
            let (slot, is_first) = (batch.draft.slot, seen.insert(batch.draft.slot));
            let stream = self.streams.get_mut(&slot).expect("it was added");
            // These errors are expected after an earlier batch failed. For a partition's first
            // failed batch, they mean that the broker has lost the producer's state.
            let is_out_of_step = matches!(
                error,
                ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER | ErrorCode::UNKNOWN_PRODUCER_ID
            );
            let is_final = !error.is_retriable() && !is_out_of_step;
            if is_first && !error.is_retriable() && self.producer_id.is_some() {
                (stream.epoch, stream.next_wire_sequence) = (stream.epoch.saturating_add(1), 0);
                restarted.insert(slot);
            }
            let is_recognised = self.producer_id.is_some() && !restarted.contains(&slot);
            let is_safe = is_recognised || stream.stored_until <= batch.sequences.start;
            // Giving up a batch behind others would leave a gap in the idempotent sequence.
            if !is_safe || (is_final && (is_first || !is_recognised)) {
                batch.state = State::Settled;
                give_up(batch);
                continue;
            }
            batch.state = State::Unsent;
            if !is_recognised {
                batch.sequenced = stream.number(self.producer_id, batch.draft.records);
            }
        }
        self.drop_settled();
    }

    /// Gives up what is left, and returns each slot's acknowledged sequence numbers.
    pub(crate) fn close(
        self,
        mut give_up: impl FnMut(&Pending),
    ) -> impl Iterator<Item = (usize, Range<u64>)> {
        for mut batch in self.rounds.into_iter().flat_map(|round| round.batches) {
            batch.may_be_stored |= matches!(batch.state, State::Sent(_));
            if batch.state != State::Settled {
                give_up(&batch);
            }
        }
        let ranges = |(slot, stream): (usize, Stream)| {
            stream.acknowledged.into_iter().map(move |range| (slot, range))
        };
        self.streams.into_iter().flat_map(ranges)
    }
}

#[cfg(test)]
mod tests;
