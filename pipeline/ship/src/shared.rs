//! What a shipper's topics have in common. They all run on one thread.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use linerate_client::LeaderLinks;

use crate::job::{Counts, Job, Observer};
use crate::state::State;

pub(crate) const PROGRESS_EVERY: Duration = Duration::from_millis(250);

pub(crate) struct Shared<'a> {
    pub(crate) job: &'a Job,
    pub(crate) host: String,
    pub(crate) links: LeaderLinks,
    pub(crate) state: RefCell<State>,
    pub(crate) is_stopped: Cell<bool>,
    progress: RefCell<Progress<'a>>,
}

struct Progress<'a> {
    observer: &'a mut dyn Observer,
    /// By category.
    counts: Vec<Counts>,
    /// The categories whose lines cannot be sent for now.
    waiting: BTreeSet<usize>,
    /// What has been said of the present outage, which often hits every topic alike.
    outage_warnings: BTreeSet<String>,
    report_at: Instant,
}

impl<'a> Shared<'a> {
    pub(crate) fn new(job: &'a Job, state: State, observer: &'a mut dyn Observer) -> Self {
        Self {
            job,
            host: state.host().to_owned(),
            links: LeaderLinks::default(),
            state: RefCell::new(state),
            is_stopped: Cell::new(false),
            progress: RefCell::new(Progress {
                observer,
                counts: vec![Counts::default(); job.categories.len()],
                waiting: BTreeSet::new(),
                outage_warnings: BTreeSet::new(),
                report_at: Instant::now(),
            }),
        }
    }

    pub(crate) fn warn(&self, message: &str) {
        self.progress.borrow_mut().observer.warn(message);
    }

    pub(crate) fn warn_of_outage(&self, message: String) {
        if self.progress.borrow_mut().outage_warnings.insert(message.clone()) {
            self.warn(&message);
        }
    }

    /// The category's lines go out again.
    pub(crate) fn end_outage(&self, category: usize, length: Duration) {
        let progress = &mut *self.progress.borrow_mut();
        progress.waiting.remove(&category);
        if progress.waiting.is_empty() && !std::mem::take(&mut progress.outage_warnings).is_empty()
        {
            progress.observer.warn(&format!("The brokers are back, after {} s.", length.as_secs()));
        }
    }

    pub(crate) fn update(&self, category: usize, counts: Counts, is_waiting: bool) {
        let progress = &mut *self.progress.borrow_mut();
        progress.counts[category] = counts;
        progress.waiting.extend(is_waiting.then_some(category));
    }

    pub(crate) fn report_if_due(&self) {
        if Instant::now() >= self.progress.borrow().report_at {
            self.is_stopped.set(!self.report() || self.is_stopped.get());
        }
    }

    /// Returns whether the observer wants it to go on.
    pub(crate) fn report(&self) -> bool {
        let progress = &mut *self.progress.borrow_mut();
        progress.report_at = Instant::now() + PROGRESS_EVERY;
        progress.observer.progress(&progress.counts, !progress.waiting.is_empty())
    }

    pub(crate) fn counts(&self) -> Vec<Counts> {
        self.progress.borrow().counts.clone()
    }
}
