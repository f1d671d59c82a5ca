//! Which log a file holds.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::fs::MetadataExt;

use crate::framing::{Framing, Style};
use crate::input::Input;
use crate::inputs::Inputs;
use crate::kinship::{Kinship, Pair};
use crate::logs::Logs;
use crate::mark::{Agreement, CHECKED_RECORDS, Digests};
use crate::records::Records;
use crate::rotation::origins;

/// A file is compared with so many of the logs that have one of its digests, so that its cost does
/// not grow with the number of logs that open alike.
const NEWEST_LOGS: usize = 8;

pub(crate) enum Identity {
    /// The file has all that was read of the log. The reader is at the last of those records, and
    /// the digests are the file's own up to there.
    Continues(usize, Box<(Records, Digests)>),
    /// It has only so many of the log's first records.
    Part(usize, u64),
    New,
    /// It is new, though it has the lines of a log that rotation has put before or after it.
    Repeats,
    /// It is new, unless it is a copy that is still being made.
    Undecided,
}

/// One file, read with one framing.
struct Search<'a> {
    logs: &'a Logs,
    listed: &'a Inputs,
    input: &'a Input,
    framing: &'a Framing,
    /// What the file is if it holds none of the logs.
    otherwise: Identity,
}

impl Logs {
    /// `framing` is the one that the file would have as a new log.
    pub(crate) fn identify(
        &self,
        input: &Input,
        framing: &Framing,
        listed: &Inputs,
    ) -> io::Result<Identity> {
        let search = |framing, is_wanted: &dyn Fn(&Option<String>) -> bool| {
            Search { logs: self, listed, input, framing, otherwise: Identity::New }.run(is_wanted)
        };
        // A log takes on the reader's joining if that gives the same records, but keeps its style.
        let mut identity =
            search(framing, &|tag| Style::split_tag(tag.as_deref()).0 == framing.style())?;
        let own_tag = framing.tag();
        let other_tags = self.framings.iter().filter(|tag| **tag != own_tag);
        let others = Vec::from_iter(other_tags.map(|tag| (tag, framing.of_tag(tag.as_deref()))));
        for (tag, other) in &others {
            if matches!(identity, Identity::New) {
                identity = search(other, &|theirs| theirs == *tag)?;
            }
        }
        Ok(identity)
    }
}

impl Search<'_> {
    /// The logs that the file may hold, by its name, its inode and its first records.
    fn candidates(&self) -> io::Result<BTreeSet<usize>> {
        let Self { logs, input, .. } = self;
        // A first record that is unfinished, here or in the log, leads to no log by its digest.
        let names = origins(&input.name).chain([input.name.clone()]);
        let named = names.flat_map(|name| logs.named(&name).into_iter().rev().take(NEWEST_LOGS));
        let mut found = BTreeSet::from_iter(named.chain(logs.at_inode(input.metadata.ino())));
        let mut records = logs.open(&input.file, self.framing)?;
        let mut seen = Digests::default();
        while records.advance()? {
            seen.advance(records.record());
            if seen.records < CHECKED_RECORDS || seen.records.is_power_of_two() {
                let mut alike = logs.with_digest(seen.of_all());
                found.extend(alike.by_ref().take(NEWEST_LOGS));
                if seen.records.is_power_of_two() && alike.next().is_none() {
                    break;
                }
            }
        }
        Ok(found)
    }

    /// Reads the file for as long as it agrees with any log whose framing's tag is wanted.
    fn run(mut self, is_wanted: &dyn Fn(&Option<String>) -> bool) -> io::Result<Identity> {
        let Self { logs, input, .. } = self;
        let marks = &logs.marks;
        let mut agreeing = Vec::from_iter(self.candidates()?);
        agreeing.retain(|log| is_wanted(&marks[*log].framing));
        if agreeing.is_empty() {
            return Ok(self.otherwise);
        }
        let mut records = logs.open(&input.file, self.framing)?;
        let mut seen = Digests::default();
        let mut whole = Vec::new();
        let mut before_fragment = Vec::new();
        while !agreeing.is_empty() && records.advance()? {
            seen.advance(records.record());
            before_fragment.clear();
            if records.is_unfinished || records.may_go_on {
                before_fragment.extend(&agreeing);
            }
            agreeing.retain(|log| {
                let agreement = marks[*log].read.compare(&seen, records.record());
                whole.extend((agreement == Agreement::Whole).then_some(*log));
                agreement == Agreement::SoFar
            });
        }
        let is_at_last = agreeing.is_empty();
        whole.sort_by_cached_key(|log| self.rank(*log));
        let best = whole.into_iter().rfind(|log| self.is_same(*log, marks[*log].read.records));
        let is_settled = best.is_some_and(|log| {
            let mark = &marks[log];
            mark.is_in(&input.metadata)
                || mark.read.records == seen.records
                    && (logs.is_at(log, &input.name) || self.has_time_of(log))
        });
        let shorter = agreeing.into_iter().rev().map(|log| (log, seen.records));
        let cut = before_fragment.into_iter().rev().map(|log: usize| (log, seen.records - 1));
        for (log, agreed) in shorter.chain(cut).filter(|_| !is_settled && seen.records > 0) {
            if marks[log].read.length() > seen.length()
                && self.is_start_of(log, agreed, agreed < seen.records)?
                && self.is_same(log, agreed)
            {
                return Ok(Identity::Part(log, agreed));
            }
        }
        let Some(log) = best else { return Ok(self.otherwise) };
        let count = marks[log].read.records;
        let at_last = if seen.records == count && is_at_last {
            (records, seen)
        } else {
            let (mut again, seen) = logs.read_first(&input.file, self.framing, count)?;
            again.check_is_like(&records)?;
            (again, seen)
        };
        Ok(Identity::Continues(log, Box::new(at_last)))
    }

    /// Of several logs that the file has whole, it goes on with the highest.
    fn rank(&self, log: usize) -> impl Ord + use<> {
        let mark = &self.logs.marks[log];
        (
            mark.is_in(&self.input.metadata),
            mark.read.length(),
            self.logs.is_at(log, &self.input.name) && self.has_time_of(log),
            self.has_time_of(log),
            self.logs.is_at(log, &self.input.name),
            log,
        )
    }

    fn has_time_of(&self, log: usize) -> bool {
        self.logs.marks[log].has_time(self.input.modified_ns())
    }

    fn is_same(&mut self, log: usize, shared: u64) -> bool {
        let kinship =
            Pair { logs: self.logs, listed: self.listed, log, input: self.input, shared }.kinship();
        match (kinship, &self.otherwise) {
            (Kinship::Undecided, _) => self.otherwise = Identity::Undecided,
            (Kinship::OtherGeneration, Identity::New) => self.otherwise = Identity::Repeats,
            _ => {}
        }
        kinship == Kinship::Same
    }

    /// The file's first `agreed` records have not differed from the log. The digests cannot speak for a
    /// fragment after them, so that is compared with the log's own file where it can be.
    fn is_start_of(&self, log: usize, agreed: u64, has_fragment: bool) -> io::Result<bool> {
        let logs = self.logs;
        let is_confirmed = agreed > 0 && logs.marks[log].read.can_confirm(agreed);
        // Beyond its first records, a log has digests only at the powers of two.
        if is_confirmed && !has_fragment && agreed <= CHECKED_RECORDS {
            return Ok(true);
        }
        let Some(original) = logs.file_of(log) else { return Ok(is_confirmed) };
        logs.starts_with(log, &original, &self.input.file)
    }
}
