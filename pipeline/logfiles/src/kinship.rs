//! Whether a file that has a log's records holds that log, or another with the same lines.
//!
//! Content cannot tell, since a nightly job may write the same lines each night. So a file other
//! than the log's own needs a name that rotation would give it, and times that a copy would have.
//! Where that is unclear it is another log: a doubled line can be mended, and a lost one cannot.

use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::input::{Input, SECOND_NS, born_ns, id_of, name_of, path_of};
use crate::inputs::Inputs;
use crate::logs::Logs;
use crate::mark::CHECKED_RECORDS;
use crate::rotation::{
    Derivation, are_related, common_origin, derivation, is_near, origins, split, without_number,
    without_packing,
};
use crate::stream::is_packed;

/// A time of day with a year or with syslog's date, or a count since 1970. No later log has such a record again.
static MOMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?-u)20\d\d.{0,8}\d\d:\d\d:\d\d|\d\d:\d\d:\d\d.{0,8}20\d\d",
        r"|[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d|\b[12]\d{9}(\d{3})*\b"
    );
    Regex::new(pattern).expect("it is a regular expression")
});

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Kinship {
    /// The file is the log's own, or a copy of that.
    Same,
    /// One of the two was written after the other had been rotated.
    OtherGeneration,
    Stranger,
    /// It is a stranger, unless it is a copy that is still being made.
    Undecided,
}

/// A file that agrees with a log for its first `shared` records.
pub(crate) struct Pair<'a> {
    pub(crate) logs: &'a Logs,
    pub(crate) listed: &'a Inputs,
    pub(crate) log: usize,
    pub(crate) input: &'a Input,
    pub(crate) shared: u64,
}

impl Pair<'_> {
    pub(crate) fn kinship(&self) -> Kinship {
        let mark = &self.logs.marks[self.log];
        if mark.is_in(&self.input.metadata) {
            return Kinship::Same;
        } else if mark.has_left_live_path && mark.live_path.as_ref() == Some(&self.input.name) {
            return Kinship::OtherGeneration;
        }
        // Moving, compressing and restoring keep a file's time. Twins may have been written at once.
        let time_ns = self.input.modified_ns();
        match self.holder() {
            Some(holder) if holder.modified_ns() == time_ns || !mark.has_time(time_ns) => {
                self.beside(&holder)
            }
            None if !mark.has_time(time_ns) => self.without_holder(),
            _ => Kinship::Same,
        }
    }

    /// The other file that has the log now: its own under any name, one with the same size and time,
    /// or else the one at its path.
    fn holder(&self) -> Option<Input> {
        let mark = &self.logs.marks[self.log];
        let own_at = |name: &str| Input::open(name).filter(|file| mark.is_in(&file.metadata));
        let in_listing = || {
            let entry = self.listed.entries.get(&(self.input.metadata.dev(), mark.inode?))?;
            own_at(&name_of(&entry.path.canonicalize().ok()?))
        };
        // The patterns may not match the name that rotation gave it.
        let in_folder = || {
            let path = mark.path.as_ref().filter(|path| **path == self.input.name)?;
            own_at(&name_of(&self.listed.in_folder(split(path).0, mark.inode?)?))
        };
        let own = mark.path.as_deref().and_then(own_at).or_else(in_listing).or_else(in_folder);
        let restored = || {
            let path = self.listed.only_with_stamp(mark.stamp?)?;
            let file = Input::open(&name_of(&path.canonicalize().ok()?))?;
            // A twin that was written in the same tick of the clock has a log of its own.
            self.logs.unchanged(&file).is_none_or(|(log, _)| log == self.log).then_some(file)
        };
        let at_its_path = || {
            let file = Input::open(mark.path.as_deref()?)?;
            (!self.is_begun_anew(&file) || self.shares_too_much_for_chance()).then_some(file)
        };
        let holder = own.or_else(restored).or_else(at_its_path)?;
        let is_another = id_of(&holder.metadata) != id_of(&self.input.metadata);
        (is_another && self.logs.has_all_of(self.log, &holder)).then_some(holder)
    }

    fn beside(&self, holder: &Input) -> Kinship {
        let input = self.input;
        let has_taken_its_place = self.logs.is_at(self.log, &input.name);
        match (derivation(&input.name, &holder.name), derivation(&holder.name, &input.name)) {
            (Some(Derivation::Backup), _) | (_, Some(Derivation::Backup)) => Kinship::Same,
            _ if has_taken_its_place && holder.name != input.name => Kinship::OtherGeneration,
            (Some(how), _) => self.of_copy(input, holder, how),
            (_, Some(how)) => self.of_copy(holder, input, how),
            (None, None) => self.of_siblings(holder),
        }
    }

    /// `copy` is named as if it had been made from `original`.
    fn of_copy(&self, copy: &Input, original: &Input, how: Derivation) -> Kinship {
        if self.is_later(original, copy) {
            return Kinship::OtherGeneration;
        } else if how != Derivation::Loose {
            return Kinship::Same;
        }
        let (folder, _) = split(&copy.name);
        let (original_folder, original_name) = split(&original.name);
        let has_own_original =
            folder != original_folder && path_of(folder).join(original_name).exists();
        let is_older = copy.begun_ns().zip(original.begun_ns()).is_some_and(|(it, its)| it < its);
        // A copy lacks only what was written after it was made.
        let lacks_earlier_lines =
            || copy.born_ns() >= Some(original.modified_ns()) && self.is_longer(original, copy);
        // One that is still being compressed cannot be measured.
        let has_more = !is_packed(&copy.file) && self.is_longer(copy, original);
        if has_own_original || is_older || has_more {
            Kinship::Stranger
        } else if lacks_earlier_lines() {
            Kinship::Undecided
        } else {
            Kinship::Same
        }
    }

    /// Neither is named after the other, but both may be named after a log that is being written.
    fn of_siblings(&self, holder: &Input) -> Kinship {
        let input = self.input;
        let remembered = self.logs.marks[self.log].live_path.clone();
        let suffixed = remembered
            .filter(|live| derivation(&input.name, live).is_some())
            .or_else(|| common_origin(&input.name, &holder.name));
        let Some(live_name) = suffixed else { return self.of_numbered(holder) };
        let (older, newer) = if input.modified_ns() < holder.modified_ns() {
            (input, holder)
        } else {
            (holder, input)
        };
        let elsewhere = || {
            let path = self.listed.only_named(path_of(&live_name).file_name()?)?;
            Input::open(&name_of(&path.canonicalize().ok()?))
        };
        let live = Input::open(&live_name).or_else(elsewhere);
        let is_same = match live {
            _ if older.modified_ns() == newer.modified_ns() => true,
            Some(live) if self.is_later(&live, older) || self.is_later(&live, newer) => false,
            _ if !is_apart(older, newer.modified_ns()) => true,
            // Rotation by copy leaves each copy with all the lines of the one before, and the log too.
            Some(live) => self.logs.starts_with(self.log, &live.file, &newer.file).unwrap_or(false),
            None => self.is_longer(newer, older),
        };
        if is_same { Kinship::Same } else { Kinship::OtherGeneration }
    }

    /// Files like `a.1.log` and `a.2.log` hold one log only if both are copies of `a.log`.
    fn of_numbered(&self, holder: &Input) -> Kinship {
        let live_name = without_number(&self.input.name)
            .filter(|live| derivation(&holder.name, live).is_some());
        let live = live_name.and_then(|name| Input::open(&name));
        let is_copied = |live: Input| {
            [self.input, holder].into_iter().all(|copy| {
                self.logs.starts_with(self.log, &live.file, &copy.file).unwrap_or(false)
                    && self.of_copy(copy, &live, Derivation::Loose) == Kinship::Same
            })
        };
        if live.is_some_and(is_copied) { Kinship::Same } else { Kinship::Stranger }
    }

    /// Whether the times show that `newer` got its lines after `rotated` was complete.
    fn is_later(&self, newer: &Input, rotated: &Input) -> bool {
        let mark = &self.logs.marks[self.log];
        // A file that has been restored is younger than the log in it.
        let is_own = mark.is_in(&newer.metadata)
            || !mark.has_left_live_path && mark.live_path.as_ref() == Some(&newer.name);
        let begun_ns = mark.begun_ns.filter(|_| is_own).or(newer.begun_ns());
        let rotated_since_ns = rotated.earliest_ns();
        if begun_ns
            .is_some_and(|begun_ns| begun_ns > rotated_since_ns && is_apart(rotated, begun_ns))
        {
            return true;
        }
        // What has been written to since a copy was made must be longer, unless it was emptied.
        let is_older_file = begun_ns.is_some_and(|begun_ns| begun_ns < rotated_since_ns);
        newer.modified_ns() > rotated.modified_ns()
            && (is_older_file || is_apart(rotated, newer.modified_ns()))
            && !self.is_longer(newer, rotated)
    }

    fn is_longer(&self, one: &Input, other: &Input) -> bool {
        if !is_packed(&one.file) && !is_packed(&other.file) {
            return one.metadata.len() > other.metadata.len();
        }
        let framing = self.logs.framing_of(self.log);
        let count = |input: &Input, limit| {
            let read = self.logs.read_first(&input.file, &framing, limit);
            read.map(|(_, seen)| seen.length())
        };
        let longer = count(other, u64::MAX).and_then(|all| Ok(count(one, all.0 + 1)? > all));
        longer.unwrap_or(true)
    }

    /// No file is known to have the log any more.
    fn without_holder(&self) -> Kinship {
        let mark = &self.logs.marks[self.log];
        let input = self.input;
        let name = &input.name;
        let is_at_its_path = self.logs.is_at(self.log, name);
        if mark.name() == Some(name) && !is_at_its_path {
            return Kinship::OtherGeneration;
        }
        if self.shares_too_much_for_chance() {
            return Kinship::Same;
        }
        let Some(last_name) = mark.name() else { return Kinship::Stranger };
        if self.is_written_later(last_name) || is_at_its_path && self.is_begun_anew(input) {
            return Kinship::OtherGeneration;
        }
        // Without a birth time, as in an earlier release's marks, content and name are all there is.
        let has_moved_folder = mark.born_ns.is_none()
            && mark.path.as_ref().is_some_and(|path| split(path).1 == split(name).1);
        let is_rotated_from = |live: &str| derivation(name, live).is_some();
        let is_same = is_at_its_path
            || has_moved_folder
            || are_related(name, last_name)
            || is_rotated_from(last_name)
            || mark.live_path.as_deref().is_some_and(is_rotated_from)
            || self.has_appeared_at_rotation(last_name);
        if is_same { Kinship::Same } else { Kinship::Stranger }
    }

    /// `rsync -t` gives a file a time from before it was made, and a restore makes its folder anew too.
    fn is_begun_anew(&self, file: &Input) -> bool {
        let Some(end_ns) = self.logs.marks[self.log].last_written_ns() else { return false };
        let folder = path_of(split(&file.name).0).metadata().ok();
        file.begun_ns().is_some_and(|begun_ns| begun_ns > end_ns)
            && folder.as_ref().and_then(born_ns).is_some_and(|born_ns| born_ns <= end_ns)
    }

    fn shares_too_much_for_chance(&self) -> bool {
        is_beyond_chance(self.logs, self.log, self.input, self.shared)
    }

    /// Whether another log has taken this one's name, and the file has turned up beside it with all
    /// of this one. Tomcat and log4j give such a file a name that has nothing of the old one.
    fn has_appeared_at_rotation(&self, last_name: &str) -> bool {
        let input = self.input;
        let Some(successor) = Input::open(last_name) else { return false };
        let is_rotated = is_packed(&input.file) || input.modified_ns() <= successor.modified_ns();
        is_rotated
            && is_near(&input.name, last_name)
            && self.shared == self.logs.marks[self.log].read.records
            && self.logs.named(&input.name).is_empty()
            && !self.logs.has_all_of(self.log, &successor)
    }

    /// Whether the file was written after the log was complete, and is no fresh copy of it.
    fn is_written_later(&self, last_name: &str) -> bool {
        let mark = &self.logs.marks[self.log];
        let input = self.input;
        if mark.last_written_ns().is_none_or(|written_ns| input.modified_ns() <= written_ns) {
            return false;
        }
        // Such a file still has the time of its last line, as after `mv` or `gzip`.
        let has_own_time = input.was_handled();
        let is_live_name =
            derivation(last_name, &input.name).is_some_and(|how| how != Derivation::Backup);
        let was_rotated = is_live_name
            || without_packing(last_name) != last_name
            || mark.live_path.as_deref().is_some_and(|live| live != last_name)
            || origins(last_name).any(|origin| path_of(&origin).is_file());
        if input.name == last_name {
            was_rotated
                && has_own_time
                && mark.stamp.is_some_and(|stamp| input.metadata.len() <= stamp.0)
        } else if was_rotated {
            derivation(&input.name, last_name) != Some(Derivation::Backup)
                && (has_own_time || !is_packed(&input.file))
        } else {
            // A copy that was made so late would have all of the log.
            has_own_time && self.shared < mark.read.records
        }
    }
}

pub(crate) fn is_dated(record: &[u8]) -> bool {
    MOMENT.is_match(record)
}

/// Whether no other log would have the file's first `shared` records too.
pub(crate) fn is_beyond_chance(logs: &Logs, log: usize, input: &Input, shared: u64) -> bool {
    let shares_a_moment = || {
        let last = logs.read_first(&input.file, &logs.framing_of(log), shared);
        last.is_ok_and(|(records, _)| is_dated(records.record()))
    };
    shared >= CHECKED_RECORDS || shares_a_moment()
}

/// Whether something other than the making of `rotated` happened at this later time. Files that one
/// command has unpacked or copied are made in any order, at about one time.
fn is_apart(rotated: &Input, time_ns: i64) -> bool {
    rotated.was_handled() || time_ns.saturating_sub(rotated.modified_ns()) >= SECOND_NS
}
