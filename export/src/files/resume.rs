//! Which part of a file is in the table already. A file is known by its records and not only by
//! its name, since logs grow, are renamed, copied and compressed, and give their name to the next.

use std::fs::Metadata;
use std::io;
use std::path::Path;

use super::family::is_copy_name;
use super::index::Survey;
use super::mark::{FileMark, OPENING_RECORDS, find_ending, stamp};
use super::marks::{FileMarks, identity};
use super::records::Records;
use crate::error::{Concerning, ExportError, Result};

#[derive(Default)]
pub(super) struct Resumed {
    /// Its mark, and the file with that mark's last record in hand. `None` if it has nothing new.
    pub(super) rest: Option<(usize, Records)>,
    /// The other name under which its start was exported.
    pub(super) known_as: Option<String>,
}

pub(super) fn resume(marks: &mut FileMarks, path: &Path, metadata: &Metadata) -> Result<Resumed> {
    let name = path.canonicalize().reading(path)?.to_string_lossy().into_owned();
    let own = marks.at(&name);
    if metadata.len() == 0 || own.is_some_and(|own| marks.all[own].stamp == Some(stamp(metadata))) {
        return Ok(Resumed::default());
    }
    let survey = marks.survey(path, own).reading(path)?;
    Input { marks, path, metadata, name, own }.resume(survey)
}

struct Input<'a> {
    marks: &'a mut FileMarks,
    path: &'a Path,
    metadata: &'a Metadata,
    name: String,
    /// The mark that has its name, and may be an earlier file's.
    own: Option<usize>,
}

impl Input<'_> {
    fn resume(mut self, survey: Survey) -> Result<Resumed> {
        let Survey { mut seen, may_end_in_fragment, mut starts, records } = survey;
        let (path, own) = (self.path, self.own);
        starts.retain(|mark| self.may_share(*mark));
        starts.sort_by_key(|mark| (self.marks.all[*mark].length(), Some(*mark) == own));
        let start = starts.last().copied();
        let known = start.map(|start| self.marks.all[start].clone()).unwrap_or_default();
        // A copy gets a mark of its own, since the original's goes wherever that file does.
        let old = starts
            .into_iter()
            .rfind(|mark| Some(*mark) == own || self.marks.home_of(*mark).is_none());
        if seen.length() > known.length() {
            let namesakes = self.marks.namesakes(&self.name);
            if let Some(original) = self.original_among(&namesakes, &seen).reading(path)? {
                (seen.stamp, seen.is_last_rejected) = (Some(stamp(self.metadata)), true);
                let mark = self.marks.place(old, &self.name, seen);
                self.marks.list(mark);
                return Ok(Resumed { rest: None, known_as: Some(original) });
            }
            let opening = match may_end_in_fragment && seen.records > 1 {
                true => seen.settled_opening(),
                false => seen.opening(),
            };
            if let Some(records) = self.edited_from(namesakes, opening, start).reading(path)? {
                return Err(ExportError::Edited { path: path.to_owned(), records });
            }
        }
        let records = match records.filter(|_| seen.records == known.records) {
            Some(records) => records,
            None => self.reopen_at(&known).reading(path)?,
        };
        let known_as = (start.is_some() && start != own)
            .then(|| known.path.clone().unwrap_or_else(|| "an earlier file".to_owned()));
        Ok(Resumed { rest: Some((self.marks.place(old, &self.name, known), records)), known_as })
    }

    /// Whether a mark's records can be this file's own, and not merely the same lines.
    fn may_share(&mut self, mark: usize) -> bool {
        Some(mark) == self.own
            || self.marks.home_of(mark).is_none_or(|home| home == identity(self.metadata))
            || self.marks.is_related(mark, &self.name)
    }

    /// The file that starts with all of this one, and has been exported beyond that.
    fn original_among(&mut self, marks: &[usize], seen: &FileMark) -> io::Result<Option<String>> {
        for &mark in marks {
            if !self.marks.all[mark].may_start_with(seen) {
                continue;
            }
            let other = self.marks.all[mark].path.clone().unwrap_or_default();
            // A new log has its banner in common with the one before.
            let is_successor = seen.records < OPENING_RECORDS
                && is_copy_name(&other, &self.name)
                && other.strip_suffix(".gz") != Some(&self.name);
            if !is_successor
                && self.marks.is_related(mark, &self.name)
                && self.marks.home_of(mark).is_some()
                && is_start_of(self.marks.open(self.path)?, self.marks.open(&other)?)?
            {
                return Ok(Some(other));
            }
        }
        Ok(None)
    }

    /// The length of a mark of which it has some records beyond its `start`. No digest tells which,
    /// so reading on would double rows. The likelier it is another file, the more evidence it takes.
    fn edited_from(
        &mut self,
        mut namesakes: Vec<usize>,
        opening: &[u64],
        start: Option<usize>,
    ) -> io::Result<Option<u64>> {
        let mut lost = self.marks.of_origins(&self.name);
        let was_rotated_here = start.is_some_and(|start| lost.contains(&start));
        lost.extend(self.own.filter(|_| !was_rotated_here));
        lost.retain(|mark| self.marks.is_lost(*mark, &self.name));
        let marks = &*self.marks;
        namesakes.retain(|mark| marks.all[*mark].shares_opening(opening, OPENING_RECORDS));
        let known = start.map_or(0, |start| marks.all[start].records);
        let [mut lost, mut suspects] = [lost, namesakes].map(|numbers| {
            let found = numbers.into_iter().map(|mark| &marks.all[mark]);
            Vec::from_iter(found.filter(|mark| mark.records > known))
        });
        let beyond_start = OPENING_RECORDS.min(known + 1);
        lost.retain(|mark| start.is_none() || mark.shares_opening(opening, beyond_start));
        if let Some(cut) = lost.iter().find(|mark| mark.opens_like(opening)) {
            return Ok(Some(cut.records));
        }
        suspects.extend(lost);
        Ok(find_ending(&suspects, marks.open(self.path)?)?.map(|mark| mark.records))
    }

    fn reopen_at(&self, known: &FileMark) -> io::Result<Records> {
        let mut records = self.marks.open(self.path)?;
        if known.records > 0 && !known.seek(&mut records)? {
            return Err(io::Error::other("it was replaced while it was being read"));
        }
        Ok(records)
    }
}

/// The copy may end in the middle of a record.
fn is_start_of(mut copy: Records, mut original: Records) -> io::Result<bool> {
    while copy.advance()? {
        if !original.advance()? || !original.record().starts_with(copy.record()) {
            return Ok(false);
        } else if original.record().len() > copy.record().len() {
            return Ok(!copy.advance()?);
        }
    }
    Ok(true)
}
