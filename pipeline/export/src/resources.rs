//! The threads and the memory that all tables of one export share.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crossbeam_channel::{Receiver, Sender, bounded};

/// The reader cannot keep more than this many busy.
pub const THREADS_MAX: usize = 8;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Debug)]
pub(crate) struct Resources {
    threads: usize,
    jobs: Sender<Job>,
    tables: AtomicUsize,
}

impl Resources {
    /// With one thread, the caller's does all the work. Further threads end when this is dropped.
    pub(crate) fn new(threads: usize) -> Self {
        let threads = threads.clamp(1, THREADS_MAX);
        let (jobs, queue) = bounded::<Job>(2 * threads);
        for _ in 0..if threads > 1 { threads } else { 0 } {
            let queue = queue.clone();
            thread::spawn(move || queue.into_iter().for_each(|job| job()));
        }
        Self { threads, jobs, tables: AtomicUsize::new(0) }
    }

    #[inline]
    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    pub(crate) fn add_table(&self) {
        self.tables.fetch_add(1, Ordering::Relaxed);
    }

    /// One table's part of a budget.
    #[inline]
    pub(crate) fn share_of(&self, budget: usize) -> usize {
        match self.tables.load(Ordering::Relaxed) {
            0 | 1 => budget,
            tables => budget.div_ceil(tables),
        }
    }

    /// Gives `work` to a thread, and waits if all have work queued. It needs more than one thread.
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Receiver<T> {
        let (done, outcome) = bounded(1);
        // After an error nobody waits for the outcome.
        self.jobs.send(Box::new(move || _ = done.send(work()))).expect("the threads are running");
        outcome
    }
}

/// Does `work` on up to `threads` items at once, and stops at an error. Results come in any order.
pub(crate) fn map_concurrently<T: Send, U: Send, E: Send>(
    items: Vec<T>,
    threads: usize,
    work: impl Fn(T) -> Result<U, E> + Sync,
) -> Result<Vec<U>, E> {
    const NO_PANIC: &str = "a panic ends the process";
    let threads = threads.min(items.len());
    let items = Mutex::new(items.into_iter());
    let take_turns = || {
        let results = std::iter::from_fn(|| items.lock().expect(NO_PANIC).next()).map(&work);
        results
            .collect::<Result<Vec<U>, E>>()
            .inspect_err(|_| *items.lock().expect(NO_PANIC) = Default::default())
    };
    thread::scope(|scope| {
        let others = Vec::from_iter((1..threads).map(|_| scope.spawn(take_turns)));
        let mut results = take_turns()?;
        for other in others {
            results.extend(other.join().expect(NO_PANIC)?);
        }
        Ok(results)
    })
}
