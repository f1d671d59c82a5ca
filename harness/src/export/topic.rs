//! Exports topics, by way of one consumer.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use linerate_client::{ANY_CORE, ClientError, Clock, Route, block_on};
use linerate_config::{Bound, ExportJob, Scenario, TopicChoice};
use linerate_consume::{Before, Consumers, Goal, Plan};
use linerate_export::{Export, ExportError, Log, Source, TopicExport};
use linerate_metrics::{Collector, LiveMetrics, Side};
use linerate_results::Verdict;
use linerate_wire::messages::LATEST;

use super::outage::Outages;
use super::outcome::{ExportOutcome, ExportView};
use super::topic_tables::TopicTables;
use crate::interrupts::catch_interrupts;
use crate::listener::Listener;
use crate::live_counts::LiveCounts;
use crate::offset_ranges::OffsetRanges;
use crate::table_sink::TableSink;
use crate::topics::{Topics, connect, fetch_settings};
use crate::workload::one_pass_window;

const POLL: Duration = Duration::from_millis(25);
/// How often the cluster is asked whether topics or partitions have come or gone.
const CHANGE_CHECK: Duration = Duration::from_secs(10);
/// Only the metrics read the meter, so its series gets one point a day.
const METER_INTERVAL: Duration = Duration::from_secs(1);
const INTERVALS_PER_POINT: u64 = 24 * 3600;
/// How often the metrics' lag is brought up to date with the topic's end.
const LAG_CHECK: Duration = Duration::from_secs(5);

#[derive(PartialEq)]
enum End {
    Reached,
    Interrupted,
    /// There are other topics or partitions to read.
    Changed,
}

struct TopicReader<'a> {
    scenario: &'a Scenario,
    tables: TopicTables<'a>,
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
    choice: &TopicChoice,
    scenario: &Scenario,
    follows: bool,
    view: &mut dyn ExportView,
    listener: &dyn Listener,
    live: Option<Arc<LiveMetrics>>,
) -> Result<Verdict> {
    job.table.reader(Source::Topic(String::new()))?;
    let tables = TopicTables {
        job,
        choice,
        scenario,
        target: job.target()?,
        follows,
        names: Vec::new(),
        left_out: BTreeMap::new(),
    };
    linerate_client::use_io(scenario.general.io.wanted())?;
    let sink = Arc::new(Mutex::new(TableSink::new(None)));
    let mut outages = Outages::new(job.timeout(), listener);
    let mut reader = TopicReader {
        scenario,
        tables,
        from: scenario.range.from,
        sink,
        is_interrupted: Arc::default(),
        view,
        listener,
        live,
    };
    let end = loop {
        match reader.pass(&outages).or_else(|error| reader.leave_out_cause_of(error)) {
            Ok(End::Changed) => {}
            Ok(end) => break end,
            Err(error) => {
                let commits = exports(&lock(&reader.sink))
                    .iter()
                    .map(|export| export.summary().commits)
                    .sum();
                outages.recover(error.downcast()?, commits, || reader.reconnect())?;
            }
        }
    };
    let sink = lock(&reader.sink);
    let mut verdict = Verdict::Pass;
    reader.view.show(&exports(&sink), &|| Some(1.0));
    for export in exports(&sink) {
        let outcome =
            ExportOutcome::of(export, job.max_rejected, end == End::Interrupted && !follows);
        reader.view.conclude(export, &outcome, &[]);
        verdict = if verdict == Verdict::Fail { verdict } else { outcome.verdict };
    }
    reader.tables.check_none_is_left_out().map(|()| verdict)
}

fn exports(sink: &TableSink) -> Vec<&Export> {
    sink.topics.iter().map(TopicExport::export).collect()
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
    /// Reads the topics and partitions that there are now.
    fn pass(&mut self, outages: &Outages<'_>) -> Result<End> {
        let names = self.tables.find()?;
        if names.is_empty() {
            self.tables.check_none_is_left_out()?;
        }
        self.tables.check(&names)?;
        let topics = Topics::named(self.scenario, &names)?;
        let widest = topics.route.topics.iter().map(|topic| topic.places.len()).max().unwrap_or(0);
        ensure!(
            (0..widest).any(|partition| self.tables.target.owns(partition)),
            "this worker has none of the {widest} partitions; give --worker an N of {widest} or less"
        );
        let mut ranges = topics.offset_ranges(self.scenario)?;
        if names.len() > self.tables.names.len() {
            let wanted = names.len();
            // An outage here has had all its time.
            let opened =
                self.tables.open_new(names.clone(), outages).map_err(|error| anyhow!("{error}"))?;
            lock(&self.sink).topics.extend(opened);
            if self.tables.names.len() < wanted {
                names.iter().for_each(|name| self.warn_if_left_out(name));
                return Ok(End::Changed);
            }
            // Until the tables were open, another export could commit later offsets than these.
            ranges = topics.offset_ranges(self.scenario)?;
        }
        self.is_interrupted = catch_interrupts()?;
        let starts = self.resume(&topics, &ranges)?;
        let skipped = topics.route.topics.iter().flat_map(|topic| topic.places.clone().enumerate());
        let skipped = BTreeSet::from_iter(
            skipped
                .filter(|(partition, _)| !self.tables.target.owns(*partition))
                .map(|(_, slot)| slot),
        );
        skipped.iter().for_each(|slot| ranges.ends[*slot] = starts[*slot]);
        self.read(&topics, starts, ranges.ends, skipped)
    }

    /// Opens each table again, and leaves out any that has been emptied or taken over meanwhile.
    fn reconnect(&mut self) -> Result<(), ExportError> {
        loop {
            let outcome = lock(&self.sink).topics.iter_mut().try_for_each(TopicExport::reconnect);
            let Err(error) = outcome else { return Ok(()) };
            if let Err(error) = self.leave_out_cause_of(error.into()) {
                return Err(error.downcast().expect("it is the error that was handed in"));
            }
        }
    }

    /// Goes on without the one topic among several that `error` is about, if there is one.
    fn leave_out_cause_of(&mut self, error: anyhow::Error) -> Result<End> {
        let mut sink = lock(&self.sink);
        let name = match (error.downcast_ref::<ClientError>(), error.downcast_ref::<ExportError>())
        {
            _ if self.tables.choice.only().is_some() => None,
            (Some(ClientError::NoSuchTopic(name)), _) => Some(name.clone()),
            (_, Some(error)) if !error.is_outage() => {
                let mut tables = self.tables.names.iter().zip(exports(&sink));
                tables
                    .find(|(name, export)| error.concerns(export.root(), name))
                    .map(|(name, _)| name.clone())
            }
            _ => None,
        };
        let Some(name) = name else { return Err(error) };
        if let Some(number) = self.tables.names.iter().position(|own| *own == name) {
            self.view.show(&exports(&sink), &|| None);
            self.tables.names.remove(number);
            let topic = sink.topics.remove(number);
            let outcome = ExportOutcome::of(topic.export(), self.tables.job.max_rejected, false);
            self.view.conclude(
                topic.export(),
                &outcome.failing(Some(format!("It could not go on: {error}."))),
                &[],
            );
        }
        self.tables.left_out.insert(name.clone(), error.to_string());
        self.warn_if_left_out(&name);
        Ok(End::Changed)
    }

    fn warn_if_left_out(&self, name: &str) {
        if let Some(reason) = self.tables.left_out.get(name) {
            self.listener.tell("warning", &format_args!("it goes on without `{name}`: {reason}"));
        }
    }

    /// Returns where to fetch each slot from.
    fn resume(&mut self, topics: &Topics, ranges: &OffsetRanges) -> Result<Vec<i64>> {
        let route = &topics.route;
        let logs = logs(ranges, self.from);
        let mut sink = lock(&self.sink);
        let mut starts = Vec::new();
        let mut is_overruled = false;
        for (number, topic) in sink.topics.iter_mut().enumerate() {
            let logs = &logs[route.topics[number].places.clone()];
            topic.identify(route.topic_id(number))?;
            starts.extend(topic.resume(route.cluster_id.as_deref(), logs)?);
            is_overruled |= topic.overrules(logs);
        }
        sink.route(route);
        self.from = None;
        if is_overruled {
            self.listener.tell(
                "warning",
                &"--from only starts a new table, and this one goes on from its checkpoint",
            );
        }
        Ok(starts)
    }

    fn read(
        &mut self,
        topics: &Topics,
        starts: Vec<i64>,
        ends: Vec<i64>,
        skipped: BTreeSet<usize>,
    ) -> Result<End> {
        let follows = self.tables.follows;
        let own_sum = |offsets: &[i64]| {
            offsets
                .iter()
                .enumerate()
                .filter(|(slot, _)| !skipped.contains(slot))
                .map(|(_, offset)| offset)
                .sum::<i64>()
        };
        let offsets: i64 = starts.iter().zip(&ends).map(|(start, end)| (end - start).max(0)).sum();
        let start = own_sum(&starts);
        let plan = topics.plan_to_read(self.scenario, starts).expect("it has a consumer");
        let plan = Plan { before: Before::LeftOut, ..plan };
        let clock = Clock::start();
        let mut fetching = fetch_settings(self.scenario);
        fetching.skipped_slots = skipped.clone();
        let mut consumers =
            Consumers::connect_with(plan, fetching, Arc::clone(&topics.route), &[ANY_CORE], clock)?;
        consumers.set_sink(self.sink.clone());
        if !follows {
            consumers.set_goal(Goal::new(Some(ends), None));
        }
        let now_us = clock.now_us();
        let mut collector = Collector::new(now_us, METER_INTERVAL, io::sink())
            .thinned(INTERVALS_PER_POINT)
            .published_to(self.live.clone());
        consumers.start(|| collector.meter(Side::Consume, one_pass_window(now_us), now_us));

        let passed = consumers.progress();
        let mut end = End::Reached;
        let mut checked = Instant::now();
        let passed_in_all =
            || passed.iter().map(|count| count.load(Ordering::Relaxed)).sum::<u64>();
        let mut counts = self.live.as_ref().map(|live| LiveCounts::new(live, None));
        let mut lag_due = Instant::now();
        while !consumers.is_finished() {
            collector.collect_until(Instant::now() + POLL);
            if let Some(counts) = &mut counts {
                counts.set_verified(&consumers.verified_counts().so_far());
                if Instant::now() >= lag_due {
                    lag_due = Instant::now() + LAG_CHECK;
                    // A cluster that cannot be asked is for the consumer to deal with.
                    for ends in topics.offsets(self.scenario, LATEST, Duration::ZERO).iter() {
                        counts.set_lag(
                            (own_sum(ends) - start - passed_in_all() as i64).max(0)
                                as u64,
                        );
                    }
                }
            }
            if self.is_interrupted.load(Ordering::Relaxed) {
                end = End::Interrupted;
            } else if checked.elapsed() >= CHANGE_CHECK {
                checked = Instant::now();
                if self.has_changed(&topics.route) {
                    end = End::Changed;
                }
            }
            if end != End::Reached {
                consumers.stop();
            }
            self.view.show(&exports(&lock(&self.sink)), &|| {
                (!follows).then(|| (passed_in_all() as f64 / offsets.max(1) as f64).min(1.0))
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
        }
        let has_broken_down = !consumed.as_ref().is_ok_and(|consumed| consumed.breakdown.is_none());
        if has_broken_down && self.tables.choice.only().is_none() && self.has_changed(&topics.route)
        {
            return Ok(if end == End::Interrupted { end } else { End::Changed });
        } else if let Some(reason) = consumed?.breakdown {
            bail!("the export stopped, with all that it had read committed, because {reason}");
        }
        Ok(end)
    }

    /// Whether one of several topics is gone or has been made again, or there is more to follow. A
    /// cluster that cannot be asked is for the consumer to deal with.
    fn has_changed(&self, known: &Route) -> bool {
        let has_several = self.tables.choice.only().is_none();
        let names = match self.tables.follows {
            true => self.tables.find().unwrap_or_default(),
            false if has_several => self.tables.names.clone(),
            false => Vec::new(),
        };
        let Some(brokers) = self.scenario.general.brokers.as_ref().filter(|_| !names.is_empty())
        else {
            return false;
        };
        match block_on(async { connect(self.scenario, brokers).await?.route(&names).await }) {
            Ok(now) => {
                let is_another = |topic: usize| {
                    now.topic_id(topic)
                        .zip(known.topic_id(topic))
                        .is_some_and(|(new, old)| new != old)
                };
                (has_several && (0..known.topics.len()).any(is_another))
                    || (self.tables.follows && now.partition_count() > known.partition_count())
            }
            Err(error) => has_several && matches!(error, ClientError::NoSuchTopic(_)),
        }
    }
}
