//! What follows from watched consumer groups: goals, diagnoses and the first line of a result.

mod diagnosis;
mod goal;
mod words;

pub use goal::GroupGoal;
use linerate_metrics::units::{count, duration, percent, record_rate};
use linerate_metrics::{LagCause, WatchedGroup};
pub(crate) use words::{about_coarseness, about_lag, about_speed, member_name, time};

use crate::schema::{Notice, ResultFile, Verdict};

pub(crate) const GROUP_BEHIND: &str = "group_behind";
pub(crate) const PROCESS_TIME_LIMIT: &str = "process_time_limit";
const COMMITS_TOO_RARE: &str = "commits_too_rare";
/// Consumers are at the limit of their process time when it takes this share of the window.
const BUSY: f64 = 0.9;

/// Diagnoses each group, and lets what it finds lead the result. The run must already be judged.
pub(super) fn judge_groups(file: &mut ResultFile) {
    let own = diagnosis::OwnConsumer::of(file);
    let ResultFile { run, watched, .. } = file;
    let (mut leads, mut summaries) = (Vec::new(), Vec::new());
    for group in watched {
        let found = diagnosis::diagnose(group, own);
        let mut warn =
            |code: &str, message| run.warnings.push(Notice { code: code.to_owned(), message });
        if let Some(error) = &group.first_error {
            warn(
                "watch_errors",
                format!(
                    "The group `{}` could not always be seen, so its series has holes. First: {error}.",
                    group.group
                ),
            );
        }
        if group.commit_interval_seconds.is_some_and(|interval| 3.0 * interval > group.seconds) {
            warn(
                "watch_too_short",
                format!(
                    "The group `{}` commits about every {}, which is coarse for this window. Raise --duration.",
                    group.group,
                    time(group.commit_interval_seconds.unwrap_or_default())
                ),
            );
        }
        let is_behind = found.cause.is_some() && group.drain.is_none();
        if is_behind {
            warn(
                GROUP_BEHIND,
                format!(
                    "The group `{}` ended {} records and {} behind.",
                    group.group,
                    count(group.lag_records),
                    time(group.lag_seconds)
                ),
            );
        }
        let misses_lag = run
            .goals
            .iter()
            .any(|outcome| !outcome.is_met && outcome.goal.to_lowercase().starts_with("lag"));
        if let Some(interval) = group.commit_interval_seconds.filter(|interval| {
            misses_lag
                && !is_behind
                && group.drain.is_none()
                && 2.0 * interval > group.lag_seconds_max
        }) {
            let message = format!(
                "The group `{}` commits only every {}, so its lag reaches that however fast it is. Lower its auto.commit.interval.ms, or raise the goal.",
                group.group,
                time(interval)
            );
            run.warnings.push(Notice { code: COMMITS_TOO_RARE.to_owned(), message });
        }
        leads.push(words::lead(group, is_behind));
        summaries.push(found.summary.clone());
        group.diagnosis = Some(found);
    }
    if run.verdict == Verdict::Pass {
        run.conclusion = leads
            .into_iter()
            .chain([run.conclusion.clone()])
            .filter(|text| !text.is_empty())
            .collect::<Vec<_>>()
            .join(" ");
    }
    let has_cause = file.watched.iter().any(|group| cause_of(group).is_some());
    summaries.extend(judge_process_time(file));
    let replaces = has_cause || file.has_warning(PROCESS_TIME_LIMIT);
    if let Some(diagnosis) = &mut file.run.diagnosis {
        // That the run itself found no limit would read as if all were well.
        summaries.extend(
            (diagnosis.bottleneck.is_some() || !replaces).then(|| diagnosis.summary.clone()),
        );
        diagnosis.summary = summaries.join(" ").trim_end().to_owned();
    }
}

/// Says so if the run's own consumers spent nearly all their time on `--process-time`.
fn judge_process_time(file: &mut ResultFile) -> Option<String> {
    let each = humantime::parse_duration(file.key("process-time")?.as_str()?).ok()?;
    let (consumers, rate) = (file.active_consumers(), file.records_per_second());
    let most = consumers as f64 / each.as_secs_f64();
    let arriving = file.produce.records_per_second;
    if rate < BUSY * most && arriving <= most {
        return None;
    }
    let message = format!(
        "At {} a record, the consumers take at most {}, and they took {} of that. Add --consumers, up to one for each partition.",
        duration(each.as_micros() as u64),
        record_rate(most),
        percent(rate / most)
    );
    if arriving > most && file.verdict == Verdict::Pass {
        file.conclusion = format!(
            "The consumers read only {} of the rate. {}",
            percent(rate / arriving),
            file.conclusion
        );
    }
    file.warnings.push(Notice { code: PROCESS_TIME_LIMIT.to_owned(), message });
    Some("The consumers' --process-time was their limit.".to_owned())
}

pub(crate) fn cause_of(group: &WatchedGroup) -> Option<LagCause> {
    group.diagnosis.as_ref()?.cause
}

/// Whether a watched group would miss its goals at any rate.
pub(crate) fn fails_at_any_rate(file: &ResultFile) -> bool {
    file.has_warning(COMMITS_TOO_RARE)
        || file.watched.iter().any(|group| cause_of(group) == Some(LagCause::NoMembers))
}

/// The records a second that one member of the slowest watched group was shown to handle. `None`
/// unless that was the most that it can.
pub(crate) fn member_speed(file: &ResultFile) -> Option<f64> {
    let speed = |group: &WatchedGroup| {
        let rate = match (group.drain, cause_of(group)) {
            (Some(drain), _) => drain.records_per_second,
            (None, Some(LagCause::Application | LagCause::IdleMembers)) => group.records_per_second,
            (None, _) => file.search.as_ref()?.highest_records_per_second?,
        };
        Some(rate / group.active_members().max(1) as f64).filter(|speed| speed.is_normal())
    };
    file.watched.iter().filter_map(speed).reduce(f64::min)
}
