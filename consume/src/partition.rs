//! One subscription's progress through one partition. It moves from fetcher to fetcher as the
//! partition's leader changes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use linerate_client::{BackOff, Broker, Isolation};
use linerate_metrics::Verification;

use crate::common::{Common, Findings};
use crate::offset_check::{OffsetCheck, Rejection};
use crate::verifier::Verifier;

/// How long a leader's choice of replica holds, as Java's `metadata.max.age.ms`.
const REPLICA_LEASE: Duration = Duration::from_secs(300);

pub(crate) struct Partition {
    pub(crate) slot: usize,
    pub(crate) position: i64,
    /// The highest position before a rewind for [`crate::Sink::overlap`].
    pub(crate) furthest: i64,
    /// The offset in the fetch that is in flight.
    pub(crate) asked: Option<i64>,
    /// The log is known to reach this far.
    pub(crate) log_end: i64,
    pub(crate) offset_check: OffsetCheck,
    /// Since when fetches have brought no progress though the broker has more, and the last
    /// rejection.
    pub(crate) stuck: Option<(Instant, Option<Rejection>)>,
    /// It has reached an open transaction, and the log goes on behind that.
    pub(crate) is_behind_transaction: bool,
    pub(crate) verifier: Verifier,
    /// Set from a failure until the partition is next served.
    pub(crate) outage: Option<Outage>,
    /// When it first caught up after the backlog pause.
    pub(crate) caught_up_us: Option<u64>,
    /// In a group, the records below this have been verified, by whichever member.
    pub(crate) verified_until: i64,
    /// The records below this are for members that are not linerate's.
    pub(crate) others_until: i64,
    pub(crate) redelivered: u64,
    pub(crate) read_by_others: u64,
    /// The follower that the leader has sent it to, and when.
    pub(crate) replica: Option<(Arc<Broker>, Instant)>,
}

pub(crate) struct Outage {
    pub(crate) since: Instant,
    pub(crate) retry_at: Instant,
    back_off: BackOff,
}

impl Partition {
    pub(crate) fn new(common: &Common, slot: usize) -> Self {
        let plan = &common.plan;
        let (topic, index) = common.route.locate(slot);
        let position = plan.starts[slot];
        let verifier = Verifier::new(common.name_of((topic, index)), Arc::clone(&plan.runs))
            .starting_at(position, plan.before)
            .compacted(plan.is_compacted[topic])
            .one_of(plan.slots.len());
        let offset_check = OffsetCheck::new(plan.is_compacted[topic]);
        Self {
            slot,
            position,
            furthest: position,
            asked: None,
            log_end: position,
            offset_check,
            stuck: None,
            is_behind_transaction: false,
            verifier,
            outage: None,
            caught_up_us: None,
            verified_until: position,
            others_until: position,
            redelivered: 0,
            read_by_others: 0,
            replica: None,
        }
    }

    pub(crate) fn end(&self, common: &Common) -> Option<i64> {
        common.goal.get()?.end_of(self.slot)
    }

    pub(crate) fn is_unfinished(&self, common: &Common) -> bool {
        self.end(common).is_none_or(|end| self.position < end)
    }

    pub(crate) fn go_back_to(&mut self, offset: i64) {
        self.furthest = self.furthest.max(self.position);
        self.position = self.position.min(offset);
    }

    pub(crate) fn replica(&self) -> Option<&Arc<Broker>> {
        self.replica.as_ref().map(|(replica, _)| replica)
    }

    /// Returns whether it has to go back to its leader now.
    pub(crate) fn end_expired_lease(&mut self) -> bool {
        self.replica.take_if(|(_, since)| since.elapsed() > REPLICA_LEASE).is_some()
    }

    pub(crate) fn fail(&mut self) {
        self.replica = None;
        let now = Instant::now();
        let outage = self.outage.get_or_insert(Outage {
            since: now,
            retry_at: now,
            back_off: BackOff::default(),
        });
        outage.retry_at = now + outage.back_off.next_wait();
    }

    /// Adds what was found to `found`, except the verification, which it returns.
    pub(crate) fn finish(self, common: &Common, found: &mut Findings) -> Verification {
        found.caught_up_us = found.caught_up_us.max(self.caught_up_us.unwrap_or(u64::MAX));
        if let Some(fault) = self
            .verifier
            .aborted_records_read()
            .filter(|_| common.plan.isolation == Isolation::ReadCommitted)
        {
            found.fatal_error.get_or_insert(fault);
        }
        let partition = common.route.locate(self.slot);
        let goal = common.goal.get();
        let acknowledged = goal.and_then(|goal| goal.acknowledged_in(partition));
        let placement = goal.and_then(|goal| goal.placements.get(&partition).copied());
        let unread = self.end(common).map(|end| end.saturating_sub(self.position).max(0) as u64);
        self.verifier.acknowledged_at(placement).finish(acknowledged, unread)
    }
}
