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
use linerate_results::{Collector, LiveMetrics, Side, Verdict};
use linerate_wire::messages::LATEST;

use super::outcome::{ExportOutcome, ExportView};
use crate::interrupts::catch_interrupts;
use crate::listener::Listener;
use crate::live_counts::LiveCounts;
use crate::offset_ranges::OffsetRanges;
use crate::table_sink::TableSink;
use crate::topics::{Topics, connect};
use crate::workload::one_pass_window;

const POLL: Duration = Duration::from_millis(25);
/// How often a followed topic is asked whether it has more partitions.
const GROWTH_CHECK: Duration = Duration::from_secs(10);
/// Only the metrics read the meter, so its series gets one point a day.
const METER_INTERVAL: Duration = Duration::from_secs(1);
const INTERVALS_PER_POINT: u64 = 24 * 3600;
/// How often the metrics' lag is brought up to date with the topic's end.
const LAG_CHECK: Duration = Duration::from_secs(5);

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
    live: Option<Arc<LiveMetrics>>,
}

pub(super) fn export(
    job: &ExportJob,
    scenario: &Scenario,
    follows: bool,
    view: &mut dyn ExportView,
    listener: &dyn Listener,
    live: Option<Arc<LiveMetrics>>,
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
        live,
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
        let start: i64 = starts.iter().sum();
        let plan = topics.plan_to_read(self.scenario, starts).expect("it has a consumer");
        let (plan, clock) = (Plan { before: Before::LeftOut, ..plan }, Clock::start());
        let mut consumers = topics.connect_consumers(self.scenario, plan, &[ANY_CORE], clock)?;
        consumers.set_sink(self.sink.clone());
        if !self.follows {
            consumers.set_goal(Goal::new(Some(ranges.ends), None));
        }
        let now_us = clock.now_us();
        let mut collector = Collector::new(now_us, METER_INTERVAL, io::sink())
            .thinned(INTERVALS_PER_POINT)
            .published_to(self.live.clone());
        consumers.start(|| collector.meter(Side::Consume, one_pass_window(now_us), now_us));

        let (passed, mut end, mut checked) = (consumers.progress(), End::Reached, Instant::now());
        let passed_in_all =
            || passed.iter().map(|count| count.load(Ordering::Relaxed)).sum::<u64>();
        let (mut counts, mut lag_due) =
            (self.live.as_ref().map(|live| LiveCounts::new(live, None)), Instant::now());
        while !consumers.is_finished() {
            collector.collect_until(Instant::now() + POLL);
            if let Some(counts) = &mut counts {
                counts.set_verified(&consumers.verified_counts().so_far());
                if Instant::now() >= lag_due {
                    lag_due = Instant::now() + LAG_CHECK;
                    // A cluster that cannot be asked is for the consumer to deal with.
                    for ends in topics.offsets(self.scenario, LATEST, Duration::ZERO).iter() {
                        counts.set_lag(
                            (ends.iter().sum::<i64>() - start - passed_in_all() as i64).max(0)
                                as u64,
                        );
                    }
                }
            }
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
                (!self.follows).then(|| (passed_in_all() as f64 / offsets.max(1) as f64).min(1.0))
            });
        }
        let consumed = consumers.join();
        collector.collect_until(Instant::now());
        counts
            .iter_mut()
            .zip(&consumed)
            .for_each(|(counts, consumed)| counts.set_verified(&consumed.verification));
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
