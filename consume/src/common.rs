//! State that consumers share, across threads and within one, and what each reports.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, MutexGuard, OnceLock};

use linerate_client::{Clock, Route};
use linerate_metrics::{Meter, Verification};

use crate::parser::Parser;
use crate::plan::{Goal, Plan};
use crate::sink::{SharedSink, Sink};
use crate::stopwatch::Stopwatch;
use crate::verified_counts::VerifiedCounts;

pub(crate) struct Common {
    pub(crate) plan: Plan,
    pub(crate) route: Arc<Route>,
    pub(crate) clock: Clock,
    pub(crate) pause_us: OnceLock<Range<u64>>,
    pub(crate) goal: OnceLock<Goal>,
    /// How many offsets have been consumed, by subscription and then by slot.
    pub(crate) consumed: Arc<[AtomicU64]>,
    pub(crate) sink: OnceLock<SharedSink>,
    pub(crate) verified_counts: Arc<VerifiedCounts>,
    /// The process time no longer applies.
    pub(crate) skips_work: AtomicBool,
    pub(crate) stopped: AtomicBool,
    pub(crate) has_given_up: AtomicBool,
}

impl Common {
    pub(crate) fn stop(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }

    pub(crate) fn sink(&self) -> Option<MutexGuard<'_, dyn Sink + 'static>> {
        self.sink.get().map(|sink| sink.lock().expect("a panic ends the process"))
    }

    /// Lets the sink do its periodic work. If it can take no more records, the consumers stop.
    pub(crate) fn poll_sink(&self, meter: &mut Meter, is_last: bool) {
        if self.sink().is_some_and(|mut sink| !sink.commit_if_due(meter, is_last)) {
            self.stopped.store(true, Ordering::Relaxed);
            self.has_given_up.store(true, Ordering::Relaxed);
        }
    }

    pub(crate) fn topic_of(&self, slot: usize) -> &str {
        &self.route.topics[self.route.locate(slot).0].name
    }

    /// Whether the records go to a sink that nothing verifies afterwards.
    pub(crate) fn has_unverified_sink(&self) -> bool {
        self.sink().is_some_and(|sink| sink.overlap(self.plan.slots.start).is_some())
    }

    pub(crate) fn name_of(&self, (topic, partition): (usize, i32)) -> String {
        match (&self.route.topics[..], self.route.topics.get(topic)) {
            ([_], Some(_)) => format!("partition {partition}"),
            (_, Some(topic)) => format!("{}, partition {partition}", topic.name),
            (_, None) => format!("topic number {topic}, partition {partition}"),
        }
    }
}

/// What the consumers on one thread share.
pub(crate) struct ThreadState {
    pub(crate) meter: Meter,
    pub(crate) parser: Option<Parser>,
    pub(crate) parsing: Stopwatch,
}

/// What one consumer found.
#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) verification: Verification,
    pub(crate) fatal_error: Option<String>,
    pub(crate) first_error: Option<String>,
    pub(crate) throttled_us: u64,
    pub(crate) connections: usize,
    /// By its application, if it has one.
    pub(crate) processed_records: u64,
    /// When the last partition caught up after the backlog pause. `u64::MAX` if one never did.
    pub(crate) caught_up_us: u64,
}
