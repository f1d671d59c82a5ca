//! The consumer threads: they connect, start together, read to a goal and return their findings.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_lite::FutureExt;
use linerate_client::{ClientError, Clock, Gate, Route, Workers, sleep, spawn};
use linerate_metrics::{Backlog, ConsumerFacts, Meter, Parsed, Verification};

use crate::common::{Common, Findings, ThreadState};
use crate::consumer::Consumer;
use crate::parser::Parser;
use crate::plan::{FetchSettings, Goal, Plan};
use crate::sink::SharedSink;
use crate::stopwatch::Stopwatch;
use crate::verifier::Verifier;

/// The prefix of the threads' names, as in `consume-0`.
pub const THREAD_NAME: &str = "consume";
const TICK: Duration = Duration::from_millis(50);

/// What one thread returns.
type Report = (Vec<Findings>, Option<(Parsed, Stopwatch)>);

pub struct Consumed {
    pub verification: Verification,
    pub facts: ConsumerFacts,
    /// How many offsets the first subscription consumed, by partition slot.
    pub passed: Vec<u64>,
    /// Why a consumer gave up, if one did.
    pub breakdown: Option<String>,
}

pub struct Consumers {
    common: Arc<Common>,
    workers: Workers<Meter, Report>,
}

impl Consumers {
    /// Returns once every consumer is connected. There is a thread for each of `cores`.
    pub fn connect(
        plan: Plan,
        route: Arc<Route>,
        cores: &[usize],
        clock: Clock,
    ) -> Result<Self, ClientError> {
        Self::connect_with(plan, FetchSettings::default(), route, cores, clock)
    }

    /// Like [`Self::connect`], with further settings.
    pub fn connect_with(
        plan: Plan,
        fetching: FetchSettings,
        route: Arc<Route>,
        cores: &[usize],
        clock: Clock,
    ) -> Result<Self, ClientError> {
        let common = Arc::new(Common {
            consumed: (0..plan.subscriptions * plan.starts.len())
                .map(|_| AtomicU64::new(0))
                .collect(),
            plan,
            fetching,
            route,
            clock,
            pause_us: OnceLock::new(),
            goal: OnceLock::new(),
            sink: OnceLock::new(),
            stopped: AtomicBool::new(false),
            has_given_up: AtomicBool::new(false),
        });
        let (shared, threads) = (Arc::clone(&common), cores.len());
        let workers = Workers::spawn(THREAD_NAME, cores, async move |index, gate| {
            let numbers = (index..shared.plan.subscriptions * shared.plan.consumers)
                .step_by(threads)
                .collect();
            work(shared, numbers, gate).await
        })?;
        Ok(Self { common, workers })
    }

    /// Live counts of consumed offsets, by subscription and then by partition slot.
    pub fn progress(&self) -> Arc<[AtomicU64]> {
        Arc::clone(&self.common.consumed)
    }

    /// The consumers fetch nothing during this time, so that a backlog builds.
    pub fn pause(&self, during_us: Range<u64>) {
        assert!(self.common.pause_us.set(during_us).is_ok(), "consumers pause once");
    }

    /// Sends verified records to `sink`. Call it before [`Self::start`].
    pub fn set_sink(&self, sink: SharedSink) {
        assert!(self.common.sink.set(sink).is_ok(), "consumers have one sink");
    }

    /// The earlier name of [`Self::set_sink`].
    pub fn hand_on_to(&self, sink: SharedSink) {
        self.set_sink(sink);
    }

    /// Starts the consumers, with a meter for each thread. Until a goal is set, they tail the
    /// topics.
    pub fn start(&mut self, meter: impl FnMut() -> Meter) {
        self.workers.start(meter);
    }

    pub fn set_goal(&self, goal: Goal) {
        assert!(self.common.goal.set(goal).is_ok(), "consumers have one goal");
    }

    /// Stops the consumers without waiting for them to reach their goal.
    pub fn stop(&self) {
        self.common.stopped.store(true, Ordering::Relaxed);
    }

    /// Whether any consumer has given up, after which the run cannot pass.
    pub fn has_given_up(&self) -> bool {
        self.common.has_given_up.load(Ordering::Relaxed)
    }

    pub fn is_finished(&self) -> bool {
        self.workers.is_finished()
    }

    pub fn join(self) -> Result<Consumed, ClientError> {
        let Self { common, workers } = self;
        let (parts, parsed): (Vec<_>, Vec<_>) = workers.join()?.into_iter().unzip();
        let parts = Vec::from_iter(parts.into_iter().flatten());
        let parsed = parsed.into_iter().flatten().reduce(|a, b| (a.0.plus(b.0), a.1.plus(b.1)));
        let reading = parts.iter().map(|part| &part.verification).filter(|part| part.received > 0);
        let mut all = Findings::default();
        all.verification.passes = reading.map(|part| part.passes).min().unwrap_or(1);
        for part in parts {
            all.verification.add(part.verification);
            all.fatal_error = all.fatal_error.or(part.fatal_error);
            all.first_error = all.first_error.or(part.first_error);
            all.throttled_us = all.throttled_us.max(part.throttled_us);
            all.connections += part.connections;
            all.caught_up_us = all.caught_up_us.max(part.caught_up_us);
        }
        let subscriptions = common.plan.subscriptions;
        (0..subscriptions).for_each(|_| add_lost_partitions(&common, &mut all.verification));
        all.verification.acknowledged /= subscriptions as u64;
        let seconds = |time_us: u64| time_us as f64 / 1e6;
        let backlog = common.pause_us.get().map(|pause| Backlog {
            build_seconds: seconds(pause.end - pause.start),
            drain_seconds: (all.caught_up_us < u64::MAX)
                .then(|| seconds(all.caught_up_us - pause.end)),
        });
        let Findings { verification, fatal_error, first_error, throttled_us, connections, .. } =
            all;
        let facts = ConsumerFacts {
            subscriptions,
            first_error,
            throttled_seconds: seconds(throttled_us),
            backlog,
            parsed: parsed.map(|(counts, _)| counts),
            parse_ns_per_record: parsed.and_then(|(_, stopwatch)| stopwatch.mean_ns()),
            connections,
        };
        let passed = common.consumed[..common.plan.starts.len()].iter();
        let passed = passed.map(|count| count.load(Ordering::Relaxed)).collect();
        Ok(Consumed { verification, facts, passed, breakdown: fatal_error })
    }
}

/// Counts records as lost if they were acknowledged in a partition that no longer exists.
fn add_lost_partitions(common: &Common, verification: &mut Verification) {
    let acknowledged = common.goal.get().and_then(|goal| goal.acknowledged.as_ref());
    for (&(topic, partition), ranges) in acknowledged.into_iter().flatten() {
        if common
            .route
            .topics
            .get(topic)
            .is_none_or(|topic| partition as usize >= topic.places.len())
        {
            let nothing_read = Verifier::new(common.name_of((topic, partition)), common.plan.run);
            verification.add(nothing_read.finish(Some(ranges), Some(0)));
        }
    }
}

async fn work(
    common: Arc<Common>,
    numbers: Vec<usize>,
    gate: Gate<Meter>,
) -> Result<Report, ClientError> {
    let mut consumers = Vec::new();
    for number in numbers {
        consumers.push(Consumer::connect(Arc::clone(&common), number).await?);
    }
    let parser = common.plan.parse.as_ref().map(|(how, paths)| Parser::new(*how, paths));
    let thread_state = Rc::new(RefCell::new(ThreadState {
        parser,
        parsing: Stopwatch::default(),
        meter: gate.pass()?,
    }));
    let tasks = Vec::from_iter(consumers.into_iter().map(|consumer| {
        let (common, thread_state) = (Arc::clone(&common), Rc::clone(&thread_state));
        spawn(async move {
            let ending = consumer.run(thread_state).await;
            let is_sound = matches!(ending, Ok(Findings { fatal_error: None, .. }));
            common.has_given_up.fetch_or(!is_sound, Ordering::Relaxed);
            ending
        })
    }));
    let all = async {
        let mut parts = Vec::new();
        for task in tasks {
            parts.push(task.await?);
        }
        let thread_state = thread_state.borrow();
        Ok((
            parts,
            thread_state.parser.as_ref().map(|parser| (parser.counts(), thread_state.parsing)),
        ))
    };
    let ticks = async {
        loop {
            sleep(TICK).await;
            let meter = &mut thread_state.borrow_mut().meter;
            meter.tick(common.clock.now_us());
            common.poll_sink(meter, false);
        }
    };
    let report = all.or(ticks).await;
    common.poll_sink(&mut thread_state.borrow_mut().meter, true);
    report
}
