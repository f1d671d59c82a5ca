//! The table, as the end of a consumer.

use linerate_client::Clock;
use linerate_consume::{Passed, Sink};
use linerate_export::{ExportError, TopicExport};
use linerate_results::{ExportFacts, Meter};

pub struct TableSink {
    pub(super) topic: TopicExport,
    /// After it, nothing more is taken or committed.
    failure: Option<ExportError>,
    /// Only in a measured run.
    clock: Option<Clock>,
    /// The uncommitted rows' scheduled times, each with how many share it.
    waiting: Vec<(u64, u64)>,
}

impl TableSink {
    /// With a `clock`, it measures how long records take to become queryable.
    pub fn new(topic: TopicExport, clock: Option<Clock>) -> Self {
        Self { topic, failure: None, clock, waiting: Vec::new() }
    }

    pub fn take_failure(&mut self) -> Option<ExportError> {
        self.failure.take()
    }

    pub fn facts(&self) -> ExportFacts {
        let export = self.topic.export();
        let summary = export.summary();
        ExportFacts {
            read: summary.counters.read,
            written: summary.counters.written,
            rejected: summary.counters.rejected.clone(),
            first_rejection: summary.first_rejection.clone(),
            never_found: export.never_found(),
            commits: summary.commits,
            files: summary.files,
            stored_bytes: summary.stored_bytes,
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
    fn record(&mut self, place: usize, offset: i64, payload: &[u8], scheduled_us: Option<u64>) {
        let is_row = self.attempt(|topic| topic.record(place, offset, payload)) == Some(true);
        match (scheduled_us.filter(|_| is_row && self.clock.is_some()), self.waiting.last_mut()) {
            (Some(time_us), Some((last_us, rows))) if time_us == *last_us => *rows += 1,
            (Some(time_us), _) => self.waiting.push((time_us, 1)),
            (None, _) => {}
        }
    }

    fn passed(&mut self, place: usize, end: i64, what: Passed) {
        self.attempt(|topic| {
            match what {
                Passed::Nothing => _ = topic.passed(place, end),
                Passed::Expired => topic.expired(place, end),
                Passed::Corrupt => topic.corrupt(place, end)?,
            }
            Ok(())
        });
    }

    fn attend(&mut self, meter: &mut Meter, is_last: bool) -> bool {
        if (is_last || self.topic.export().is_due())
            && self.attempt(TopicExport::commit).is_some()
            && let Some(now_us) = self.clock.map(|clock| clock.now_us())
        {
            // A window that lasts until the last record has ended includes this commit.
            meter.transferred(now_us, 0, 0, 0);
            self.waiting.drain(..).for_each(|(time_us, rows)| meter.latency(time_us, now_us, rows));
        }
        self.failure.is_none()
    }
}
