//! One result from those of a run's streams.

use std::path::{Path, PathBuf};

use linerate_metrics::{LatencyKind, TransactionFacts, Verification};

use super::error::MergeError;
use super::sums;
use super::worker_result::WorkerResult;
use crate::analysis::judge::{Ending, judge_file};
use crate::error::ResultError;
use crate::schema::{Notice, ResultFile, RunResult, StreamSummary, Verdict, WorkerFacts};

/// These concern one stream, and the totals could hide them.
const OWN_WARNINGS: [&str; 4] =
    ["process_time_limit", "rate_missed", "curve_missed", "idle_partitions"];

/// The totals, how they ended, and their latency log. The caller adds what the streams share, such
/// as the scenario and the resources, and then calls [`judge_streams`].
pub(crate) fn merge(
    files: Vec<(PathBuf, ResultFile)>,
    origin_us: u64,
    read_latency_log: impl Fn(&Path) -> Result<Vec<u8>, ResultError>,
) -> Result<(ResultFile, Ending, Vec<u8>), MergeError> {
    let streams = Vec::from_iter(files.iter().map(|(_, file)| summary(file)));
    let transactions = files
        .iter()
        .filter_map(|(_, file)| file.transactions.clone())
        .reduce(TransactionFacts::plus);
    let ending = files.iter().find_map(|(_, file)| early_ending(file)).unwrap_or(Ending::Complete);
    let part = |(folder, ResultFile { run, instrument, .. })| WorkerResult {
        folder,
        run,
        instrument,
        worker: WorkerFacts { origin_us, ..WorkerFacts::default() },
    };
    let parts = Vec::from_iter(files.into_iter().map(part));
    let runs = || parts.iter().map(|part| &part.run);
    let ([produce, consume], latency_log) = sums::flows(&parts, read_latency_log)?;
    let mut run = RunResult {
        generator: sums::generator(&parts)?,
        consumers: sums::consumers(&parts),
        verify: Verification { passes: parts[0].run.verify.passes, ..Verification::default() },
        partition_records: runs().flat_map(|run| &run.partition_records).copied().collect(),
        ledger: None,
        produce,
        consume,
        ..parts[0].run.clone()
    };
    runs().for_each(|part| run.verify.add(part.verify.clone()));
    run.cluster.topics = runs().flat_map(|run| run.cluster.topics.clone()).collect();
    run.cluster.partitions = runs().map(|run| run.cluster.partitions).sum();
    run.cluster.leader_changes = runs().map(|run| run.cluster.leader_changes).sum();
    if runs().any(|run| run.produce.latency_us.kind == LatencyKind::ClosedLoop) {
        run.produce.latency_us.kind = LatencyKind::ClosedLoop;
        run.consume.latency_us.kind = LatencyKind::ClosedLoop;
    }
    Ok((
        ResultFile { instrument: sums::instrument(&parts)?, streams, transactions, ..run.into() },
        ending,
        latency_log,
    ))
}

fn summary(run: &RunResult) -> StreamSummary {
    StreamSummary {
        name: run.name.clone(),
        topic: run.cluster.topic.clone(),
        verdict: run.verdict,
        conclusion: run.conclusion.clone(),
        target_records_per_second: run
            .generator
            .as_ref()
            .and_then(|facts| facts.target_records_per_second),
        records_per_second: run.produce.records_per_second,
        payload_bytes_per_second: run.produce.payload_bytes_per_second,
        wire_bytes_per_second: run.produce.wire_bytes_per_second,
        ack_p99_us: run.produce.latency_us.p99,
        p99_us: run.consume.latency_us.p99,
        warnings: run
            .warnings
            .iter()
            .filter(|notice| OWN_WARNINGS.contains(&notice.code.as_str()))
            .cloned()
            .collect(),
    }
}

fn early_ending(run: &RunResult) -> Option<Ending> {
    (run.verdict == Verdict::Interrupted).then_some(Ending::Interrupted)
}

/// Judges the totals. Each stream has judged its own rate, and the first that failed fails all.
pub(crate) fn judge_streams(file: &mut ResultFile, ending: Ending) {
    let misses_rate =
        |stream: &StreamSummary| stream.warnings.iter().any(|notice| notice.code == "rate_missed");
    let slack_records = if file.streams.iter().any(misses_rate) { 0.0 } else { f64::INFINITY };
    judge_file(file, ending, slack_records);
    let ResultFile { run, streams, .. } = file;
    run.warnings.retain(|notice| notice.code != "idle_partitions");
    for StreamSummary { name, warnings, .. } in streams.iter() {
        let named = |notice: &Notice| Notice {
            message: format!("In the stream {name}: {}", notice.message),
            ..notice.clone()
        };
        run.warnings.extend(warnings.iter().map(named));
    }
    let falls_short = |stream: &&StreamSummary| {
        stream.warnings.iter().any(|notice| notice.code.ends_with("_missed"))
    };
    let failed = streams.iter().find(|stream| stream.verdict == Verdict::Fail);
    match (failed, streams.iter().find(falls_short)) {
        (Some(stream), _) => {
            (run.verdict, run.conclusion) =
                (Verdict::Fail, format!("The stream {} failed. {}", stream.name, stream.conclusion))
        }
        (None, Some(stream)) if run.verdict == Verdict::Pass && !run.goals.is_empty() => {
            (run.verdict, run.conclusion) =
                (Verdict::Fail, format!("It missed the target rate of the stream {}.", stream.name))
        }
        (None, Some(stream)) => {
            run.conclusion =
                format!("The stream {} fell behind its rate. {}", stream.name, run.conclusion)
        }
        (None, None) => {}
    }
}
