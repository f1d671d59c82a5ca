//! What the producers on one thread share.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Poll, Waker};
use std::time::Duration;

use futures_lite::future;
use linerate_client::{Clock, Route, sleep, timeout};
use linerate_results::{AcknowledgedRange, Latencies, Meter, Window};
use linerate_wire::BatchBuilder;

use crate::hold_back::HoldBack;
use crate::plan::Plan;

const TICK: Duration = Duration::from_millis(50);
/// Short enough that consumers do not run dry while producers are held.
const HOLD_BACK_TICK: Duration = Duration::from_millis(2);
/// Longer than a consumer waits before it gives up. If it has not, the records are not coming.
const HOLD_US_MAX: u64 = 40_000_000;

/// What all threads share.
pub(crate) struct Common {
    pub(crate) plan: Arc<Plan>,
    pub(crate) route: Arc<Route>,
    pub(crate) clock: Clock,
    pub(crate) hold_back: Option<HoldBack>,
    pub(crate) is_stopped: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) acknowledged: Vec<AcknowledgedRange>,
    pub(crate) refused: u64,
    pub(crate) unknown: u64,
    pub(crate) unsent: u64,
    pub(crate) first_error: Option<String>,
    /// Why a producer gave up.
    pub(crate) breakdown: Option<String>,
    /// Summed over producers.
    pub(crate) held_back_us: u64,
    pub(crate) lateness: Latencies,
}

pub(crate) struct Worker {
    pub(crate) common: Arc<Common>,
    pub(crate) start_us: u64,
    pub(crate) window: Window,
    pub(crate) meter: RefCell<Meter>,
    pub(crate) builder: RefCell<BatchBuilder>,
    pub(crate) findings: RefCell<Findings>,
    /// When this thread learnt of a stop.
    pub(crate) stopped_us: Cell<Option<u64>>,
    /// One for each producer.
    wakers: RefCell<Vec<Waker>>,
    /// Producers that wait for the consumers, by partition.
    held: RefCell<BTreeMap<usize, VecDeque<Waker>>>,
}

impl Worker {
    pub(crate) fn new(common: Arc<Common>, start_us: u64, meter: Meter) -> Self {
        Self {
            builder: RefCell::new(BatchBuilder::new(common.plan.compression)),
            common,
            start_us,
            window: meter.window(),
            meter: RefCell::new(meter),
            findings: RefCell::default(),
            stopped_us: Cell::new(None),
            wakers: RefCell::default(),
            held: RefCell::default(),
        }
    }

    /// Has the calling task woken when the run is stopped.
    pub(crate) async fn enrol(&self) {
        let waker = future::poll_fn(|context| Poll::Ready(context.waker().clone())).await;
        self.wakers.borrow_mut().push(waker);
    }

    pub(crate) fn may_send(&self, partition: usize) -> bool {
        self.common.hold_back.as_ref().is_none_or(|hold_back| hold_back.room(partition) > 0)
    }

    /// Ends when the calling task is next woken, which a tick does once there is room.
    pub(crate) async fn wait_for_room(&self, partition: usize) {
        let (since_us, mut is_queued) = (self.common.clock.now_us(), false);
        let woken = future::poll_fn(|context| {
            if std::mem::replace(&mut is_queued, true) {
                return Poll::Ready(());
            }
            self.held.borrow_mut().entry(partition).or_default().push_back(context.waker().clone());
            Poll::Pending
        });
        let (clock, limit_us) = (self.common.clock, since_us + HOLD_US_MAX);
        timeout(clock.instant(limit_us), woken).await;
        let now_us = clock.now_us();
        if let Some(hold_back) = self.common.hold_back.as_ref().filter(|_| now_us >= limit_us) {
            hold_back.write_off(partition);
        }
        self.findings.borrow_mut().held_back_us += self.window.overlap_us(since_us..now_us);
    }

    pub(crate) async fn tick_forever(&self) {
        let common = &*self.common;
        let batch_records =
            (common.plan.batch_bytes as f64 / common.plan.payloads.mean_bytes()).max(1.0) as u64;
        loop {
            sleep(if common.hold_back.is_some() { HOLD_BACK_TICK } else { TICK }).await;
            let now_us = common.clock.now_us();
            self.meter.borrow_mut().tick(now_us);
            if self.stopped_us.get().is_none() && common.is_stopped.load(Ordering::Relaxed) {
                self.stopped_us.set(Some(now_us));
                self.wakers.take().into_iter().for_each(Waker::wake);
            }
            if let Some(hold_back) = &common.hold_back {
                self.held.borrow_mut().retain(|partition, held| {
                    let batches = hold_back.room(*partition).div_ceil(batch_records);
                    held.drain(..held.len().min(batches as usize)).for_each(Waker::wake);
                    !held.is_empty()
                });
            }
        }
    }
}
