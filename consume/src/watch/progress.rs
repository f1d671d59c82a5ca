//! A group's progress through one partition.

use std::collections::VecDeque;

use super::sample::{Oldest, PartitionSample};

/// Beyond this, about half are dropped, so that the rest are evenly spaced.
const ARRIVALS_MAX: usize = 256;

/// Where the group and the log's end were at one moment.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub(super) time_us: u64,
    pub(super) position: i64,
    pub(super) end: i64,
}

pub(super) struct Progress {
    /// The log's end through time, from the last that is not beyond the group's position.
    arrivals: VecDeque<(u64, i64)>,
    pub(super) latest: Mark,
    /// When a commit was last seen to move the position.
    pub(super) last_commit: Option<Mark>,
    /// The partition's first sample, or the window's if that came later.
    pub(super) window_start: Mark,
    /// The last commit before the window, and the first in it.
    commits_around_start: [Option<Mark>; 2],
    /// The records before this offset are older than `arrivals` says.
    undated_until: i64,
}

impl Progress {
    /// Without a commit, the group is taken to need only what arrives from now on.
    pub(super) fn new(time_us: u64, sample: &PartitionSample) -> Self {
        let latest =
            Mark { time_us, position: sample.committed.unwrap_or(sample.end), end: sample.end };
        let oldest = match sample.oldest {
            Oldest::WrittenAt { time_us: oldest_us } => {
                Some((oldest_us.min(time_us), latest.position))
            }
            Oldest::Nothing | Oldest::Unreadable => None,
        };
        let arrivals = oldest.into_iter().chain([(time_us, sample.end)]).collect();
        Self {
            arrivals,
            latest,
            last_commit: None,
            window_start: latest,
            commits_around_start: [None; 2],
            undated_until: if sample.oldest == Oldest::Unreadable { sample.end } else { 0 },
        }
    }

    pub(super) fn begin_window(&mut self) {
        (self.window_start, self.commits_around_start) = (self.latest, [self.last_commit, None]);
    }

    /// Returns how many records were committed since the last sample.
    pub(super) fn add(&mut self, time_us: u64, sample: &PartitionSample) -> u64 {
        let before = self.latest;
        self.latest = Mark {
            time_us,
            position: sample.committed.unwrap_or(before.position),
            end: sample.end,
        };
        // Of a stretch without arrivals, only the two ends matter.
        if self.arrivals.len() >= 2 && self.arrivals[self.arrivals.len() - 2].1 == sample.end {
            self.arrivals.pop_back();
        }
        self.arrivals.push_back((time_us, sample.end));
        while self.arrivals.get(1).is_some_and(|(_, end)| *end <= self.latest.position) {
            self.arrivals.pop_front();
        }
        if self.arrivals.len() > ARRIVALS_MAX {
            // The first may be a backlog's start, long before the others.
            let (mut next_us, gap_us) =
                (0, (time_us - self.arrivals[1].0) / (ARRIVALS_MAX as u64 / 2));
            self.arrivals.retain(|(at_us, _)| {
                let is_kept = *at_us >= next_us || *at_us == time_us;
                next_us = if is_kept { at_us + gap_us } else { next_us };
                is_kept
            });
        }
        if self.latest.position == before.position {
            return 0;
        }
        self.last_commit = Some(self.latest);
        self.commits_around_start[1].get_or_insert(self.latest);
        (self.latest.position - before.position).max(0) as u64
    }

    pub(super) fn is_older_than_known(&self) -> bool {
        self.latest.position < self.undated_until
    }

    pub(super) fn lag_records(&self) -> u64 {
        (self.latest.end - self.latest.position).max(0) as u64
    }

    /// How long ago the first uncommitted record arrived.
    pub(super) fn lag_us(&self) -> u64 {
        let Mark { time_us, position, end } = self.latest;
        let arrived_us = match (self.arrivals[0], self.arrivals.get(1)) {
            _ if position >= end => time_us,
            ((from_us, from), Some(&(to_us, to))) if from <= position && position < to => {
                from_us
                    + ((to_us - from_us) as f64 * (position - from) as f64 / (to - from) as f64)
                        as u64
            }
            ((from_us, _), _) => from_us,
        };
        time_us - arrived_us
    }

    /// The records a second that were committed in the window, and those that arrived. Where it
    /// can, it measures from commit to commit, since the commits' steps would blur the window's edges.
    pub(super) fn rates(&self, commit_interval_us: u64) -> [f64; 2] {
        let is_near = |commit: &Mark, edge: Mark| {
            commit.time_us.abs_diff(edge.time_us) <= 2 * commit_interval_us
        };
        let first = self
            .commits_around_start
            .into_iter()
            .flatten()
            .find(|commit| is_near(commit, self.window_start));
        let last = self.last_commit.filter(|commit| is_near(commit, self.latest));
        let (from, to) = (first.unwrap_or(self.window_start), last.unwrap_or(self.latest));
        let (from, to) =
            if from.time_us < to.time_us { (from, to) } else { (self.window_start, self.latest) };
        let seconds = (to.time_us - from.time_us).max(1) as f64 / 1e6;
        [to.position - from.position, to.end - from.end]
            .map(|records| records.max(0) as f64 / seconds)
    }
}
