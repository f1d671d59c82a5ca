//! Tells an edited log from a new one. An edited log has some of the records that were read, and
//! the digests cannot say which, so reading it would double them.

use std::io;

use rustc_hash::FxHashMap;

use crate::framing::Framing;
use crate::input::{Input, name_of, path_of};
use crate::inputs::Inputs;
use crate::kinship::is_dated;
use crate::logs::Logs;
use crate::mark::{Digests, EDIT_OPENING_RECORDS};
use crate::rotation::{Derivation, are_related, derivation, origins, split};

/// Two logs may start with the same banner, but seldom with this many equal records.
const OPENING_RECORDS: u64 = 32;
/// As `sed -i.bak`, `patch` and editors add them.
const BACKUP_ENDINGS: [&str; 3] = [".bak", ".orig", "~"];
/// Of the logs that do, only the newest are looked at.
const ALIKE_LOGS_MAX: usize = 16;

/// What a file must share with a log to count as an edit of it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Evidence {
    /// Records at its start or its end, though a new log may have the same banner or last words.
    AnyRecord,
    /// The log's last record, with a date and a time that no new log would have.
    DatedRecord,
}

impl Logs {
    /// Whether a file that is only a start of the log has taken the log's place.
    pub(crate) fn is_cut(&self, log: usize, input: &Input) -> bool {
        self.marks[log].name() == Some(&input.name) && self.file_of(log).is_none()
    }

    /// The log of which a file that seems new is an edit. More evidence is needed where the log is
    /// still somewhere else.
    pub(crate) fn edited_log(
        &self,
        input: &Input,
        framing: &Framing,
        listed: &Inputs,
        evidence: Evidence,
    ) -> io::Result<Option<usize>> {
        // A failure recurs when the file is read, after the records before it.
        let Ok((records, seen)) = self.read_first(&input.file, framing, EDIT_OPENING_RECORDS + 1)
        else {
            return Ok(None);
        };
        let is_last_unsettled =
            seen.records > 1 && seen.records.is_power_of_two() && records.has_ended_inside_record;
        let opening = &seen.opening[..seen.opening.len() - usize::from(is_last_unsettled)];
        let own = self.named(&input.name).into_iter().filter(|log| self.is_at(*log, &input.name));
        let named = own.chain(origins(&input.name).flat_map(|origin| self.named(&origin)));
        let lost = Vec::from_iter(named.filter(|log| {
            self.marks[*log].read.records > 0
                && self.file_of(*log).is_none()
                && !self.is_rotated_away(*log, listed)
        }));
        if evidence == Evidence::AnyRecord
            && let Some(log) = lost.iter().find(|log| self.marks[**log].read.opens_like(opening))
        {
            return Ok(Some(*log));
        }
        let shared_opening = opening.get(OPENING_RECORDS.ilog2() as usize);
        let alike = shared_opening.into_iter().flat_map(|digest| self.with_digest(*digest));
        let related = alike.take(ALIKE_LOGS_MAX).filter(|log| {
            self.marks[*log].path.as_deref().is_some_and(|path| are_related(&input.name, path))
        });
        let logs = Vec::from_iter(related.chain(lost).chain(self.backed_up(input)));
        self.log_ending_in(input, framing, &logs, evidence)
    }

    /// The logs that had this file's name until an editor kept them under that of a backup.
    fn backed_up(&self, input: &Input) -> Vec<usize> {
        let mut logs = Vec::new();
        for backup in BACKUP_ENDINGS.map(|ending| format!("{}{ending}", input.name)) {
            let known = [self.named(&input.name), self.named(&backup)].concat();
            if !known.is_empty() && path_of(&backup).exists() {
                logs.extend(known.into_iter().filter(|log| self.marks[*log].read.records > 0));
            }
        }
        logs
    }

    /// Whether the log's own file is beside its old place, with a rotated name that no pattern matches.
    fn is_rotated_away(&self, log: usize, listed: &Inputs) -> bool {
        let mark = &self.marks[log];
        let Some((name, inode)) = mark.name().zip(mark.inode) else { return false };
        let found = listed.in_folder(split(name).0, inode);
        found.and_then(|path| Input::open(&name_of(&path))).is_some_and(|file| {
            matches!(derivation(&file.name, name), Some(Derivation::Rotation | Derivation::Loose))
                && mark.is_in(&file.metadata)
                && self.has_all_of(log, &file)
        })
    }

    /// One of `logs` whose last record the file has at the same position, or whose last two it has anywhere.
    fn log_ending_in(
        &self,
        input: &Input,
        framing: &Framing,
        logs: &[usize],
        evidence: Evidence,
    ) -> io::Result<Option<usize>> {
        if logs.is_empty() {
            return Ok(None);
        }
        let ends = logs.iter().map(|log| (&self.marks[*log].read, *log));
        let by_pair = FxHashMap::from_iter(ends.clone().map(|(read, log)| (read.ending, log)));
        let by_position =
            FxHashMap::from_iter(ends.map(|(read, log)| ((read.records, read.ending[1]), log)));
        let mut records = self.open(&input.file, framing)?;
        let mut seen = Digests::default();
        while records.advance()? {
            seen.advance(records.record());
            if let Some(log) =
                by_pair.get(&seen.ending).or(by_position.get(&(seen.records, seen.ending[1])))
                && (evidence == Evidence::AnyRecord || is_dated(records.record()))
            {
                return Ok(Some(*log));
            }
        }
        Ok(None)
    }
}
