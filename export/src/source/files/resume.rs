//! Which part of a file is in the table already. A file is known by its records and not only by
//! its name, since logs grow, are renamed, copied and compressed, and give their name to the next.

use std::fs::Metadata;
use std::io;
use std::path::Path;

use super::compare::{find_ending, is_start_of, seek_to};
use super::index::PrefixScan;
use super::marks::{FileMarks, identity, stamp};
use super::records::Records;
use super::rotation::is_copy_name;
use crate::checkpoint::FileMark;
use crate::error::{ExportError, IoContext, Result};

/// Two logs may start with the same banner, but seldom with this many equal records.
const OPENING_RECORDS: u64 = 32;

#[derive(Default)]
pub(super) struct Resumed {
    /// The file's mark, and a reader at that mark's last record. `None` if there is nothing new.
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
    let scan = marks.scan_prefix(path, own).reading(path)?;
    Input { marks, path, metadata, name, own }.resume(scan)
}

struct Input<'a> {
    marks: &'a mut FileMarks,
    path: &'a Path,
    metadata: &'a Metadata,
    name: String,
    /// The mark with this file's name. It may belong to an earlier file of that name.
    own: Option<usize>,
}

impl Input<'_> {
    fn resume(mut self, scan: PrefixScan) -> Result<Resumed> {
        let PrefixScan { mut seen, may_end_in_fragment, mut starts, records } = scan;
        let (path, own) = (self.path, self.own);
        starts.retain(|mark| self.may_share(*mark));
        starts.sort_by_key(|mark| (self.marks.all[*mark].length(), Some(*mark) == own));
        let start = starts.last().copied();
        let known = start.map(|start| self.marks.all[start].clone()).unwrap_or_default();
        // A copy gets a mark of its own, since the original's mark follows the original.
        let old = starts
            .into_iter()
            .rfind(|mark| Some(*mark) == own || self.marks.current_file(*mark).is_none());
        if seen.length() > known.length() {
            let similar_names = self.marks.similar_names(&self.name);
            if let Some(original) = self.original_among(&similar_names, &seen).reading(path)? {
                (seen.stamp, seen.is_last_rejected) = (Some(stamp(self.metadata)), true);
                let mark = self.marks.assign(old, &self.name, seen);
                self.marks.add_to_index(mark);
                return Ok(Resumed { rest: None, known_as: Some(original) });
            }
            let opening = match may_end_in_fragment && seen.records > 1 {
                true => seen.settled_opening(),
                false => seen.opening(),
            };
            if let Some(records) = self.edited_from(similar_names, opening, start).reading(path)? {
                return Err(ExportError::Edited { path: path.to_owned(), records });
            }
        }
        let records = match records.filter(|_| seen.records == known.records) {
            Some(records) => records,
            None => self.reopen_at(&known).reading(path)?,
        };
        let known_as = (start.is_some() && start != own)
            .then(|| known.path.clone().unwrap_or_else(|| "an earlier file".to_owned()));
        Ok(Resumed { rest: Some((self.marks.assign(old, &self.name, known), records)), known_as })
    }

    /// Whether a mark's records can be this file's own, and not merely the same lines.
    fn may_share(&mut self, mark: usize) -> bool {
        Some(mark) == self.own
            || self.marks.current_file(mark).is_none_or(|file| file == identity(self.metadata))
            || self.marks.is_related(mark, &self.name)
    }

    /// Finds an exported file of which this one is a partial copy, and returns its name.
    fn original_among(&mut self, marks: &[usize], seen: &FileMark) -> io::Result<Option<String>> {
        for &mark in marks {
            if !self.marks.all[mark].may_start_with(seen) {
                continue;
            }
            let other = self.marks.all[mark].path.clone().unwrap_or_default();
            // A new log may hold only the banner of its rotated predecessor, and is no copy of it.
            let is_successor = seen.records < OPENING_RECORDS
                && is_copy_name(&other, &self.name)
                && other.strip_suffix(".gz") != Some(&self.name);
            if !is_successor
                && self.marks.is_related(mark, &self.name)
                && self.marks.current_file(mark).is_some()
                && is_start_of(self.marks.open(self.path)?, self.marks.open(&other)?)?
            {
                return Ok(Some(other));
            }
        }
        Ok(None)
    }

    /// Detects an edited file: one that has some exported records beyond the mark `start`. The
    /// digests cannot tell which, so reading on would duplicate rows. Returns how many records had
    /// been exported. More evidence is required where it is more likely to be a different file.
    fn edited_from(
        &mut self,
        mut similar_names: Vec<usize>,
        opening: &[u64],
        start: Option<usize>,
    ) -> io::Result<Option<u64>> {
        let mut lost = self.marks.of_origins(&self.name);
        let was_rotated_here = start.is_some_and(|start| lost.contains(&start));
        lost.extend(self.own.filter(|_| !was_rotated_here));
        lost.retain(|mark| self.marks.is_lost(*mark, &self.name));
        let marks = &*self.marks;
        similar_names.retain(|mark| marks.all[*mark].shares_opening(opening, OPENING_RECORDS));
        let known = start.map_or(0, |start| marks.all[start].records);
        let [mut lost, mut candidates] = [lost, similar_names].map(|numbers| {
            let found = numbers.into_iter().map(|mark| &marks.all[mark]);
            Vec::from_iter(found.filter(|mark| mark.records > known))
        });
        let beyond_start = OPENING_RECORDS.min(known + 1);
        lost.retain(|mark| start.is_none() || mark.shares_opening(opening, beyond_start));
        if let Some(cut) = lost.iter().find(|mark| mark.opens_like(opening)) {
            return Ok(Some(cut.records));
        }
        candidates.extend(lost);
        Ok(find_ending(&candidates, marks.open(self.path)?)?.map(|mark| mark.records))
    }

    fn reopen_at(&self, known: &FileMark) -> io::Result<Records> {
        let mut records = self.marks.open(self.path)?;
        if known.records > 0 && !seek_to(known, &mut records)? {
            return Err(io::Error::other("it was replaced while it was being read"));
        }
        Ok(records)
    }
}
