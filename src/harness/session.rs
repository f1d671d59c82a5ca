//! A run from its start to its files: it collects, samples, shows progress and watches for an
//! early end while the workers are at it.

use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use linerate_client::{Route, block_on};
use linerate_consume::Consumers;
use linerate_results::*;

use super::chaos::Striker;
use super::own_server::ChildServer;
use super::progress::Display;
use super::setup::Setup;
use super::topics::Topics;
use super::usage::Sampler;
use super::{machine, out_folder, start, summary};
use crate::scenario::{Chaos, Scenario, Slo, StartAt, Worker};

const POLL: Duration = Duration::from_millis(25);
/// A long run takes longer intervals, so that its result stays small.
const INTERVAL_MIN: Duration = Duration::from_millis(250);
const INTERVALS_MAX: u32 = 2400;
/// How long consumers may go on after an early end, to verify what was acknowledged.
const CONSUMER_GRACE_US: u64 = 3_000_000;

pub(super) struct Session<'a> {
    setup: &'a Setup,
    server: Option<&'a mut ChildServer>,
    is_interrupted: Arc<AtomicBool>,
    route: Arc<Route>,
    timeout: Duration,
    slo: Option<Slo>,
    is_quiet: bool,
    folder: PathBuf,
    pub(super) origin_us: u64,
    collector: Collector<BufWriter<File>>,
    sampler: Sampler,
    display: Display,
    /// The window that the display goes by.
    window: Option<Window>,
    striker: Option<Striker>,
    /// Only while the producers are at work.
    may_strike: bool,
    ending: Ending,
    cut_us: Option<u64>,
    pub(super) result: ResultFile,
}

impl<'a> Session<'a> {
    /// Call it once all are connected. The run starts at its set time or else `lead` from now,
    /// and is to take `length`. `None` if it is interrupted before then.
    pub(super) fn begin(
        scenario: &Scenario,
        setup: &'a Setup,
        server: Option<&'a mut ChildServer>,
        topics: &Topics,
        is_interrupted: Arc<AtomicBool>,
        [lead, length]: [Duration; 2],
    ) -> Result<Option<Self>> {
        let connect_seconds = setup.began.elapsed().as_secs_f64();
        if let Some(start) = scenario.start_at
            && !start::arrive(start, setup.clock, lead, &is_interrupted)?
        {
            return Ok(None);
        }
        let (folder, log) = out_folder::make(scenario)?;
        let interval = INTERVAL_MIN
            * (length.div_duration_f64(INTERVAL_MIN * INTERVALS_MAX).ceil() as u32).max(1);
        let mut result = ResultFile::from(RunResult {
            format: FORMAT,
            name: scenario.name.clone(),
            command: scenario.command_line(),
            scenario: scenario.keys(),
            hardware: machine::hardware(setup.allowed_cores),
            versions: machine::versions(),
            ignored_settings: scenario.ignored.clone(),
            cluster: topics.facts(scenario),
            probe: scenario.ceilings.as_ref().map(|ceilings| ceilings.probe.clone()),
            server: server.as_ref().map(|server| server.facts.storage.clone()),
            connect_seconds,
            interval_seconds: interval.as_secs_f64(),
            ..RunResult::default()
        });
        result.ingest_ceiling = scenario.ceilings.as_ref().and_then(|ceilings| ceilings.ingest);
        result.instrument.client_io = Some(setup.client_io.to_string());
        let sampler = Sampler::start(server.as_deref());
        let soonest_us = setup.clock.now_us() + lead.as_micros() as u64;
        let origin_us = scenario.start_at.map_or(soonest_us, StartAt::epoch_us);
        result.worker = scenario.worker.map(|Worker(share)| WorkerFacts {
            index: share.index,
            count: share.count,
            host: machine::host_name(),
            partitions: topics.places(scenario),
            origin_us,
            ..WorkerFacts::default()
        });
        result.started_at = humantime::format_rfc3339_millis(
            SystemTime::UNIX_EPOCH + Duration::from_micros(origin_us),
        )
        .to_string();
        let collector = Collector::new(origin_us, interval, BufWriter::new(log));
        Ok(Some(Self {
            setup,
            server,
            is_interrupted,
            route: Arc::clone(&topics.route),
            timeout: scenario.timeout.0,
            slo: scenario.slo.clone(),
            is_quiet: scenario.is_quiet,
            folder,
            origin_us,
            collector,
            sampler,
            display: Display::new(),
            window: None,
            striker: None,
            may_strike: false,
            ending: Ending::Complete,
            cut_us: None,
            result,
        }))
    }

    pub(super) fn meter(&mut self, side: Side, window: Window) -> Meter {
        self.window = Some(window);
        self.collector.meter(side, window, self.setup.clock.now_us())
    }

    /// Strikes begin with the window.
    pub(super) fn begin_chaos(&mut self, chaos: Chaos, seed: u64, window: Window) {
        let from = (window.start_us - self.origin_us) as f64 / 1e6;
        (self.striker, self.may_strike) = (Some(Striker::new(chaos, seed, from)), true);
    }

    /// Lets the strike in hand end, since a command may have a cluster to restore.
    pub(super) fn end_chaos(&mut self) {
        self.may_strike = false;
        let deadline = Instant::now() + self.timeout;
        while let Some(striker) = &self.striker
            && striker.is_awaited(self.is_interrupted.load(Ordering::Relaxed))
        {
            if striker.is_commanding() && Instant::now() >= deadline {
                let reason = "--chaos-command did not end within --timeout, and is left running";
                return self.cut_short(Ending::Broken(reason.to_owned()));
            }
            let soon = Instant::now() + POLL;
            self.watch(|_| Instant::now() >= soon);
        }
    }

    /// A topic that was made again explains any other failure, and nothing that was found in it holds.
    fn confirm_topics(&mut self) {
        let patience = match self.ending {
            Ending::Interrupted => return,
            Ending::Broken(_) => Duration::ZERO,
            Ending::Complete => self.timeout,
        };
        if let Err(error) = block_on(self.route.confirm_ids(patience))
            && (self.ending == Ending::Complete || error.is_about_recreation())
        {
            self.ending = Ending::Broken(error.to_string());
        }
    }

    fn strike(&mut self) {
        let (clock, origin_us) = (self.setup.clock, self.origin_us);
        let now = || clock.now_us().saturating_sub(origin_us) as f64 / 1e6;
        let is_over = |window: Window| !window.is_whole_run && clock.now_us() >= window.end_us;
        let may_strike =
            self.may_strike && !self.is_cut_short() && !self.window.is_some_and(is_over);
        let Some(striker) = &mut self.striker else { return };
        if let Err(error) = striker.advance(now, may_strike, self.server.as_deref_mut()) {
            self.cut_short(Ending::Broken(error.to_string()));
        }
        self.server.iter().for_each(|server| self.sampler.follow(server));
    }

    pub(super) fn is_cut_short(&self) -> bool {
        self.cut_us.is_some()
    }

    /// The first reason stands.
    pub(super) fn cut_short(&mut self, ending: Ending) {
        if !self.is_cut_short() {
            (self.ending, self.cut_us) = (ending, Some(self.setup.clock.now_us()));
        }
    }

    /// Keeps watch until `is_done`, which is told whether the run has been cut short.
    pub(super) fn watch(&mut self, mut is_done: impl FnMut(bool) -> bool) {
        while !is_done(self.is_cut_short()) {
            self.collector.collect_until(Instant::now() + POLL);
            if self.is_interrupted.load(Ordering::Relaxed) {
                self.cut_short(Ending::Interrupted);
            }
            self.strike();
            if let Some(death) = self.server.as_mut().and_then(|server| server.death()) {
                self.cut_short(Ending::Broken(death));
            }
            let (seconds, interval) = (self.seconds(), self.result.interval_seconds);
            if self
                .sampler
                .series
                .last()
                .is_none_or(|last| (last.seconds / interval).floor() < (seconds / interval).floor())
            {
                self.sampler.sample(seconds);
                let sides =
                    [Side::Produce, Side::Consume].map(|side| self.collector.progress(side));
                self.display.show(seconds, self.phase(), interval, sides);
            }
        }
        self.sampler.sample(self.seconds());
    }

    pub(super) fn await_consumers(&mut self, consumers: Consumers) -> Result<()> {
        let (clock, mut stop_us) = (self.setup.clock, None);
        // Only a run that produces has a moving end that is worth catching up with.
        let is_live = self.window.is_some_and(|window| window.kind != LatencyKind::Age);
        let grace_us = if is_live { CONSUMER_GRACE_US } else { 0 };
        self.watch(|is_cut_short| {
            if is_cut_short && clock.now_us() >= *stop_us.get_or_insert(clock.now_us() + grace_us) {
                consumers.stop();
            }
            consumers.is_finished()
        });
        let consumed = consumers.join()?;
        (self.result.verify, self.result.consumers) = (consumed.verification, Some(consumed.facts));
        self.result.partition_records = consumed.passed;
        consumed.breakdown.into_iter().for_each(|reason| self.cut_short(Ending::Broken(reason)));
        Ok(())
    }

    fn seconds(&self) -> f64 {
        self.setup.clock.now_us().saturating_sub(self.origin_us) as f64 / 1e6
    }

    fn phase(&self) -> &'static str {
        let now_us = self.setup.clock.now_us();
        match self.window {
            _ if self.is_cut_short() => "stopping",
            Some(window) if now_us < window.start_us => "warming up",
            Some(window) if !window.is_whole_run && now_us >= window.end_us => "draining",
            _ => "measuring",
        }
    }

    /// `rate_slack` gives the shortfall in records that a window of so many seconds excuses.
    pub(super) fn finish(mut self, rate_slack: impl Fn(f64) -> f64) -> Result<Verdict> {
        self.confirm_topics();
        let Self {
            setup,
            server,
            route,
            slo,
            is_quiet,
            folder,
            mut collector,
            sampler,
            display,
            striker,
            mut ending,
            cut_us,
            mut result,
            ..
        } = self;
        drop(display);
        result.cluster.leader_changes = route.leader_changes();
        let instrument = &mut result.instrument;
        [instrument.reply_wait_us, instrument.fetch_wait_us] = collector.waits();
        // After `--chaos`, that of its last start.
        if let Some(facts) = server.as_ref().map(|server| server.facts.clone()) {
            (instrument.server_io, instrument.server_fallback) = (Some(facts.io), facts.fallback);
        }
        let ([produce, consume], logged) = collector.finish(cut_us);
        result.resources = sampler.finish([&produce, &consume], setup, server.as_deref());
        let slack_records = rate_slack(produce.seconds);
        (result.produce, result.consume) = (produce, consume);
        if let Some(Striker { strikes, .. }) = striker {
            if strikes.is_empty() && ending == Ending::Complete {
                let reason =
                    "it ended before the first strike; lower --chaos-every, or run for longer";
                ending = Ending::Broken(reason.to_owned());
            }
            result.set_strikes(strikes);
        }
        match (&mut result.run.worker, slo) {
            // Goals are for the whole, so `merge` checks them.
            (Some(worker), _) => worker.rate_slack_records = slack_records,
            (None, Some(slo)) => result.goals = slo.check(&result),
            (None, None) => {}
        }
        result.judge(ending, slack_records);
        // The summary is printed in any case, so that a full disk cannot cost the figures.
        let saved = result.save(&folder);
        if !is_quiet || saved.is_err() {
            summary::print(&result, saved.is_ok().then_some(&folder));
        }
        saved?;
        logged
            .map_err(|cause| ResultError::Write { path: folder.join(LATENCY_LOG_FILE), cause })?;
        Ok(result.verdict)
    }
}
