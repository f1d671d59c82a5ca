//! Notices logs that have gone before they were read to their end.

use std::collections::BTreeSet;
use std::time::{Duration, Instant, UNIX_EPOCH};

use super::interface::Notice;
use super::state::LogReader;
use crate::input::path_of;
use crate::logs::Logs;

/// A log may be between two names, or in a file that is being compressed.
const MISSING_FOR: Duration = Duration::from_secs(3);
/// A shipper forgets a log that has no file, and was last written so long ago.
const FORGET_AFTER: Duration = Duration::from_secs(30 * 86_400);
const GONE_LOGS_MAX: usize = 10_000;

impl LogReader {
    fn present_logs(&self) -> BTreeSet<usize> {
        self.inputs
            .entries
            .values()
            .filter_map(|entry| entry.log)
            .chain(self.current.iter().map(|opened| opened.log))
            .collect()
    }

    /// `look` calls it. A reader that does not follow calls it once, at its end.
    pub fn report_removed(&mut self) {
        let is_unknown = self.inputs.has_unknown();
        let present = self.present_logs();
        let wait = if self.options.follows { MISSING_FOR } else { Duration::ZERO };
        self.missing_since.retain(|log, _| !present.contains(log));
        for (log, mark) in self.logs.marks.iter_mut().enumerate() {
            let is_sure = mark.stamp.is_none() || mark.delivered.is_some();
            if mark.is_closed || mark.read.records == 0 || present.contains(&log) {
                continue;
            }
            // A log that was read to its end and then deleted is no loss. One that was replaced may have grown first.
            let is_replaced = || {
                mark.path.as_ref().is_none_or(|path| {
                    self.inputs.entries.values().any(|entry| entry.path == path_of(path))
                })
            };
            if self.missing_since.entry(log).or_insert_with(Instant::now).elapsed() >= wait
                && !is_unknown
            {
                let name = mark.name().unwrap_or_default().to_owned();
                let records = mark.delivered.unwrap_or(mark.read.records);
                self.notices.extend((is_sure || is_replaced()).then_some(Notice::Removed {
                    name,
                    records,
                    is_sure,
                }));
                mark.is_closed = true;
                self.logs.changed.insert(log);
            }
        }
    }

    /// Keeps the marks from growing for ever. It does nothing while records are under way.
    pub fn forget_old_logs(&mut self) {
        if self.has_more() || !self.unsettled.is_empty() {
            return;
        }
        let present = self.present_logs();
        let oldest =
            UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(FORGET_AFTER).as_secs() as i64;
        let marks = self.logs.marks.iter().enumerate();
        let gone = marks.filter(|(log, mark)| {
            mark.is_closed
                && !present.contains(log)
                && mark.path.as_ref().is_none_or(|path| !path_of(path).exists())
        });
        let mut gone = Vec::from_iter(
            gone.map(|(log, mark)| (mark.stamp.map_or(i64::MAX, |stamp| stamp.1), log)),
        );
        gone.sort_unstable();
        gone.truncate(
            gone.partition_point(|(written, _)| *written < oldest)
                .max(gone.len().saturating_sub(GONE_LOGS_MAX)),
        );
        let forgotten = BTreeSet::from_iter(gone.into_iter().map(|(_, log)| log));
        if forgotten.is_empty() {
            return;
        }
        self.forgotten.extend(forgotten.iter().filter_map(|log| self.logs.marks[*log].id));
        let renumbered = |log: usize| log - forgotten.range(..log).count();
        let changed =
            self.logs.changed.difference(&forgotten).map(|log| renumbered(*log)).collect();
        let kept = std::mem::take(&mut self.logs.marks)
            .into_iter()
            .enumerate()
            .filter(|(log, _)| !forgotten.contains(log));
        self.logs = Logs::new(
            kept.map(|(_, mark)| mark).collect(),
            self.options.framing.clone(),
            self.options.record_bytes_max,
        );
        self.logs.changed = changed;
        self.inputs
            .entries
            .values_mut()
            .filter_map(|entry| {
                entry.edit_of = None;
                entry.log.as_mut()
            })
            .for_each(|log| *log = renumbered(*log));
        self.missing_since.clear();
    }
}
