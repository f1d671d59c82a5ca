//! What stands for the application behind one consumer: the time that its work takes, and how far
//! it has got.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use linerate_client::sleep_until;

use crate::plan::Plan;
use crate::signal::Signal;

/// Records are timed in groups of about this much work.
const WORK_AT_ONCE: Duration = Duration::from_millis(1);
/// Beyond this, a poll's commit is joined with the one before.
const COMMITS_QUEUED_MAX: usize = 64;

/// The offset after the last processed record, by slot.
pub(crate) type Offsets = BTreeMap<usize, i64>;

pub(crate) struct Application {
    process_time: Duration,
    poll_records: u64,
    commits_each_poll: bool,
    /// All of a consumer's fetchers share one worker.
    busy_until: Cell<Instant>,
    /// How many it has been given.
    pub(crate) records: Cell<u64>,
    /// As of the last poll's end.
    pub(crate) processed: RefCell<Offsets>,
    /// What each poll has left to be committed, if it commits after every poll.
    pub(crate) commits: RefCell<VecDeque<Offsets>>,
    pub(crate) has_commit: Signal,
}

impl Application {
    /// `None` if records need only be verified.
    pub(crate) fn new(Plan { process_time, poll_records, group, .. }: &Plan) -> Option<Self> {
        (group.is_some() || !process_time.is_zero()).then(|| Self {
            process_time: *process_time,
            poll_records: *poll_records,
            commits_each_poll: group.as_ref().is_some_and(|group| group.commit_interval.is_zero()),
            busy_until: Cell::new(Instant::now()),
            records: Cell::new(0),
            processed: RefCell::default(),
            commits: RefCell::default(),
            has_commit: Signal::default(),
        })
    }

    pub(crate) fn takes_time(&self) -> bool {
        !self.process_time.is_zero()
    }

    /// A poll that takes no time and commits nothing needs no limit.
    pub(crate) fn poll_records(&self) -> u64 {
        if self.takes_time() || self.commits_each_poll { self.poll_records } else { u64::MAX }
    }

    pub(crate) fn records_at_once(&self) -> u64 {
        (WORK_AT_ONCE.div_duration_f64(self.process_time) as u64).max(1)
    }

    /// Ends when the work on so many records would.
    pub(crate) async fn work(&self, records: u64) {
        // A timer that fires a little late must not slow it down.
        let start = self.busy_until.get().max(Instant::now() - WORK_AT_ONCE);
        self.busy_until.set(start + self.process_time.mul_f64(records as f64));
        sleep_until(self.busy_until.get()).await;
    }

    pub(crate) fn end_poll(&self, offsets: Offsets) {
        self.processed.borrow_mut().extend(&offsets);
        if self.commits_each_poll && !offsets.is_empty() {
            let commits = &mut *self.commits.borrow_mut();
            if commits.len() < COMMITS_QUEUED_MAX {
                commits.push_back(Offsets::new());
            }
            commits.back_mut().expect("it has one by now").extend(offsets);
            self.has_commit.notify();
        }
    }
}
