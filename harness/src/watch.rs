//! Watches consumer groups, with no load.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use linerate_client::{Clock, Route, block_on, catch_interrupts};
use linerate_consume::Watcher;
use linerate_metrics::{LiveMetrics, Progress};
use linerate_results::{ClusterFacts, FORMAT, RunResult, Verdict, conceal};
use linerate_settings::ClusterAccess;

use crate::cores::Placement;
use crate::listener::Listener;
use crate::live::with_metrics;
use crate::partial::PartialSaver;
use crate::scenario::Slo;
use crate::{machine, out_folder, watching};

const SAMPLE_EVERY: Duration = Duration::from_millis(250);
const POLL: Duration = Duration::from_millis(50);

pub struct Watch {
    pub cluster: ClusterAccess,
    pub groups: Vec<String>,
    /// If there are none, it follows all that each group reads.
    pub topics: Vec<String>,
    /// `None` goes on until it is interrupted.
    pub duration: Option<Duration>,
    pub slo: Option<Slo>,
    /// Whether it passes if records expire before a group has committed them.
    pub allows_expired: bool,
    pub metrics: Option<String>,
    pub name: String,
    pub out: Option<PathBuf>,
    /// To repeat it.
    pub command: String,
}

impl Watch {
    pub fn run(&self, listener: &dyn Listener) -> Result<Verdict> {
        ensure!(
            self.slo.iter().all(Slo::is_only_for_groups),
            "`watch` sends and reads nothing, so it has no rate or latency; give --slo only lag and group-rate, like lag=5s"
        );
        with_metrics(self.metrics.as_deref(), |live| self.watch(live, listener))
    }

    fn watch(&self, live: Option<Arc<LiveMetrics>>, listener: &dyn Listener) -> Result<Verdict> {
        let clock = Clock::start();
        linerate_client::use_io(self.cluster.io)?;
        let route =
            Arc::new(block_on(async { self.cluster.connect().await?.route(&self.topics).await })?);
        let groups = Vec::from_iter(self.groups.iter().map(String::as_str));
        let watcher = Watcher::start(&groups, Arc::clone(&route), clock, SAMPLE_EVERY, live)?;
        let folder = out_folder::prepare_at(self.out.as_deref(), &self.name)?;
        let is_interrupted = catch_interrupts()?;
        out_folder::forget_withdrawn(&folder);
        let mut result = self.empty_result(&route)?;
        let origin_us = clock.now_us();
        watcher.begin(origin_us, origin_us);

        let mut display = listener.begin_progress();
        let mut partial = PartialSaver::new(folder.clone(), &self.cluster.variables);
        let elapsed = || Duration::from_micros(clock.now_us() - origin_us);
        let phase = if self.duration.is_some() { "watching" } else { "watching until Ctrl-C" };
        while self.duration.is_none_or(|duration| elapsed() < duration)
            && !is_interrupted.load(Ordering::Relaxed)
        {
            thread::sleep(POLL);
            let seconds = elapsed().as_secs_f64();
            let nothing = [(); 2].map(|()| Progress { records: 0, latest: None });
            display.show(
                seconds,
                &(phase.to_owned() + &watching::describe_lag(&watcher)),
                POLL.as_secs_f64(),
                nothing,
            );
            if partial.is_due() {
                result.watched = watcher.figures(false);
                partial.save(result.clone(), seconds);
            }
        }
        result.watched = watcher.figures(false);
        let is_cut_short = self.duration.is_some_and(|duration| elapsed() < duration);
        drop((display, partial, watcher));

        if is_cut_short {
            result.judge_partial(elapsed().as_secs_f64());
        } else {
            if let Some(slo) = &self.slo {
                result.check_goals(&slo.0);
            }
            result.judge_watch();
        }
        conceal(&mut result, &self.cluster.variables.substitutions);
        let saved = result.save(&folder);
        listener.conclude(&result, saved.is_ok().then_some(&folder));
        Ok(saved.map(|()| result.verdict)?)
    }

    fn empty_result(&self, route: &Route) -> Result<RunResult> {
        Ok(RunResult {
            format: FORMAT,
            name: self.name.clone(),
            command: self.command.clone(),
            started_at: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            scenario: [("watch-group".to_owned(), self.groups.join(",").into())]
                .into_iter()
                .chain(self.allows_expired.then(|| ("allow-expired".to_owned(), true.into())))
                .collect(),
            hardware: machine::hardware(crate::scenario::Cores::allowed()?.count()),
            versions: machine::versions(),
            cluster: ClusterFacts {
                id: route.cluster_id.clone(),
                brokers: route.broker_count,
                security: self.cluster.access.describe(),
                ..ClusterFacts::default()
            },
            interval_seconds: SAMPLE_EVERY.as_secs_f64(),
            ..RunResult::default()
        })
    }
}
