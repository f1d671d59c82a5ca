//! Writes the records that a consumer reads to a table.

use linerate_client::Clock;
use linerate_consume::{Passed, Sink};
use linerate_export::{ExportError, TopicExport};
use linerate_results::{ExportFacts, LatencyKind, Meter};
use linerate_wire::Envelope;

use crate::machine::file_system_of;

pub(crate) struct TableSink {
    pub(crate) topic: TopicExport,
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
    pub(crate) fn new(topic: TopicExport, clock: Option<Clock>) -> Self {
        Self {
            topic,
            failure: None,
            clock,
            waiting: Vec::new(),
            has_new_records: false,
            busy_until_us: 0,
        }
    }

    pub(crate) fn take_failure(&mut self) -> Option<ExportError> {
        self.failure.take()
    }

    pub(crate) fn facts(&self) -> ExportFacts {
        let export = self.topic.export();
        let summary = export.summary();
        let counters = summary.counters.without_tombstones();
        ExportFacts {
            read: counters.read,
            written: counters.written,
            rejected: counters.rejected,
            first_rejection: summary.first_rejection.clone(),
            never_found: export.never_found(),
            commits: summary.commits,
            files: summary.files,
            stored_bytes: summary.stored_bytes,
            file_system: file_system_of(export.root()),
        }
    }

    #[inline]
    fn attempt<T>(
        &mut self,
        work: impl FnOnce(&mut TopicExport) -> Result<T, ExportError>,
    ) -> Option<T> {
        if self.failure.is_some() {
            return None;
        }
        work(&mut self.topic).map_err(|error| self.failure = Some(error)).ok()
    }
}

impl Sink for TableSink {
    fn record(&mut self, partition: usize, offset: i64, payload: &[u8], scheduled_us: Option<u64>) {
        self.whole_record(partition, offset, payload, scheduled_us, &Envelope::default());
    }

    fn whole_record(
        &mut self,
        partition: usize,
        offset: i64,
        payload: &[u8],
        scheduled_us: Option<u64>,
        envelope: &Envelope<'_>,
    ) {
        self.has_new_records = true;
        let is_row = self.attempt(|topic| topic.whole_record(partition, offset, payload, envelope))
            == Some(true);
        match (scheduled_us.filter(|_| is_row && self.clock.is_some()), self.waiting.last_mut()) {
            (Some(time_us), Some((last_us, rows))) if time_us == *last_us => *rows += 1,
            (Some(time_us), _) => self.waiting.push((time_us, 1)),
            (None, _) => {}
        }
    }

    fn passed(&mut self, partition: usize, end: i64, what: Passed) {
        self.attempt(|topic| {
            match what {
                Passed::Nothing => _ = topic.passed(partition, end),
                Passed::Expired => topic.expired(partition, end),
                Passed::Corrupt => topic.corrupt(partition, end)?,
            }
            Ok(())
        });
    }

    /// A measured run's verifier would take the overlap for duplicates, and checks the log itself.
    fn overlap(&self, partition: usize) -> Option<i64> {
        self.clock.is_none().then(|| self.topic.overlap(partition))
    }

    fn attend(&mut self, meter: &mut Meter, is_last: bool) -> bool {
        let (export, began_us) = (self.topic.export(), self.clock.map(|clock| clock.now_us()));
        let (is_due, early) = (export.is_due(), export.due_in().unwrap_or_default());
        if std::mem::take(&mut self.has_new_records) {
            self.busy_until_us = began_us.unwrap_or(0);
        }
        if (is_due || is_last)
            && self.attempt(TopicExport::commit).is_some()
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
        self.failure.is_none()
    }
}
