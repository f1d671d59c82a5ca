//! `--find-max`: the highest rate that meets the goals with no growing backlog.

use std::time::Duration;

use anyhow::Result;
use linerate_config::quantity::Span;
use linerate_config::{Scenario, Slo};
use linerate_results::units::record_rate;
use linerate_results::{
    Diagnosis, FLAT_OUT_FOLDER, GoalLimit, ResultFile, Search, SearchDetails, Step, StepDetails,
    Verdict, step_folder,
};

use crate::command_line::without_flags;
use crate::series::{Series, is_unsound};

/// The share of the target rate that must reach the consumers.
const KEPT_UP: f64 = 0.97;
/// The search ends when what held and what did not are this close.
const PRECISION: f64 = 0.05;
/// The search gives up below this share of the flat-out throughput.
const LOWEST_SHARE: f64 = 1.0 / 256.0;
const CONFIRMATIONS_MAX: usize = 5;
const RAISE: f64 = 1.5;
const BACK_DOWN: f64 = 0.9;
/// A step takes a third of the scenario's duration, and neither a step nor its warm-up is longer.
const STEP_MAX: Duration = Duration::from_secs(10);

/// Which rate to try next, given how the last ones went.
struct Bisection {
    held: f64,
    failed: f64,
    lowest: f64,
    confirmations: usize,
    /// No rate has failed yet, so `failed` is only a guess.
    is_open: bool,
    /// The current rate has failed once. One stall of the machine must not halve the answer.
    is_in_doubt: bool,
}

impl Bisection {
    fn below(ceiling: f64) -> Self {
        // A paced run can do a little better than a closed loop, and the ceiling is noisy too.
        Self {
            held: 0.0,
            failed: 1.2 * ceiling,
            lowest: (LOWEST_SHARE * ceiling).max(1.0),
            confirmations: 0,
            is_open: true,
            is_in_doubt: false,
        }
    }

    /// The rate, and whether it is to be confirmed at full length.
    fn next(&self) -> Option<(f64, bool)> {
        let is_narrow = self.is_narrow();
        let rate = if is_narrow {
            self.held * BACK_DOWN.powi(self.confirmations as i32)
        } else {
            self.held.midpoint(self.failed)
        };
        (rate >= self.lowest && self.confirmations < CONFIRMATIONS_MAX).then_some((rate, is_narrow))
    }

    fn note(&mut self, (rate, is_confirmation): (f64, bool), holds: bool) {
        match (is_confirmation, holds) {
            (true, _) => self.confirmations += 1,
            (false, true) => self.held = rate,
            (false, false) if self.is_in_doubt => (self.failed, self.is_open) = (rate, false),
            (false, false) => {}
        }
        self.is_in_doubt = !holds && !self.is_in_doubt;
        if self.is_open && self.is_narrow() {
            self.failed *= RAISE;
        }
    }

    fn is_narrow(&self) -> bool {
        self.failed - self.held <= PRECISION * self.failed
    }
}

/// Without a `rate`, flat out and with no goals.
fn step_of(scenario: &Scenario, rate: Option<f64>, is_confirmation: bool) -> Scenario {
    let mut step = scenario.clone();
    let load = step.load.as_mut().expect("a search has a load");
    load.rate =
        rate.map_or("max".to_owned(), |rate| format!("{rate:.0}/s")).parse().expect("it is a rate");
    if !is_confirmation {
        load.warmup = Span(load.warmup.0.min(STEP_MAX));
        let millis = (load.duration.0 / 3).min(STEP_MAX).as_millis().max(1) as u64;
        load.duration = Span(Duration::from_millis(millis));
    }
    step.general.slo = rate.map(|rate| {
        let keeps_up: Slo =
            format!("rate={:.0}/s", (KEPT_UP * rate).max(1.0)).parse().expect("it is a goal");
        Slo(scenario.general.slo.iter().chain([&keeps_up]).flat_map(|slo| slo.0.clone()).collect())
    });
    step
}

fn goal_limits(scenario: &Scenario) -> Vec<GoalLimit> {
    let limits = scenario.general.slo.iter().flat_map(Slo::latency_limits);
    let limits = limits.map(|(percentile, limit_us)| {
        let mut goal = GoalLimit::default();
        (goal.percentile, goal.limit_us) = (percentile.to_string(), limit_us);
        goal
    });
    limits.collect()
}

/// Why a step failed, without the goal that the search added itself.
fn failure_of(result: &ResultFile, rate: f64) -> String {
    let Some((keeping_up, goals)) =
        result.goals.split_last().filter(|_| result.conclusion.starts_with("It missed"))
    else {
        return result.conclusion.clone();
    };
    let missed = goals.iter().filter(|outcome| !outcome.is_met);
    let mut reasons = Vec::from_iter(
        missed.map(|outcome| format!("It missed {} ({}).", outcome.goal, outcome.measured)),
    );
    let share = |achieved: f64| format!("{:.1}%", 100.0 * achieved / rate);
    if !keeping_up.is_met {
        reasons
            .push(format!("It delivered only {} of the rate.", share(result.records_per_second())));
    } else if reasons.is_empty() {
        reasons.push(format!(
            "Its producers fell behind, and sent {} of the rate.",
            share(result.produce.records_per_second)
        ));
    }
    reasons.join(" ")
}

fn details_of(scenario: &Scenario, result: &ResultFile, rate: f64) -> StepDetails {
    let (mut details, limits) =
        (StepDetails::default(), scenario.general.slo.iter().flat_map(Slo::latency_limits));
    details.failure = (result.verdict != Verdict::Pass).then(|| failure_of(result, rate));
    details.bottleneck = result.bottleneck().to_owned();
    details.is_client_limited = result.is_client_limited();
    details.measured_us =
        limits.map(|(percentile, _)| percentile.microseconds_in(result)).collect();
    details
}

pub(crate) fn find_max(series: &Series<'_>, scenario: &Scenario) -> Result<Verdict> {
    let command = without_flags(&scenario.command_line(), &["--rate"]) + " --find-max=true";
    let mut name = FLAT_OUT_FOLDER.to_owned();
    let mut result = series.run(&name, step_of(scenario, None, false))?;
    if result.verdict != Verdict::Pass {
        result.command = command;
        return series.conclude(&name, &result);
    }
    let mut details = SearchDetails::default();
    details.goals = goal_limits(scenario);
    let flat_out = result.diagnosis.take();
    let (mut bisection, mut search) =
        (Bisection::below(result.records_per_second()), Search::default());
    while let Some((rate, is_confirmation)) = bisection
        .next()
        .filter(|_| search.highest_records_per_second.is_none() && !is_unsound(&result))
    {
        name = step_folder(search.steps.len());
        result = series.run(&name, step_of(scenario, Some(rate), is_confirmation))?;
        let holds = result.verdict == Verdict::Pass;
        search.steps.push(Step {
            target_records_per_second: rate.round(),
            records_per_second: result.records_per_second(),
            p99_us: result.last_flow().latency_us.p99,
            holds,
            is_confirmation,
        });
        details.steps.push(details_of(scenario, &result, rate));
        search.highest_records_per_second = (holds && is_confirmation).then_some(rate.round());
        bisection.note((rate, is_confirmation), holds);
    }
    match search.highest_records_per_second {
        Some(rate) => {
            result.conclusion = format!(
                "The highest rate that holds is {}. {}",
                record_rate(rate),
                result.conclusion
            )
        }
        None if is_unsound(&result) => {}
        None => {
            result.verdict = Verdict::Fail;
            result.conclusion =
                format!("No rate could be confirmed. The last try: {}", result.conclusion);
        }
    }
    // A rate that holds shows no bottleneck.
    result.diagnosis = flat_out.map(|diagnosis| Diagnosis {
        summary: format!("Flat out: {}", diagnosis.summary),
        ..diagnosis
    });
    (result.run.search, result.search_details) = (Some(search), Some(details));
    result.command = command;
    series.conclude(&name, &result)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The answer, and how many runs it took.
    fn search(holds: impl Fn(f64, bool) -> bool) -> (Option<f64>, usize) {
        let (mut bisection, mut runs) = (Bisection::below(1e6), 0);
        while let Some((rate, is_confirmation)) = bisection.next() {
            runs += 1;
            if is_confirmation && holds(rate, true) {
                return (Some(rate), runs);
            }
            bisection.note((rate, is_confirmation), holds(rate, is_confirmation));
        }
        (None, runs)
    }

    #[test]
    fn it_ends_just_below_the_limit() {
        for limit in [9e3, 1.234e5, 7e5, 1.1e6, 1.6e6] {
            let (found, runs) = search(|rate, _| rate <= limit);
            assert!(
                (0.95 * limit..=limit).contains(&found.unwrap()) && runs <= 2 * 14,
                "{limit}: {found:?} in {runs}"
            );
        }
    }

    #[test]
    fn only_a_confirmed_rate_counts() {
        let (found, _) = search(|rate, is_long| rate <= if is_long { 4e5 } else { 5e5 });
        assert!((3.6e5..=4e5).contains(&found.unwrap()));
        assert_eq!(search(|_, is_long| !is_long).0, None);
        assert_eq!(search(|_, _| false), (None, 2 * 8));
    }

    #[test]
    fn one_unlucky_step_changes_nothing() {
        let is_first = std::cell::Cell::new(true);
        let (found, _) = search(|rate, _| !is_first.replace(false) && rate <= 9e5);
        assert_eq!(found, search(|rate, _| rate <= 9e5).0);
    }
}
