//! A scenario with streams. Each is a run of its own, and all run at once on the same brokers.

use std::fs;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Result, anyhow};
use linerate_metrics::Progress;
use linerate_results::{
    LATENCY_LOG_FILE, Merged, ResultError, Verdict, merge_streams, stream_folder,
};

use crate::context::Context;
use crate::cores::Placement;
use crate::joint_start::JointStart;
use crate::own_server::ChildServer;
use crate::scenario::{OwnServer, Scenario};
use crate::setup::Setup;
use crate::usage::Sampler;
use crate::{guest, out_folder, run, workload};

const SAMPLE_EVERY: Duration = Duration::from_millis(250);

pub(crate) fn run(mut scenario: Scenario, context: &Context) -> Result<Verdict> {
    share_warmup(&mut scenario)?;
    let setup = Setup::new(&scenario)?;
    let start = |settings: &OwnServer| {
        let cluster = &scenario.cluster;
        let retention = settings.retention_for(0)?;
        ChildServer::start(
            settings,
            retention,
            &setup.server_cores,
            cluster.io.wanted(),
            cluster.timeout.0,
            context.listener,
        )
    };
    let server = scenario.server.as_ref().map(start).transpose()?;
    setup.client_cores.confine()?;
    guest::check_streams(&scenario, &context.checked_topics)?;
    let folder = out_folder::prepare(&scenario)?;
    let count = scenario.streams.len();
    let lead_bytes = server.as_ref().map(|server| server.lead_bytes() / count as u64);
    let joint = Arc::new(JointStart::new(count + 1, lead_bytes));
    let spawn = |(number, stream): (usize, &Scenario)| {
        let mut stream = stream.clone();
        let joint = Arc::clone(&joint);
        stream.server = None;
        stream.cluster.brokers =
            stream.cluster.brokers.or(server.as_ref().map(|server| server.address.clone()));
        stream.general.out = Some(folder.join(stream_folder(number)));
        let context = Context {
            is_in_series: true,
            streams: Some(Arc::clone(&joint)),
            is_later_stream: number > 0,
            ..context.clone()
        };
        thread::spawn(move || {
            let outcome = run::run(stream, &context);
            joint.call_off();
            outcome
        })
    };
    let threads = Vec::from_iter(scenario.streams.iter().enumerate().map(spawn));
    let origin_us = joint.agree(0);
    let mut sampler = Sampler::start(server.as_ref());
    origin_us.inspect(|origin_us| {
        sample_until_finished(&mut sampler, &threads, &setup, *origin_us, context)
    });
    // Every thread is joined before an error is returned, since each has topics to delete.
    let outcomes = Vec::from_iter(
        threads.into_iter().map(|thread| thread.join().expect("a panic ends the process")),
    );
    for (outcome, stream) in outcomes.into_iter().zip(&scenario.streams) {
        outcome.map_err(|error| anyhow!("the stream `{}`: {error}", stream.general.name))?;
    }
    let Some(origin_us) = origin_us else { return Ok(Verdict::Interrupted) };

    let Merged { mut result, latency_log } = merge_streams(&folder, count, origin_us)?;
    result.name = scenario.general.name.clone();
    result.command = scenario.command_line();
    result.scenario = scenario.keys();
    result.resources =
        sampler.resources([&result.produce, &result.consume], &setup, server.as_ref());
    if let Some(facts) = server.map(|server| server.facts.clone()) {
        result.instrument.server_io = Some(facts.io);
        result.instrument.server_fallback = facts.fallback;
        result.server = Some(facts.storage);
    }
    if let Some(slo) = &scenario.general.slo {
        result.check_goals(&slo.0);
    }
    result.judge_streams();
    let path = folder.join(LATENCY_LOG_FILE);
    fs::write(&path, latency_log).map_err(|cause| ResultError::Write { path, cause })?;
    result.save(&folder)?;
    out_folder::forget_withdrawn(&folder);
    if !context.is_in_series {
        context.listener.conclude(&result, Some(&folder));
    }
    Ok(result.verdict)
}

/// A long linger lengthens a warm-up, and all streams must have the same window.
fn share_warmup(scenario: &mut Scenario) -> Result<()> {
    scenario.streams.iter_mut().try_for_each(|stream| workload::of(stream).map(drop))?;
    let longest =
        scenario.streams.iter().filter_map(|stream| Some(stream.load.as_ref()?.warmup.0)).max();
    let loads =
        scenario.streams.iter_mut().map(|stream| &mut stream.load).chain([&mut scenario.load]);
    loads.flatten().for_each(|load| load.warmup.0 = longest.unwrap_or_default());
    Ok(())
}

fn sample_until_finished<T>(
    sampler: &mut Sampler,
    threads: &[JoinHandle<T>],
    setup: &Setup,
    origin_us: u64,
    context: &Context,
) {
    let mut display = context.listener.begin_progress();
    let phase = format!("running {} streams", threads.len());
    while !threads.iter().all(JoinHandle::is_finished) {
        thread::sleep(SAMPLE_EVERY);
        let seconds = setup.clock.now_us().saturating_sub(origin_us) as f64 / 1e6;
        sampler.sample(seconds);
        display.show(
            seconds,
            &phase,
            SAMPLE_EVERY.as_secs_f64(),
            [(); 2].map(|()| Progress { records: 0, latest: None }),
        );
    }
}
