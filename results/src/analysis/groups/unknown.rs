//! What a watch could not tell. Each of these fails a run, and meets no goal.

use linerate_metrics::units::plural;
use linerate_metrics::{LagDoubt, WatchedGroup};

use super::words::{KEPT_UP, partition_name, time};
use crate::schema::{Notice, WarningCode};

/// Kafka's default, for a group that has not been seen to commit again.
const USUAL_COMMIT_SECONDS: f64 = 5.0;
pub(super) const COMMITS_IN_A_WINDOW: f64 = 3.0;
/// A sample may be this late without leaving a hole.
const LATE_SECONDS: f64 = 2.0;
/// A hole may take this share of the window.
const HOLE_SHARE_MAX: f64 = 0.1;

/// The time between commits that must be allowed for.
pub(super) fn commit_seconds(group: &WatchedGroup) -> f64 {
    // Until some member has committed twice, the whole time between two commits has not been seen.
    let commits = group.series.iter().filter(|point| point.records > 0).count();
    let seen = group.commit_interval_seconds.unwrap_or(0.0);
    if commits > group.active_members().max(1) { seen } else { seen.max(USUAL_COMMIT_SECONDS) }
}

pub(super) fn has_holes(group: &WatchedGroup) -> bool {
    group.unseen_seconds > LATE_SECONDS + group.sample_interval_seconds
}

/// Why the group's lag is not known, if it is not. Holes in the samples are excused for
/// `outage_seconds`, the time that injected faults took.
pub(super) fn unknown_lag(group: &WatchedGroup, outage_seconds: f64) -> Option<Notice> {
    let name = &group.group;
    let unknown = |code, reason: String| {
        Some(Notice::failing(code, format!("The lag of the group `{name}` is unknown: {reason}")))
    };
    let is_lost = group.unseen_at_end_seconds > LATE_SECONDS + group.sample_interval_seconds;
    let is_often_unseen = group.unseen_seconds - outage_seconds > HOLE_SHARE_MAX * group.seconds;
    if is_lost || (has_holes(group) && is_often_unseen) {
        let error = group.first_error.as_ref().map(|error| format!(" First: {error}."));
        let length = time(group.unseen_seconds);
        let reason = format!("it could not be seen for {length}.{}", error.unwrap_or_default());
        return unknown(WarningCode::WatchErrors, reason);
    }
    if group.partitions.is_empty() && !group.deleted_topics.is_empty() {
        return unknown(WarningCode::TopicDeleted, "all its topics were deleted.".to_owned());
    }
    if !group.has_offsets {
        let reason = match group.members.is_empty() {
            true => {
                "it has no member, and has never committed in the watched topics. Check its name and --topic, and that the application is running."
            }
            false => {
                "it has never committed in the watched topics. Check --topic, or watch for longer."
            }
        };
        return unknown(WarningCode::NoOffsets, reason.to_owned());
    }
    let doubted = || group.partitions.iter().filter_map(|one| Some((one.doubt?, one)));
    let (doubt, first) = doubted().min_by_key(|(doubt, _)| *doubt as u8)?;
    let place = match doubted().filter(|(other, _)| *other == doubt).count() as u64 - 1 {
        0 => partition_name(first),
        more => format!("{} and {}", partition_name(first), plural(more, "other partition")),
    };
    match doubt {
        LagDoubt::PastEnd => unknown(
            WarningCode::CommitPastEnd,
            format!("its commit in {place} was beyond the log's end. Reset its offsets."),
        ),
        LagDoubt::NoCommit => unknown(
            WarningCode::NoOffsets,
            format!(
                "it has no commit in {place}, so the records there may wait for it or not. Watch until it has read a record there, or has shown elsewhere that it is not behind."
            ),
        ),
        LagDoubt::Undated => unknown(
            WarningCode::LagAgeUnknown,
            format!(
                "the age of its backlog in {place} could not be read. Allow this user to read the topic."
            ),
        ),
        LagDoubt::MaybeMarker => unknown(
            WarningCode::LagAgeUnknown,
            format!(
                "the one offset that waits in {place} may be a transaction's marker. Allow this user to read the topic."
            ),
        ),
    }
}

/// A warning if the group committed too rarely to show whether it keeps up, or how fast it drains.
/// A group that `is_behind` has already shown that it does not keep up.
pub(super) fn too_short(group: &WatchedGroup, is_behind: bool) -> Option<Notice> {
    let name = &group.group;
    let commits = match group.commit_interval_seconds {
        Some(interval) => format!("it commits at most every {}", time(interval)),
        None => "it made no commit".to_owned(),
    };
    let message = match group.drain {
        Some(drain) => {
            let seconds = drain.seconds.unwrap_or(group.seconds);
            let interval = group.commit_interval_seconds.unwrap_or(f64::INFINITY);
            (COMMITS_IN_A_WINDOW * interval > seconds).then(|| {
                format!(
                    "The drain was too short to tell how fast the group `{name}` is: it lasted {}, and {commits}. Raise --backlog and --duration, or let it commit more often.",
                    time(seconds)
                )
            })
        }
        None => {
            // Every watch ends with some records uncommitted. Only those that waited long leave doubt.
            let has_answer = group.lag_seconds <= group.seconds / 2.0
                || group.kept_up_share().is_some_and(|share| share >= KEPT_UP);
            let needed =
                COMMITS_IN_A_WINDOW * (commit_seconds(group) + group.sample_interval_seconds);
            (!is_behind && !has_answer && group.seconds < needed).then(|| {
                format!(
                    "The watch was too short to tell whether the group `{name}` keeps up: it had yet to commit {} after {}, and {commits}. Give it {needed:.0} s or more.",
                    plural(group.lag_records, "record"),
                    time(group.seconds),
                    needed = needed.ceil()
                )
            })
        }
    };
    Some(Notice::failing(WarningCode::WatchTooShort, message?))
}
