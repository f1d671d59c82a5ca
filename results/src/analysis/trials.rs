//! Combines the trials of one scenario into one result.

use super::instrument::{CLIENT_WAIT, NO_IO_URING};
use super::metric::{METRICS, Metric, producing};
use super::warning::{CORE_TAKEN, GENERATOR_LATE};
use crate::schema::{Notice, ResultFile, RunResult, Trial, Verdict};

/// The trials that `--repeat` kept, or this run as the only trial.
pub(crate) fn all_trials(run: &RunResult) -> Vec<Trial> {
    let value = |metric: &Metric| Some((metric.name.to_owned(), metric.of(run)?));
    if run.trials.is_empty() {
        vec![METRICS.iter().filter_map(value).collect()]
    } else {
        run.trials.clone()
    }
}

/// One result for several runs of one scenario: the first that did not pass, or else the one
/// with the median throughput, with the trials of all. Also returns which that was.
pub(crate) fn combine_runs(mut runs: Vec<RunResult>) -> (usize, RunResult) {
    let throughput = |index: &usize| {
        producing(&runs[*index]).unwrap_or(&runs[*index].consume).payload_bytes_per_second
    };
    let mut order = Vec::from_iter(0..runs.len());
    order.sort_by(|a, b| throughput(a).total_cmp(&throughput(b)));
    let chosen =
        runs.iter().position(|run| run.verdict != Verdict::Pass).unwrap_or(order[order.len() / 2]);
    let trials = runs.iter().flat_map(all_trials).collect();
    (chosen, RunResult { trials, ..runs.swap_remove(chosen) })
}

/// As [`combine_runs`]. Every trial's figures count, so a warning about the instrument
/// is kept from whichever trial had it.
pub(crate) fn combine_files(files: Vec<ResultFile>) -> (usize, ResultFile) {
    let first_with = |code: &str| {
        (1..).zip(&files).find_map(|(number, file): (usize, _)| {
            let notice = file.warnings.iter().find(|notice| notice.code == code)?;
            Some(Notice {
                message: format!("In trial {number}: {}", notice.message),
                ..notice.clone()
            })
        })
    };
    let notices = [CORE_TAKEN, CLIENT_WAIT, GENERATOR_LATE, NO_IO_URING].map(first_with);
    let take_run = |mut file: ResultFile| (std::mem::take(&mut file.run), file);
    let (runs, mut remainders): (_, Vec<_>) = files.into_iter().map(take_run).unzip();
    let (chosen, mut run) = combine_runs(runs);
    for notice in notices.into_iter().flatten() {
        if !run.has_warning(&notice.code) {
            run.warnings.push(notice);
        }
    }
    (chosen, ResultFile { run, ..remainders.swap_remove(chosen) })
}
