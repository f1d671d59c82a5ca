//! The marks from which another reader can go on.

use super::interface::Changes;
use super::state::LogReader;
use crate::framing::Style;
use crate::mark::{CHECKED_RECORDS, LogMark};

impl LogReader {
    /// Whether a log that was handed on has too few settled records to be recognised by them.
    pub fn has_young_logs(&self) -> bool {
        self.unsettled.values().any(|records| *records < CHECKED_RECORDS)
    }

    /// All that has been handed on has reached its destination.
    pub fn settle(&mut self) {
        self.logs.changed.extend(std::mem::take(&mut self.unsettled).into_keys());
    }

    /// The destination has lost all that it had, so every log that still has a file is handed on
    /// again from its start. Call it before anything is read.
    pub fn start_over(&mut self) {
        for log in 0..self.logs.marks.len() {
            let mark = self.logs.mark_mut(log);
            mark.delivered = Some(0).filter(|_| mark.read.records > 0);
        }
    }

    /// A reader that starts from these hands on again what has not been settled.
    pub fn marks(&mut self) -> Vec<LogMark> {
        self.bookmark_current();
        (0..self.logs.marks.len()).filter_map(|log| self.mark_of(log)).collect()
    }

    /// Those of [`Self::marks`] that may have changed since the last call.
    pub fn take_changes(&mut self) -> Changes {
        self.bookmark_current();
        let changed = std::mem::take(&mut self.logs.changed);
        Changes {
            marks: changed.into_iter().filter_map(|log| self.mark_of(log)).collect(),
            forgotten: std::mem::take(&mut self.forgotten),
        }
    }

    fn bookmark_current(&mut self) {
        if let Some(opened) = self.current.take() {
            self.save_bookmark(&opened);
            self.current = Some(opened);
        }
    }

    fn mark_of(&self, log: usize) -> Option<LogMark> {
        let mark = Some(&self.logs.marks[log]).filter(|mark| mark.read.records > 0)?;
        let delivered = mark.delivered.into_iter().chain(self.unsettled.get(&log).copied()).min();
        Some(LogMark { delivered, ..mark.clone() })
    }

    /// Whether a log that may still grow was begun with another way to join lines, which it keeps.
    pub fn has_other_joinings(&self) -> bool {
        let own = self.options.framing.tag();
        let (_, own) = Style::split_tag(own.as_deref());
        let mut open = self.logs.marks.iter().filter(|mark| !mark.is_closed);
        open.any(|mark| Style::split_tag(mark.framing.as_deref()).1 != own)
    }

    /// The file of the log with this id.
    pub fn name_of(&self, log_id: u64) -> Option<&str> {
        self.logs.marks.iter().find(|mark| mark.id == Some(log_id))?.name()
    }
}
