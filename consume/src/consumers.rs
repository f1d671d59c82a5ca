//! The consumers' threads: connect, start together, read to a goal, and hand in their findings.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_lite::FutureExt;
use linerate_client::{ClientError, Clock, Connection, Gate, Route, Workers, sleep, spawn};
use linerate_results::{AcknowledgedRange, Ledger, Meter, Verification};

use crate::reader::Reader;
use crate::verifier::Verifier;

/// Its threads are called this, a dash and a number.
pub const THREAD_NAME: &str = "consume";
const TICK: Duration = Duration::from_millis(50);

/// Consumers share the topic: number `n` reads every partition `p` with `p % consumers == n`.
pub struct Plan {
    pub consumers: usize,
    /// For each partition in each fetch.
    pub fetch_bytes: i32,
    /// By partition.
    pub starts: Vec<i64>,
    /// Whether all before `starts` has expired, and not just been left out.
    pub is_from_log_start: bool,
    /// If set, the only run whose records are checked.
    pub run: Option<u32>,
    /// Until then, each pass is followed by another.
    pub repeat_until_us: Option<u64>,
}

/// Where reading ends, and what must have been read by then.
pub struct Goal {
    /// By partition, if the cluster could be asked.
    ends: Option<Vec<i64>>,
    acknowledged: Option<BTreeMap<u32, Vec<AcknowledgedRange>>>,
}

impl Goal {
    pub fn new(ends: Option<Vec<i64>>, ledger: Option<&Ledger>) -> Self {
        let by_partition = |ledger: &Ledger| {
            let mut ranges = BTreeMap::<_, Vec<_>>::new();
            ledger
                .ranges
                .iter()
                .for_each(|range| ranges.entry(range.partition).or_default().push(*range));
            ranges
        };
        Self { ends, acknowledged: ledger.map(by_partition) }
    }

    pub(crate) fn end_of(&self, partition: i32) -> Option<i64> {
        self.ends.as_ref().map(|ends| ends[partition as usize])
    }

    pub(crate) fn acknowledged_in(&self, partition: i32) -> Option<&[AcknowledgedRange]> {
        Some(self.acknowledged.as_ref()?.get(&(partition as u32)).map_or(&[], Vec::as_slice))
    }
}

pub(crate) struct Common {
    pub(crate) plan: Plan,
    pub(crate) route: Arc<Route>,
    pub(crate) clock: Clock,
    pub(crate) goal: OnceLock<Goal>,
    pub(crate) consumed: Arc<[AtomicU64]>,
    stopped: AtomicBool,
    has_given_up: AtomicBool,
}

impl Common {
    pub(crate) fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }
}

pub struct Consumed {
    pub verification: Verification,
    /// Why a consumer gave up, if one did.
    pub breakdown: Option<String>,
}

pub struct Consumers {
    common: Arc<Common>,
    workers: Workers<Meter, Vec<Consumed>>,
}

impl Consumers {
    /// Returns once every consumer is connected. There is a thread for each of `cores`.
    pub fn connect(
        plan: Plan,
        route: Arc<Route>,
        cores: &[usize],
        clock: Clock,
    ) -> Result<Self, ClientError> {
        let common = Arc::new(Common {
            plan,
            consumed: route.leaders.iter().map(|_| AtomicU64::new(0)).collect(),
            route,
            clock,
            goal: OnceLock::new(),
            stopped: AtomicBool::new(false),
            has_given_up: AtomicBool::new(false),
        });
        let (shared, threads) = (Arc::clone(&common), cores.len());
        let workers = Workers::spawn(THREAD_NAME, cores, async move |index, gate| {
            let consumers = (index..shared.plan.consumers).step_by(threads).collect();
            work(shared, consumers, gate).await
        })?;
        Ok(Self { common, workers })
    }

    /// Counts the offsets that have been passed in each partition.
    pub fn progress(&self) -> Arc<[AtomicU64]> {
        Arc::clone(&self.common.consumed)
    }

    /// Each thread takes a meter. Until they have a goal, they follow the topic.
    pub fn start(&mut self, meter: impl FnMut() -> Meter) {
        self.workers.start(meter);
    }

    pub fn set_goal(&self, goal: Goal) {
        assert!(self.common.goal.set(goal).is_ok(), "consumers have one goal");
    }

    /// Ends them where they are.
    pub fn stop(&self) {
        self.common.stopped.store(true, Ordering::Relaxed);
    }

    /// Whether any of them has, after which the run cannot pass.
    pub fn has_given_up(&self) -> bool {
        self.common.has_given_up.load(Ordering::Relaxed)
    }

    pub fn is_finished(&self) -> bool {
        self.workers.is_finished()
    }

    pub fn join(self) -> Result<Consumed, ClientError> {
        let parts = Vec::from_iter(self.workers.join()?.into_iter().flatten());
        let passes = parts
            .iter()
            .filter(|part| part.verification.received > 0)
            .map(|part| part.verification.passes)
            .min();
        let mut all = Consumed {
            verification: Verification { passes: passes.unwrap_or(1), ..Default::default() },
            breakdown: None,
        };
        for part in parts {
            all.verification.add(part.verification);
            all.breakdown = all.breakdown.or(part.breakdown);
        }
        // What was acknowledged in a partition that this topic lacks is lost too.
        let ledger = self.common.goal.get().and_then(|goal| goal.acknowledged.as_ref());
        for (partition, ranges) in ledger
            .into_iter()
            .flat_map(|ledger| ledger.range(self.common.route.leaders.len() as u32..))
        {
            all.verification.add(
                Verifier::new(*partition as i32, self.common.plan.run, 0)
                    .finish(Some(ranges), Some(0)),
            );
        }
        Ok(all)
    }
}

async fn work(
    common: Arc<Common>,
    consumers: Vec<usize>,
    gate: Gate<Meter>,
) -> Result<Vec<Consumed>, ClientError> {
    let mut assignments = Vec::new();
    for consumer in consumers {
        let partitions = (consumer..common.route.leaders.len()).step_by(common.plan.consumers);
        for (broker, indexes) in common.route.group_by_leader(partitions) {
            assignments.push((Arc::clone(broker), indexes, Connection::open(broker).await?));
        }
    }
    let meter = Rc::new(RefCell::new(gate.pass()?));
    let tasks = Vec::from_iter(assignments.into_iter().map(|(broker, indexes, connection)| {
        let (common, meter) = (Arc::clone(&common), Rc::clone(&meter));
        spawn(async move {
            let ending = Reader::new(&common, &meter, &broker, connection).run(&indexes).await;
            common.has_given_up.fetch_or(!matches!(ending, Ok((_, None))), Ordering::Relaxed);
            ending
        })
    }));
    let all = async {
        let mut parts = Vec::new();
        for task in tasks {
            let (verification, breakdown) = task.await?;
            parts.push(Consumed { verification, breakdown });
        }
        Ok(parts)
    };
    let ticks = async {
        loop {
            sleep(TICK).await;
            meter.borrow_mut().tick(common.clock.now_us());
        }
    };
    all.or(ticks).await
}
