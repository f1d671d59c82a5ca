//! Times an export's commits, to measure how long records take to become queryable.

use linerate_client::Clock;
use linerate_consume::{Passed, Sink};
use linerate_export::{Export, TableSink};
use linerate_metrics::{LatencyKind, Meter};
use linerate_wire::Envelope;

/// Uncommitted rows that share a scheduled time.
struct Waiting {
    scheduled_us: u64,
    rows: u64,
}

pub(crate) struct TimedSink {
    /// It has one topic.
    pub(crate) table: TableSink,
    clock: Clock,
    waiting: Vec<Waiting>,
    /// Whether records have come since the last look for a commit.
    has_new_records: bool,
    busy_until_us: u64,
}

impl TimedSink {
    pub(crate) fn new(table: TableSink, clock: Clock) -> Self {
        Self { table, clock, waiting: Vec::new(), has_new_records: false, busy_until_us: 0 }
    }

    pub(crate) fn export(&self) -> &Export {
        self.table.topics[0].export()
    }
}

impl Sink for TimedSink {
    fn record(
        &mut self,
        slot: usize,
        offset: i64,
        payload: &[u8],
        scheduled_us: Option<u64>,
        envelope: &Envelope<'_>,
    ) {
        self.has_new_records = true;
        let is_row = self.table.take(slot, offset, payload, envelope);
        let Some(scheduled_us) = scheduled_us.filter(|_| is_row) else { return };
        match self.waiting.last_mut() {
            Some(last) if last.scheduled_us == scheduled_us => last.rows += 1,
            _ => self.waiting.push(Waiting { scheduled_us, rows: 1 }),
        }
    }

    fn passed(&mut self, slot: usize, end: i64, what: Passed) {
        self.table.passed(slot, end, what);
    }

    /// A run's verifier would take an overlap for duplicates, and checks the log itself.
    fn overlap(&self, _slot: usize) -> Option<i64> {
        None
    }

    fn commit_if_due(&mut self, meter: &mut Meter, is_last: bool) -> bool {
        let began_us = self.clock.now_us();
        let is_due = self.export().is_due();
        let early = self.export().due_in().unwrap_or_default();
        if std::mem::take(&mut self.has_new_records) {
            self.busy_until_us = began_us;
        }
        if !is_due && !is_last {
            return !self.table.has_failed();
        }
        if !self.table.commit(0) {
            return false;
        }
        let now_us = self.clock.now_us();
        // A window that lasts until the last record has ended includes this commit, but not the
        // idle fetch that told the consumer of its end.
        meter.tick(now_us);
        if !self.waiting.is_empty() {
            let idle_us = if is_last { began_us - self.busy_until_us } else { 0 };
            meter.transferred(now_us - idle_us, 0, 0, 0);
        }
        // The end of a run must not make its last records look quicker than the rest.
        let is_early = !is_due && meter.window().kind != LatencyKind::Age;
        let done_us = now_us + if is_early { early.as_micros() as u64 } else { 0 };
        for Waiting { scheduled_us, rows } in self.waiting.drain(..) {
            meter.latency(scheduled_us, done_us, rows);
        }
        true
    }
}
