//! Whether a file's last record is complete, when nothing follows it to say so.

use std::time::{Duration, Instant};

use super::interface::Notice;
use super::state::{LogReader, Opened};
use crate::input::stamp_of;
use crate::inputs::RECENT;
use crate::writers::{sees_whole_host, would_show_writer};

/// How long a record of several lines waits for another.
const JOIN_WAIT: Duration = Duration::from_secs(1);
/// A file whose writer would not show counts as finished once it has been quiet for so long.
const UNSEEN_WRITER_WAIT: Duration = Duration::from_secs(15 * 60);
/// A follower tells of a line that has waited for so long.
const TELL_AFTER: Duration = Duration::from_secs(60);

impl LogReader {
    /// If the record must wait, a follower looks at the file again later.
    pub(super) fn must_wait(&mut self, opened: &Opened) -> bool {
        let Some(wait) = self.wait_left(opened).filter(|wait| !wait.is_zero()) else {
            return false;
        };
        let Some(entry) = self.inputs.entries.get_mut(&opened.id) else { return false };
        let again_at = Instant::now() + wait;
        entry.retry_at = Some(entry.retry_at.map_or(again_at, |at| at.min(again_at)));
        // A writer that ends its lines in another way than the log began with never stops for long.
        let line = opened.records.record();
        let is_worth_telling = !self.options.follows
            || entry.age() >= TELL_AFTER
            || memchr::memchr2_iter(b'\r', 0, line).count() > 1 && !line.contains(&b'\n');
        if is_worth_telling && !std::mem::replace(&mut entry.has_told_of_wait, true) {
            let line = opened.records.start.line;
            self.notices.push(Notice::Waiting { path: opened.path.clone(), line });
        }
        true
    }

    fn wait_left(&mut self, opened: &Opened) -> Option<Duration> {
        let follows = self.options.follows;
        let entry = self.inputs.entries.get(&opened.id)?;
        let age = entry.age();
        let input = &opened.input;
        if opened.records.stream().is_packed() {
            return None;
        } else if !opened.records.is_unfinished {
            return JOIN_WAIT.checked_sub(age).filter(|_| follows);
        } else if follows && age < RECENT {
            return Some(RECENT - age);
        }
        // In this order, since a writer may end the line and go between the two looks.
        let is_being_written = self.writers.has(input)
            || input.file.metadata().is_ok_and(|now| stamp_of(&now) != stamp_of(&input.metadata));
        // A follower can afford to wait for a writer in another container.
        let is_sure = would_show_writer(input) && (!follows || sees_whole_host());
        if is_being_written {
            Some(RECENT)
        } else if is_sure && !entry.is_padded || !entry.is_listed || self.is_rotated(opened) {
            None
        } else {
            UNSEEN_WRITER_WAIT.checked_sub(age)
        }
    }
}
