//! What follows from watched consumer groups: goals, diagnoses and the first line of a result.

mod diagnosis;
mod goal;
mod words;

pub use goal::GroupGoal;
use linerate_metrics::units::{count, duration, percent, record_rate};
use linerate_metrics::{LagCause, WatchedGroup};
pub(crate) use words::{about_coarseness, about_lag, about_speed, member_name, time};

use crate::schema::{Notice, Outcome, ResultFile, Verdict};

pub(crate) const GROUP_BEHIND: &str = "group_behind";
pub(crate) const PROCESS_TIME_LIMIT: &str = "process_time_limit";
const COMMITS_TOO_RARE: &str = "commits_too_rare";
const COMMITS_IN_A_WINDOW: f64 = 3.0;
const UNSEEN_SECONDS: f64 = 2.0;
/// Consumers are at the limit of their process time when it takes this share of the window.
const BUSY: f64 = 0.9;

/// Diagnoses each group, and lets what it finds lead the result. The run must already be judged.
pub(super) fn judge_groups(file: &mut ResultFile) {
    let own = diagnosis::OwnConsumer::of(file);
    let ResultFile { run, watched, .. } = file;
    let (mut leads, mut summaries) = (Vec::new(), Vec::new());
    for group in watched {
        let found = diagnosis::diagnose(group, own);
        let warnings = warnings(group, found.cause, &run.goals);
        run.warnings.extend(warnings.into_iter().map(|(code, text)| Notice {
            code: code.to_owned(),
            message: format!("The group `{}` {text}", group.group),
        }));
        leads.push(words::lead(group, found.cause));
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

/// Each code, with a sentence that lacks its subject.
fn warnings(
    group: &WatchedGroup,
    cause: Option<LagCause>,
    goals: &[Outcome],
) -> Vec<(&'static str, String)> {
    let (is_behind, interval) = (
        cause.is_some() && group.drain.is_none() && group.lag_records_max > 0,
        group.commit_interval_seconds.unwrap_or(0.0),
    );
    let highest = time(group.lag_seconds_max);
    let misses_lag = goals.iter().any(|outcome| !outcome.is_met && outcome.measured == highest);
    let (length, cure) = match group.drain.and_then(|drain| drain.seconds) {
        Some(seconds) => (seconds, "Its drain rate may be far too low. Raise --backlog."),
        None => (group.seconds, "Raise --duration."),
    };
    let error =
        group.first_error.as_ref().map(|error| format!(" First: {error}.")).unwrap_or_default();
    let all = [
        (
            group.first_error.is_some() || group.unseen_seconds > UNSEEN_SECONDS,
            "watch_errors",
            format!("could not be seen for up to {}, so its series has holes.{error}", time(group.unseen_seconds)),
        ),
        (
            group.is_older_than_known,
            "lag_age_unknown",
            "has a backlog whose age could not be read, so its lag in time is too low. Its next records have expired, or this user may not read the topic.".to_owned(),
        ),
        (COMMITS_IN_A_WINDOW * interval > length, "watch_too_short", format!("commits about every {}, which is coarse for {}. {cure}", time(interval), time(length))),
        (
            !group.other_topics.is_empty(),
            "other_topics",
            format!("also reads {}. Its work on that counts here as slowness, so watch all its topics.", group.other_topics[..group.other_topics.len().min(3)].join(", ")),
        ),
        (is_behind, GROUP_BEHIND, format!("was up to {highest} behind, and had {} records to commit at the end.", count(group.lag_records))),
        (
            misses_lag && cause.is_none() && 2.0 * interval > group.lag_seconds_max,
            COMMITS_TOO_RARE,
            format!("commits only every {}, so its lag reaches that however fast it is. Lower its auto.commit.interval.ms, or raise the goal.", time(interval)),
        ),
    ];
    all.into_iter().filter(|(applies, ..)| *applies).map(|(_, code, text)| (code, text)).collect()
}

/// Says so if the run's own consumers spent nearly all their time on `--process-time`.
fn judge_process_time(file: &mut ResultFile) -> Option<String> {
    let each = humantime::parse_duration(file.key("process-time")?.as_str()?).ok()?;
    let (consumers, rate) = (file.active_consumers(), file.records_per_second());
    let most = consumers as f64 / each.as_secs_f64();
    let arriving = file.produce.records_per_second;
    // The totals of streams have no consumers of their own.
    if consumers == 0 || (rate < BUSY * most && arriving <= most) {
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
        || file
            .watched
            .iter()
            .any(|group| matches!(cause_of(group), Some(LagCause::NoMembers | LagCause::NoCommits)))
}

/// The records a second that one member of the slowest watched group was shown to handle. `None`
/// unless that was the most that it can.
pub(crate) fn member_speed(file: &ResultFile) -> Option<f64> {
    let speed = |group: &WatchedGroup| {
        let of_group = group
            .drain
            .map(|drain| drain.records_per_second)
            .or(file.search.as_ref().and_then(|search| search.highest_records_per_second));
        let is_own_work =
            matches!(cause_of(group), Some(LagCause::Application | LagCause::IdleMembers));
        let each = of_group.map(|rate| rate / group.active_members().max(1) as f64);
        each.or(group.member_speed().filter(|_| is_own_work)).filter(|speed| speed.is_normal())
    };
    file.watched.iter().filter_map(speed).reduce(f64::min)
}
