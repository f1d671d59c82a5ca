//! The exported methods of the schema's types that need analysis. Each only forwards, so that
//! the schema stays free of it.

use linerate_metrics::WatchedGroup;

use super::diagnosis::{bottleneck, is_client_limited};
use super::faults::{describe_faults, describe_outages, set_faults};
use super::groups::{about_coarseness, about_lag, about_speed, fails_at_any_rate};
use super::judge::{Ending, judge_file, judge_partial, judge_watch};
use super::merge::streams::judge_streams;
use super::trials::{all_trials, combine_files, combine_runs, describe_trials};
use super::unproven::fail_if_unproven;
use crate::schema::{Fault, Notice, ResultFile, RunResult, Trial};

impl RunResult {
    /// Stores the injected faults, each with its time to recover. Call it once the time series are set.
    pub fn set_strikes(&mut self, faults: Vec<Fault>) {
        set_faults(self, faults);
    }

    /// A one-line summary of the injected faults, if there were any.
    pub fn about_strikes(&self) -> Option<String> {
        describe_faults(self)
    }

    /// What the injected faults did, when and for how long, as a sentence.
    pub fn about_outages(&self) -> Option<String> {
        describe_outages(self)
    }

    /// Whether the clients, their host or a quota held the run back, so that the brokers may do more.
    pub fn is_client_limited(&self) -> bool {
        is_client_limited(self)
    }

    /// The spread of the trials in a sentence, if there are several.
    pub fn about_trials(&self) -> Option<String> {
        describe_trials(self)
    }

    /// The trials that `--repeat` kept, or this run as the only trial.
    pub fn all_trials(&self) -> Vec<Trial> {
        all_trials(self)
    }

    /// One result for several runs of one scenario, and the index of the run that it describes:
    /// the first that did not pass, or else the one with the median throughput.
    pub fn of_trials(runs: Vec<Self>) -> (usize, Self) {
        combine_runs(runs)
    }

    /// The bottleneck in a few words, for a table.
    pub fn bottleneck(&self) -> &'static str {
        bottleneck(self)
    }
}

impl ResultFile {
    /// Like [`judge`](crate::judge), and adds the warnings about the instrument.
    pub fn judge(&mut self, ending: Ending, rate_slack_records: f64) {
        judge_file(self, ending, rate_slack_records);
    }

    /// Like [`Self::judge`], for a result that has only watched groups.
    pub fn judge_watch(&mut self) {
        judge_watch(self);
    }

    /// Like [`Self::judge`], `seconds` into a run that goes on.
    pub fn judge_partial(&mut self, seconds: f64) {
        judge_partial(self, seconds);
    }

    /// For each watched group, and the run's own: its speed, its lag, and how coarse those are.
    pub fn about_watched(&self) -> Vec<[String; 3]> {
        let about = |group: &WatchedGroup| {
            [
                format!("{}: {}", group.group, about_speed(group)),
                about_lag(group),
                about_coarseness(group),
            ]
        };
        self.watched.iter().chain(&self.own_group).map(about).collect()
    }

    /// Whether a watched group would miss its goals however low the rate.
    pub fn fails_at_any_rate(&self) -> bool {
        fails_at_any_rate(self)
    }

    /// Adds a warning to a result that has been judged. It may fail the run.
    pub fn warn(&mut self, warning: Notice) {
        self.warnings.push(warning);
        fail_if_unproven(self);
    }

    /// Like [`Self::judge`], for the totals of several streams.
    pub fn judge_streams(&mut self, ending: Ending) {
        judge_streams(self, ending);
    }

    /// Like [`RunResult::of_trials`], and keeps a warning from any trial.
    pub fn of_trials(files: Vec<Self>) -> (usize, Self) {
        combine_files(files)
    }
}
