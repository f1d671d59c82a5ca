//! Exports a topic, by way of one consumer.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use linerate_client::{ANY_CORE, Clock, block_on};
use linerate_config::{Bound, ExportJob, General, Scenario};
use linerate_consume::{Before, Goal, Plan};
use linerate_export::{Log, TopicExport};
use linerate_results::{Collector, Side, Verdict};

use super::outcome::{ExportOutcome, ExportView};
use crate::interrupts::catch_interrupts;
use crate::listener::Listener;
use crate::offset_ranges::OffsetRanges;
use crate::table_sink::TableSink;
use crate::topics::{Topics, connect};
use crate::workload::one_pass_window;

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

struct TopicReader<'a> {
    scenario: &'a Scenario,
    follows: bool,
    /// `--from`, which applies only to the first pass.
    from: Option<Bound>,
    sink: Arc<Mutex<TableSink>>,
    is_interrupted: Arc<AtomicBool>,
    view: &'a mut dyn ExportView,
    listener: &'a dyn Listener,
}

pub(super) fn export(
    job: &ExportJob,
    scenario: &Scenario,
    follows: bool,
    view: &mut dyn ExportView,
    listener: &dyn Listener,
) -> Result<Verdict> {
    let source = job.source().expect("it has a topic");
    let reader = job.table.reader(source)?;
    linerate_client::use_io(scenario.general.io.wanted())?;
    let mut topics = Topics::find(scenario)?;
    let mut ranges = topics.offset_ranges(scenario)?;
    let topic = TopicExport::open(&job.to, reader, job.table.settings(follows))?;
    let sink = Arc::new(Mutex::new(TableSink::new(topic, None)));
    let mut topic_reader = TopicReader {
        scenario,
        follows,
        from: scenario.range.from,
        sink,
        is_interrupted: catch_interrupts()?,
        view,
        listener,
    };
    let end = loop {
        match topic_reader.read(&topics, ranges)? {
            End::MorePartitions => topics = Topics::find(scenario)?,
            end => break end,
        }
        ranges = topics.offset_ranges(scenario)?;
    };
    let sink = lock(&topic_reader.sink);
    let is_cut_short = end == End::Interrupted && !follows;
    let outcome = ExportOutcome::of(sink.topic.export(), job.max_rejected, is_cut_short);
    topic_reader.view.conclude(sink.topic.export(), &outcome, &[]);
    Ok(outcome.verdict)
}

fn lock(sink: &Mutex<TableSink>) -> MutexGuard<'_, TableSink> {
    sink.lock().expect("a panic ends the process")
}

fn logs(
    OffsetRanges { earliest, latest, starts, .. }: &OffsetRanges,
    from: Option<Bound>,
) -> Vec<Log> {
    let log = |partition: usize| {
        // Offsets that were asked for and are gone must be counted as expired.
        let asked = if let Some(Bound::Offset(offset)) = from { offset } else { i64::MAX };
        Log {
            offsets: earliest[partition]..latest[partition],
            wanted_start: from.map(|_| starts[partition].min(asked)),
        }
    };
    (0..starts.len()).map(log).collect()
}

impl TopicReader<'_> {
    fn read(&mut self, topics: &Topics, ranges: OffsetRanges) -> Result<End> {
        let cluster = topics.route.cluster_id.as_deref();
        let logs = logs(&ranges, self.from.take());
        lock(&self.sink).topic.identify(topics.route.topic_id(0))?;
        let starts = lock(&self.sink).topic.resume(cluster, &logs)?;
        if lock(&self.sink).topic.overrules(&logs) {
            self.listener.tell(
                "warning",
                &"--from only starts a new table, and this one goes on from its checkpoint",
            );
        }
        let offsets: i64 =
            starts.iter().zip(&ranges.ends).map(|(start, end)| (end - start).max(0)).sum();
        let plan = topics.plan_to_read(self.scenario, starts).expect("it has a consumer");
        let (plan, clock) = (Plan { before: Before::LeftOut, ..plan }, Clock::start());
        let mut consumers = topics.connect_consumers(self.scenario, plan, &[ANY_CORE], clock)?;
        consumers.set_sink(self.sink.clone());
        if !self.follows {
            consumers.set_goal(Goal::new(Some(ranges.ends), None));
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
            self.view.show(lock(&self.sink).topic.export(), &|| {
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
        let General { brokers, topic, .. } = &self.scenario.general;
        let (brokers, names) = (brokers.as_ref()?, topic.as_slice());
        let route = block_on(async { connect(self.scenario, brokers).await?.route(names).await });
        route.ok().map(|route| route.partition_count())
    }
}
