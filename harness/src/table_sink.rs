//! Writes the records that a consumer reads to a table for each topic.

use linerate_client::{Clock, Route};
use linerate_consume::{Passed, Sink};
use linerate_export::{Backend, ExportError, TopicExport};
use linerate_metrics::{LatencyKind, Meter};
use linerate_results::ExportFacts;
use linerate_wire::Envelope;

use crate::machine::file_system_of;

pub(crate) struct TableSink {
    /// In the order of the route's topics. A measured run has one.
    pub(crate) topics: Vec<TopicExport>,
    /// Each slot's topic and partition.
    slots: Vec<(usize, usize)>,
    /// Once it has failed, nothing more is taken or committed.
    failure: Option<ExportError>,
    /// Only in a measured run.
    clock: Option<Clock>,
    /// The uncommitted rows' scheduled times, each with how many share it.
    waiting: Vec<(u64, u64)>,
    /// Whether records have come since `attend` was last called.
    has_new_records: bool,
    busy_until_us: u64,
}

impl TableSink {
    /// With a `clock`, it measures how long records take to become queryable.
    pub(crate) fn new(clock: Option<Clock>) -> Self {
        Self {
            topics: Vec::new(),
            slots: Vec::new(),
            failure: None,
            clock,
            waiting: Vec::new(),
            has_new_records: false,
            busy_until_us: 0,
        }
    }

    /// Call it before each consumer starts.
    pub(crate) fn route(&mut self, route: &Route) {
        let topics = route.topics.iter().enumerate();
        self.slots = topics
            .flat_map(|(number, topic)| {
                (0..topic.places.len()).map(move |partition| (number, partition))
            })
            .collect();
    }

    pub(crate) fn take_failure(&mut self) -> Option<ExportError> {
        self.failure.take()
    }

    pub(crate) fn facts(&self) -> ExportFacts {
        let export = self.topics[0].export();
        let summary = export.summary();
        let counters = summary.counters.without_tombstones();
        // Its reason may quote the record, and a result is made to be passed on.
        let place = summary.first_rejection.as_ref().and_then(|first| first.split(": ").next());
        ExportFacts {
            read: counters.read,
            written: counters.written,
            rejected: counters.rejected,
            first_rejection: place.map(str::to_owned),
            never_found: export.never_found(),
            commits: summary.commits,
            files: summary.files,
            stored_bytes: summary.stored_bytes,
            file_system: match export.target().backend() {
                Ok(Backend::Folder) | Err(_) => file_system_of(export.root()),
                Ok(other) => other.name().to_owned(),
            },
        }
    }

    fn commit_if_due(&mut self, topic: usize, meter: &mut Meter, is_last: bool) {
        let export = self.topics[topic].export();
        let began_us = self.clock.map(|clock| clock.now_us());
        let is_due = export.is_due();
        let early = export.due_in().unwrap_or_default();
        if std::mem::take(&mut self.has_new_records) {
            self.busy_until_us = began_us.unwrap_or(0);
        }
        if (is_due || is_last)
            && self.attempt(topic, TopicExport::commit).is_some()
            && let Some((began_us, clock)) = began_us.zip(self.clock)
        {
            let now_us = clock.now_us();
            // A window that lasts until the last record has ended includes this commit, but not
            // the idle fetch that told the consumer of its end.
            meter.tick(now_us);
            if !self.waiting.is_empty() {
                let idle_us = if is_last { began_us - self.busy_until_us } else { 0 };
                meter.transferred(now_us - idle_us, 0, 0, 0);
            }
            // The end of a run must not make its last records look quicker than the rest.
            let is_early = !is_due && meter.window().kind != LatencyKind::Age;
            let done_us = now_us + if is_early { early.as_micros() as u64 } else { 0 };
            self.waiting
                .drain(..)
                .for_each(|(time_us, rows)| meter.latency(time_us, done_us, rows));
        }
    }

    #[inline]
    fn attempt<T>(
        &mut self,
        topic: usize,
        work: impl FnOnce(&mut TopicExport) -> Result<T, ExportError>,
    ) -> Option<T> {
        if self.failure.is_some() {
            return None;
        }
        work(&mut self.topics[topic]).map_err(|error| self.failure = Some(error)).ok()
    }
}

impl Sink for TableSink {
    fn record(&mut self, slot: usize, offset: i64, payload: &[u8], scheduled_us: Option<u64>) {
        self.whole_record(slot, offset, payload, scheduled_us, &Envelope::default());
    }

    fn whole_record(
        &mut self,
        slot: usize,
        offset: i64,
        payload: &[u8],
        scheduled_us: Option<u64>,
        envelope: &Envelope<'_>,
    ) {
        self.has_new_records = true;
        let (topic, partition) = self.slots[slot];
        let is_row = self
            .attempt(topic, |topic| topic.whole_record(partition, offset, payload, envelope))
            == Some(true);
        match (scheduled_us.filter(|_| is_row && self.clock.is_some()), self.waiting.last_mut()) {
            (Some(time_us), Some((last_us, rows))) if time_us == *last_us => *rows += 1,
            (Some(time_us), _) => self.waiting.push((time_us, 1)),
            (None, _) => {}
        }
    }

    fn passed(&mut self, slot: usize, end: i64, what: Passed) {
        let (topic, partition) = self.slots[slot];
        self.attempt(topic, |topic| {
            match what {
                Passed::Nothing => _ = topic.passed(partition, end),
                Passed::Expired => topic.expired(partition, end),
                Passed::Corrupt => topic.corrupt(partition, end)?,
            }
            Ok(())
        });
    }

    /// A measured run's verifier would take the overlap for duplicates, and checks the log itself.
    fn overlap(&self, slot: usize) -> Option<i64> {
        let (topic, partition) = self.slots[slot];
        self.clock.is_none().then(|| self.topics[topic].overlap(partition))
    }

    fn attend(&mut self, meter: &mut Meter, is_last: bool) -> bool {
        (0..self.topics.len()).for_each(|topic| self.commit_if_due(topic, meter, is_last));
        self.failure.is_none()
    }
}
