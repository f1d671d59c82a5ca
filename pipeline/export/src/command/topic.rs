//! Exports topics, by way of one consumer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use linerate_client::{
    ANY_CORE, ClientError, Clock, OffsetQuery, Route, block_on, catch_interrupts, is_compacted,
    use_io,
};
use linerate_consume::{Before, Consumers, Goal, OffsetRanges, Plan};
use linerate_metrics::{LiveCounts, LiveMetrics, MeterRelay};
use linerate_settings::Bound;
use linerate_wire::messages::LATEST;

use super::input::TopicInput;
use super::job::ExportJob;
use super::outage::Outages;
use super::outcome::{ExportOutcome, ExportView, Tell};
use super::sink::TableSink;
use super::topic_tables::TopicTables;
use crate::definition::Source;
use crate::error::ExportError;
use crate::pipeline::Export;
use crate::source::{Log, TopicExport};

const POLL: Duration = Duration::from_millis(25);
/// How often the cluster is asked whether topics or partitions have come or gone.
const CHANGE_CHECK: Duration = Duration::from_secs(10);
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
    input: &'a TopicInput,
    tables: TopicTables<'a>,
    /// `--from`, which applies only to the first pass.
    from: Option<Bound>,
    sink: Arc<Mutex<TableSink>>,
    is_interrupted: Arc<AtomicBool>,
    view: &'a mut dyn ExportView,
    tell: Tell,
    live: Option<Arc<LiveMetrics>>,
}

pub(super) fn export(
    job: &ExportJob,
    input: &TopicInput,
    view: &mut dyn ExportView,
    tell: Tell,
    live: Option<Arc<LiveMetrics>>,
) -> Result<bool> {
    job.table.reader(Source::Topic(String::new()))?;
    let tables = TopicTables {
        job,
        input,
        target: job.target()?,
        names: Vec::new(),
        left_out: BTreeMap::new(),
    };
    use_io(input.cluster.io)?;
    let sink = Arc::new(Mutex::new(TableSink::default()));
    let mut outages = Outages::new(job.timeout(), tell);
    let mut reader = TopicReader {
        input,
        tables,
        from: input.from,
        sink,
        is_interrupted: Arc::default(),
        view,
        tell,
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
    let mut has_passed = true;
    reader.view.show(&exports(&sink), &|| Some(1.0));
    for export in exports(&sink) {
        let outcome = ExportOutcome::of(
            export,
            job.settings.max_rejected,
            end == End::Interrupted && !input.follows,
        );
        reader.view.conclude(export, &outcome, &[]);
        has_passed &= outcome.has_passed();
    }
    reader.tables.check_none_is_left_out().map(|()| has_passed)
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
    fn pass(&mut self, outages: &Outages) -> Result<End> {
        let names = self.tables.find()?;
        if names.is_empty() {
            self.tables.check_none_is_left_out()?;
        }
        self.tables.check(&names)?;
        let (route, is_compacted) = self.describe(&names)?;
        let widest = route.topics.iter().map(|topic| topic.slots.len()).max().unwrap_or(0);
        ensure!(
            (0..widest).any(|partition| self.tables.target.owns(partition)),
            "this worker has none of the {widest} partitions; give --worker an N of {widest} or less"
        );
        let mut ranges = self.ranges(&route)?;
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
            ranges = self.ranges(&route)?;
        }
        self.is_interrupted = catch_interrupts()?;
        let starts = self.resume(&route, &ranges)?;
        let skipped = route.topics.iter().flat_map(|topic| topic.slots.clone().enumerate());
        let skipped = BTreeSet::from_iter(
            skipped
                .filter(|(partition, _)| !self.tables.target.owns(*partition))
                .map(|(_, slot)| slot),
        );
        skipped.iter().for_each(|slot| ranges.ends[*slot] = starts[*slot]);
        let plan = Plan {
            before: Before::LeftOut,
            skipped_slots: skipped,
            ..self.input.fetching.plan(starts, is_compacted, self.input.cluster.timeout())
        };
        self.read(Arc::new(route), plan, ranges.ends)
    }

    /// Also returns which of the topics are compacted.
    fn describe(&self, names: &[String]) -> Result<(Route, Vec<bool>), ClientError> {
        block_on(async {
            let mut cluster = self.input.cluster.connect().await?;
            let route = cluster.route(names).await?;
            let settings = cluster.settings(names).await?;
            Ok((route, settings.iter().map(|own| own.as_ref().is_some_and(is_compacted)).collect()))
        })
    }

    fn ranges(&self, route: &Route) -> Result<OffsetRanges> {
        let TopicInput { cluster, fetching, from, until, .. } = self.input;
        OffsetRanges::find(route, *from, *until, fetching.isolation, cluster.timeout())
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
            _ if self.input.choice.only().is_some() => None,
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
            let outcome =
                ExportOutcome::of(topic.export(), self.tables.job.settings.max_rejected, false);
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
            (self.tell)("warning", &format_args!("it goes on without `{name}`: {reason}"));
        }
    }

    /// Returns where to fetch each slot from.
    fn resume(&mut self, route: &Route, ranges: &OffsetRanges) -> Result<Vec<i64>> {
        let logs = logs(ranges, self.from);
        let mut sink = lock(&self.sink);
        let mut starts = Vec::new();
        let mut is_overruled = false;
        for (number, topic) in sink.topics.iter_mut().enumerate() {
            let logs = &logs[route.topics[number].slots.clone()];
            topic.identify(route.topic_id(number))?;
            starts.extend(topic.resume(route.cluster_id.as_deref(), logs)?);
            is_overruled |= topic.overrules(logs);
        }
        sink.route(route);
        self.from = None;
        if is_overruled {
            (self.tell)(
                "warning",
                &"--from only starts a new table, and this one goes on from its checkpoint",
            );
        }
        Ok(starts)
    }

    /// Reads until each slot is at its end in `ends`, unless it follows the topics.
    fn read(&mut self, route: Arc<Route>, plan: Plan, ends: Vec<i64>) -> Result<End> {
        let follows = self.input.follows;
        let skipped = plan.skipped_slots.clone();
        let own_sum = |offsets: &[i64]| {
            let own = offsets.iter().enumerate().filter(|(slot, _)| !skipped.contains(slot));
            own.map(|(_, offset)| offset).sum::<i64>()
        };
        let offsets: i64 =
            plan.starts.iter().zip(&ends).map(|(start, end)| (end - start).max(0)).sum();
        let start = own_sum(&plan.starts);
        let latest = OffsetQuery { timestamp: LATEST, isolation: plan.isolation };
        let clock = Clock::start();
        let mut consumers = Consumers::connect(plan, Arc::clone(&route), &[ANY_CORE], clock)?;
        consumers.set_sink(self.sink.clone());
        if !follows {
            consumers.set_goal(Goal::new(Some(ends), None));
        }
        let relay = MeterRelay::to(self.live.clone());
        consumers.start(|| relay.meter(clock.now_us()));

        let passed = consumers.progress();
        let passed_in_all =
            || passed.iter().map(|count| count.load(Ordering::Relaxed)).sum::<u64>();
        let mut end = End::Reached;
        let mut checked = Instant::now();
        let mut counts = self.live.as_ref().map(|live| LiveCounts::new(live, None));
        let mut lag_due = Instant::now();
        while !consumers.is_finished() {
            relay.relay_until(Instant::now() + POLL);
            if let Some(counts) = &mut counts {
                counts.set_verified(&consumers.verified_counts().so_far());
                if Instant::now() >= lag_due {
                    lag_due = Instant::now() + LAG_CHECK;
                    // A cluster that cannot be asked is for the consumer to deal with.
                    if let Ok(ends) = block_on(route.offsets(latest, Duration::ZERO)) {
                        counts.set_lag(
                            (own_sum(&ends) - start - passed_in_all() as i64).max(0) as u64
                        );
                    }
                }
            }
            if self.is_interrupted.load(Ordering::Relaxed) {
                end = End::Interrupted;
            } else if checked.elapsed() >= CHANGE_CHECK {
                checked = Instant::now();
                if self.has_changed(&route) {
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
        relay.relay_until(Instant::now());
        if let (Some(counts), Ok(consumed)) = (&mut counts, &consumed) {
            counts.set_verified(&consumed.verification);
        }
        if let Some(failure) = lock(&self.sink).take_failure() {
            return Err(failure.into());
        }
        let has_broken_down = !consumed.as_ref().is_ok_and(|consumed| consumed.breakdown.is_none());
        if has_broken_down && self.input.choice.only().is_none() && self.has_changed(&route) {
            return Ok(if end == End::Interrupted { end } else { End::Changed });
        } else if let Some(reason) = consumed?.breakdown {
            bail!("the export stopped, with all that it had read committed, because {reason}");
        }
        Ok(end)
    }

    /// Whether one of several topics is gone or has been made again, or there is more to follow. A
    /// cluster that cannot be asked is for the consumer to deal with.
    fn has_changed(&self, known: &Route) -> bool {
        let has_several = self.input.choice.only().is_none();
        let names = match self.input.follows {
            true => self.tables.find().unwrap_or_default(),
            false if has_several => self.tables.names.clone(),
            false => Vec::new(),
        };
        if names.is_empty() {
            return false;
        }
        match block_on(async { self.input.cluster.connect().await?.route(&names).await }) {
            Ok(now) => {
                let is_another = |topic: usize| {
                    now.topic_id(topic)
                        .zip(known.topic_id(topic))
                        .is_some_and(|(new, old)| new != old)
                };
                (has_several && (0..known.topics.len()).any(is_another))
                    || (self.input.follows && now.partition_count() > known.partition_count())
            }
            Err(error) => has_several && matches!(error, ClientError::NoSuchTopic(_)),
        }
    }
}
