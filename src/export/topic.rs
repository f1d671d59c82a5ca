//! Exports a topic, by way of one consumer.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use linerate_client::{ANY_CORE, Clock, block_on};
use linerate_consume::{Before, Consumers, Goal, Plan};
use linerate_export::{Log, TopicExport};
use linerate_results::{Collector, Side, Verdict};

use super::options::Job;
use super::outcome::Watch;
use super::sink::TableSink;
use crate::harness::{Stretch, Topics, catch_interrupts, one_pass_window};
use crate::scenario::{Bound, Scenario};
use crate::tell;

const POLL: Duration = Duration::from_millis(25);
/// How often a followed topic is asked whether it has more partitions.
const GROWTH_CHECK: Duration = Duration::from_secs(10);
/// A consumer needs a meter, and nobody reads this one.
const METER_INTERVAL: Duration = Duration::from_secs(24 * 3600);

#[derive(PartialEq)]
enum End {
    Reached,
    Interrupted,
    MorePartitions,
}

struct Reading<'a> {
    scenario: &'a Scenario,
    follows: bool,
    /// Until it has been used.
    from: Option<Bound>,
    sink: Arc<Mutex<TableSink>>,
    is_interrupted: Arc<AtomicBool>,
    watch: Watch,
}

pub(super) fn export(job: &Job, scenario: &Scenario, follows: bool) -> Result<Verdict> {
    let source = job.source.clone().expect("it has a topic");
    let (reader, watch) = (job.table.reader(source)?, Watch::start());
    linerate_client::use_io(scenario.io.wanted())?;
    let mut topics = Topics::find(scenario)?;
    let mut stretch = topics.stretch(scenario)?;
    let topic = TopicExport::open(&job.to, reader, job.table.settings(follows))?;
    let sink = Arc::new(Mutex::new(TableSink::new(topic, None)));
    let mut reading = Reading {
        scenario,
        follows,
        from: scenario.from,
        sink,
        is_interrupted: catch_interrupts()?,
        watch,
    };
    let end = loop {
        match reading.read(&topics, stretch)? {
            End::MorePartitions => topics = Topics::find(scenario)?,
            end => break end,
        }
        stretch = topics.stretch(scenario)?;
    };
    let Reading { sink, watch, .. } = reading;
    Ok(watch.conclude(
        lock(&sink).topic.export(),
        job.max_rejected,
        end == End::Interrupted && !follows,
        &[],
    ))
}

fn lock(sink: &Mutex<TableSink>) -> MutexGuard<'_, TableSink> {
    sink.lock().expect("a panic ends the process")
}

fn logs(Stretch { earliest, latest, starts, .. }: &Stretch, from: Option<Bound>) -> Vec<Log> {
    let log = |place: usize| {
        // Offsets that were asked for and are gone must be counted as expired.
        let asked = if let Some(Bound::Offset(offset)) = from { offset } else { i64::MAX };
        Log {
            offsets: earliest[place]..latest[place],
            wanted_start: from.map(|_| starts[place].min(asked)),
        }
    };
    (0..starts.len()).map(log).collect()
}

impl Reading<'_> {
    fn read(&mut self, topics: &Topics, stretch: Stretch) -> Result<End> {
        let cluster = topics.route.cluster_id.as_deref();
        let logs = logs(&stretch, self.from.take());
        lock(&self.sink).topic.identify(topics.route.topic_id(0))?;
        let starts = lock(&self.sink).topic.resume(cluster, &logs)?;
        if lock(&self.sink).topic.overrules(&logs) {
            tell(
                "warning",
                &"--from only starts a new table, and this one goes on from its checkpoint",
            );
        }
        let offsets: i64 =
            starts.iter().zip(&stretch.ends).map(|(start, end)| (end - start).max(0)).sum();
        let plan = topics.plan_to_read(self.scenario, starts).expect("it has a consumer");
        let (plan, clock) = (Plan { before: Before::LeftOut, ..plan }, Clock::start());
        let mut consumers =
            Consumers::connect(plan, Arc::clone(&topics.route), &[ANY_CORE], clock)?;
        consumers.hand_on_to(self.sink.clone());
        if !self.follows {
            consumers.set_goal(Goal::new(Some(stretch.ends), None));
        }
        let now_us = clock.now_us();
        let mut collector = Collector::new(now_us, METER_INTERVAL, io::sink());
        consumers.start(|| collector.meter(Side::Consume, one_pass_window(now_us), now_us));

        let (passed, mut end, mut checked) = (consumers.progress(), End::Reached, Instant::now());
        while !consumers.is_finished() {
            collector.collect_until(Instant::now() + POLL);
            if self.is_interrupted.load(Ordering::Relaxed) {
                end = End::Interrupted;
            } else if self.follows && checked.elapsed() >= GROWTH_CHECK {
                checked = Instant::now();
                if self.partition_count().is_some_and(|count| count > passed.len()) {
                    end = End::MorePartitions;
                }
            }
            if end != End::Reached {
                consumers.stop();
            }
            self.watch.show(lock(&self.sink).topic.export(), || {
                let passed: u64 = passed.iter().map(|count| count.load(Ordering::Relaxed)).sum();
                (!self.follows).then(|| (passed as f64 / offsets.max(1) as f64).min(1.0))
            });
        }
        let consumed = consumers.join();
        if let Some(failure) = lock(&self.sink).take_failure() {
            return Err(failure.into());
        } else if let Some(reason) = consumed?.breakdown {
            bail!("the export stopped, with all that it had read committed, because {reason}");
        }
        Ok(end)
    }

    /// `None` while the cluster cannot be asked, which is for the consumer to deal with.
    fn partition_count(&self) -> Option<usize> {
        let Scenario { brokers, topic, .. } = self.scenario;
        let (brokers, names) = (brokers.as_ref()?, topic.as_slice());
        let route = block_on(async { self.scenario.connect(brokers).await?.route(names).await });
        route.ok().map(|route| route.partition_count())
    }
}
