//! Whether a file's last record is complete, when nothing follows it to say so.

use std::time::{Duration, Instant};

use super::interface::Notice;
use super::state::{LogReader, Opened};
use crate::framing::Style;
use crate::inputs::RECENT;
use crate::json_scan::is_whole_object;
use crate::mark::Writer;
use crate::pieces::open_messages;
use crate::streams::ByStream;
use crate::writers::would_show_writer;

/// How long a record of several lines waits for another.
const JOIN_WAIT: Duration = Duration::from_secs(1);
/// A writer may close its file in the middle of a line, so the file must also have been quiet for
/// so long. A reader that does not follow stays for it. A follower can afford [`RECENT`].
const QUIET_WAIT: Duration = Duration::from_secs(2);
/// The same where a writer may be at work though none shows.
const UNSEEN_WRITER_WAIT: Duration = Duration::from_secs(15 * 60);
/// A follower tells of a line that has waited for so long.
const TELL_AFTER: Duration = Duration::from_secs(60);

/// A duration is the time until the file is worth another look.
enum LastLine {
    Finished,
    /// The file was written a moment ago. Even a reader that does not follow waits to look again.
    TooEarly(Duration),
    /// More of it is to come, so it is no record yet.
    BeingWritten(Duration),
    /// It may be a whole record, or a writer that does not show may still add to it.
    InDoubt(Duration),
}

impl LogReader {
    /// Whether the record must wait. If so, the file is looked at again when that is worthwhile.
    pub(super) fn must_wait(&mut self, opened: &Opened) -> bool {
        let last_line = self.last_line(opened);
        let Some(entry) = self.inputs.entries.get_mut(&opened.id) else { return false };
        let wait = match last_line {
            LastLine::Finished => return false,
            LastLine::TooEarly(wait) | LastLine::BeingWritten(wait) | LastLine::InDoubt(wait) => {
                wait
            }
        };
        let again_at = Instant::now() + wait;
        entry.retry_at = Some(entry.retry_at.map_or(again_at, |at| at.min(again_at)));
        entry.waited_with = Some(entry.stamp);
        if !self.options.follows && matches!(last_line, LastLine::TooEarly(_)) {
            self.second_looks.insert((again_at, opened.id));
            return true;
        }
        // A writer that ends its lines in another way than the log began with never stops for long.
        let line = opened.records.record();
        let is_worth_telling = !self.options.follows
            || entry.age() >= TELL_AFTER
            || memchr::memchr2_iter(b'\r', 0, line).count() > 1 && !line.contains(&b'\n');
        if is_worth_telling && !std::mem::replace(&mut entry.has_told_of_wait, true) {
            let path = opened.path.clone();
            let line = opened.records.start.line;
            self.notices.push(match last_line {
                LastLine::InDoubt(_) if !self.options.follows => Notice::InDoubt { path, line },
                _ => Notice::Waiting { path, line },
            });
        }
        true
    }

    fn last_line(&mut self, opened: &Opened) -> LastLine {
        let follows = self.options.follows;
        let Some(entry) = self.inputs.entries.get(&opened.id) else { return LastLine::Finished };
        let age = entry.age();
        let records = &opened.records;
        let quiet_left = if follows { RECENT } else { QUIET_WAIT }.saturating_sub(age);
        let unseen_left = UNSEEN_WRITER_WAIT.saturating_sub(age);
        let is_first_look = entry.waited_with.is_none();
        if !records.is_unfinished {
            let must_wait = follows && age < JOIN_WAIT && !records.stream().is_packed();
            return if must_wait {
                LastLine::TooEarly(JOIN_WAIT - age)
            } else {
                LastLine::Finished
            };
        }
        let ByStream { stdout, stderr } = open_messages_of(opened);
        let open_messages = Vec::from_iter(stdout.into_iter().chain(stderr));
        if !open_messages.is_empty()
            && open_messages.iter().all(|hash| self.logs.is_taken_over(*hash))
        {
            return LastLine::Finished;
        } else if !open_messages.is_empty() {
            // The rest may be in the next file, which has its turn before the second look.
            return if is_first_look {
                LastLine::TooEarly(Duration::ZERO)
            } else if self.writers.has(&opened.input) || entry.is_listed && !unseen_left.is_zero() {
                LastLine::BeingWritten(RECENT)
            } else {
                LastLine::Finished
            };
        } else if records.stream().is_packed() {
            return LastLine::Finished;
        } else if follows && !quiet_left.is_zero() {
            return LastLine::TooEarly(quiet_left);
        }
        // In this order, since a writer may end the line and go between the two looks.
        if self.writers.has(&opened.input) {
            self.logs.mark_mut(opened.log).writer = Writer::Unknown;
            return LastLine::BeingWritten(RECENT);
        }
        let has_changed = opened.input.has_changed();
        let is_whole =
            || !entry.is_listed || self.is_rotated(opened) || is_whole_object(records.record());
        if !has_changed && (unseen_left.is_zero() || is_whole()) {
            return LastLine::Finished;
        } else if is_first_look && !follows && (has_changed || !quiet_left.is_zero()) {
            return LastLine::TooEarly(quiet_left);
        }
        let has_changed_in_wait =
            has_changed || !follows && entry.waited_with.is_some_and(|stamp| stamp != entry.stamp);
        let would_show = !entry.is_padded && would_show_writer(&opened.input);
        let writer = &mut self.logs.mark_mut(opened.log).writer;
        let wait = if has_changed { RECENT } else { unseen_left };
        if has_changed_in_wait || *writer == Writer::SplitsLines {
            *writer = Writer::SplitsLines;
            LastLine::BeingWritten(wait)
        } else if would_show && *writer == Writer::Unknown {
            LastLine::Finished
        } else {
            *writer = Writer::InDoubt;
            LastLine::InDoubt(wait)
        }
    }
}

/// The hashes of the container's messages that the file ends inside.
pub(super) fn open_messages_of(Opened { records, input, .. }: &Opened) -> ByStream<Option<u64>> {
    if records.is_unfinished && records.framing().style() == Style::Container {
        open_messages(records.record(), &input.name)
    } else {
        ByStream::default()
    }
}
