//! Combines the trials of one scenario into one result.

use linerate_metrics::units::figure;

use super::metric::{METRICS, Metric, labelled_unit, lowest_median_highest, producing};
use crate::schema::{Notice, ResultFile, RunResult, Trial, TrialHistograms, Verdict};

/// The trials that `--repeat` kept, or this run as the only trial.
pub(crate) fn all_trials(run: &RunResult) -> Vec<Trial> {
    let value = |metric: &Metric| Some((metric.name.to_owned(), metric.of(run)?));
    if run.trials.is_empty() {
        vec![METRICS.iter().filter_map(value).collect()]
    } else {
        run.trials.clone()
    }
}

/// Each trial's histograms. `None` for trials that an earlier release combined.
pub(crate) fn all_histograms(file: &ResultFile) -> Option<Vec<TrialHistograms>> {
    if file.trials.is_empty() {
        let [produce, consume] =
            [&file.produce, &file.consume].map(|flow| flow.latency_us.histogram.clone());
        return Some(vec![TrialHistograms { produce, consume }]);
    }
    (file.trial_histograms.len() == file.trials.len()).then(|| file.trial_histograms.clone())
}

/// The lowest, median and highest of a metric, over the trials that have it.
pub(crate) fn spread(run: &RunResult, metric: &Metric) -> Option<[f64; 3]> {
    lowest_median_highest(
        all_trials(run).iter().filter_map(|trial| trial.get(metric.name).copied()),
    )
}

/// The throughput and the p99 at the far end of the run, in its consumers or else in its producers.
pub(crate) fn headline_metrics(run: &RunResult) -> [&'static Metric; 2] {
    let names =
        if run.verify.passes > 0 { ["consume", "end-to-end p99"] } else { ["produce", "ack p99"] };
    names.map(|name| Metric::named(name).expect("it is one of the metrics"))
}

/// A run's figures at its far end and for each subscription, as the medians of its trials.
#[derive(Debug, Clone, Copy)]
pub struct Medians {
    pub payload_bytes_per_second: f64,
    pub records_per_second: f64,
    pub p99_us: Option<u64>,
}

impl Medians {
    pub fn of(run: &RunResult) -> Self {
        let [megabytes, milliseconds] =
            headline_metrics(run).map(|metric| Some(spread(run, metric)?[1]));
        let shown = run.last_flow().payload_bytes_per_second;
        let to_median =
            megabytes.map(|median| median * 1e6 / shown).filter(|ratio| ratio.is_normal());
        let to_median = to_median.unwrap_or(1.0);
        Self {
            payload_bytes_per_second: to_median * shown / run.subscriptions() as f64,
            records_per_second: to_median * run.records_per_second(),
            p99_us: milliseconds.map(|median| (median * 1e3).round() as u64).or(run.p99_us()),
        }
    }
}

/// The spread of the trials in a sentence, if there are several.
pub(crate) fn describe_trials(run: &RunResult) -> Option<String> {
    let ranges = headline_metrics(run).into_iter().filter_map(|metric| {
        let [lowest, median, highest] = spread(run, metric)?.map(figure);
        Some(format!(
            "{} {median} {} ({lowest} to {highest})",
            metric.name,
            labelled_unit(metric.unit)
        ))
    });
    (run.trials.len() > 1).then(|| {
        format!(
            "The medians of {} trials: {}. The other figures are those of {}.",
            run.trials.len(),
            Vec::from_iter(ranges).join(", and "),
            match run.verdict {
                Verdict::Pass => "the trial with the median throughput",
                Verdict::Fail | Verdict::Interrupted => "the trial that did not pass",
            }
        )
    })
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

/// As [`combine_runs`]. Every trial's figures count, so a warning is kept from whichever trial had
/// it first.
pub(crate) fn combine_files(files: Vec<ResultFile>) -> (usize, ResultFile) {
    let mut notices = Vec::<Notice>::new();
    for (number, file) in (1usize..).zip(&files) {
        for notice in &file.warnings {
            if notices.iter().all(|kept| kept.code != notice.code) {
                let message = format!("In trial {number}: {}", notice.message);
                notices.push(Notice { message, ..notice.clone() });
            }
        }
    }
    let histograms: Option<Vec<_>> = files.iter().map(all_histograms).collect();
    let trial_histograms = histograms.unwrap_or_default().concat();
    let take_run = |mut file: ResultFile| (std::mem::take(&mut file.run), file);
    let (runs, mut remainders): (_, Vec<_>) = files.into_iter().map(take_run).unzip();
    let (chosen, mut run) = combine_runs(runs);
    for notice in notices {
        if !run.has_warning(&notice.code) {
            run.warnings.push(notice);
        }
    }
    (chosen, ResultFile { run, trial_histograms, ..remainders.swap_remove(chosen) })
}
