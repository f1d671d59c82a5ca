//! Which part of a file is in the table already. A file is known by its records and not only by
//! its name, since logs grow, are renamed, copied and compressed, and give their name to the next.

use std::collections::HashMap;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::mark::{FileMark, Fit, stamp};
use super::records::Records;
use crate::error::{Concerning, ExportError, Result};
use crate::format::Format;

const NOTES_MAX: usize = 10;

/// A file, with its mark's last record just read.
pub(super) struct Resumed {
    pub(super) records: Records,
    pub(super) mark: usize,
    pub(super) has_last_grown: bool,
}

/// A device and an inode.
type Identity = (u64, u64);

pub(super) struct FileMarks {
    pub(super) all: Vec<FileMark>,
    /// About the first few files that were known under another name.
    pub(super) notes: Vec<String>,
    format: Format,
    by_path: HashMap<String, usize>,
    by_first: HashMap<u64, Vec<usize>>,
    /// By mark, once asked: the file at its path, if that still has its records.
    homes: HashMap<usize, Option<Identity>>,
}

impl FileMarks {
    pub(super) fn new(all: Vec<FileMark>, format: Format) -> Self {
        let paths = all.iter().enumerate().filter_map(|(at, mark)| Some((mark.path.clone()?, at)));
        let (by_path, by_first, homes) = (paths.collect(), HashMap::new(), HashMap::new());
        let mut marks = Self { all, notes: Vec::new(), format, by_path, by_first, homes };
        (0..marks.all.len()).for_each(|mark| marks.list(mark));
        marks
    }

    /// From now on, other files are compared with it.
    pub(super) fn list(&mut self, mark: usize) {
        let Some(first) = self.all[mark].first() else { return };
        let alike = self.by_first.entry(first).or_default();
        if let Err(at) = alike.binary_search(&mark) {
            alike.insert(at, mark);
        }
    }

    /// `None` if it has nothing new.
    pub(super) fn resume(&mut self, path: &Path, metadata: &Metadata) -> Result<Option<Resumed>> {
        let name = path.canonicalize().reading(path)?.to_string_lossy().into_owned();
        let own = self.by_path.get(&name).copied();
        if metadata.len() == 0
            || own.is_some_and(|own| self.all[own].stamp == Some(stamp(metadata)))
        {
            return Ok(None);
        }
        let mut candidates = self.alike(path).reading(path)?;
        let known = own.map_or(0, |own| self.all[own].records);
        // Its own mark is the usual answer, and is then found in one reading.
        if let Some(own) =
            own.filter(|_| candidates.iter().all(|mark| self.all[*mark].records <= known))
            && let Some(resumed) = self.go_on_from(own, path).reading(path)?
        {
            return Ok(Some(resumed));
        }
        // Of two that are as long, its own is to win.
        candidates.retain(|mark| Some(*mark) != own);
        candidates.extend(own);
        if let Some(mark) = self.longest(candidates, (path, &name), metadata).reading(path)? {
            return self.adopt(mark, path, name).reading(path);
        }
        let open = || Records::open(path, self.format).reading(path);
        if let Some(own) = own.map(|own| &self.all[own])
            && own.has_traces_in(open()?).reading(path)?
        {
            return Err(ExportError::Edited { path: path.to_owned(), records: own.records });
        }
        let (records, mark) = (open()?, self.all.len());
        self.all.push(FileMark::default());
        self.rename(mark, name);
        Ok(Some(Resumed { records, mark, has_last_grown: false }))
    }

    /// `None` unless the file starts with all of the mark's records.
    fn go_on_from(&self, mark: usize, path: &Path) -> io::Result<Option<Resumed>> {
        let mut records = Records::open(path, self.format)?;
        let fit = self.all[mark].fit(&mut records, &mut FileMark::default())?;
        let has_last_grown = fit == Fit::LastGrew;
        Ok((fit == Fit::Same || has_last_grown).then_some(Resumed {
            records,
            mark,
            has_last_grown,
        }))
    }

    /// The marks with the same first record.
    fn alike(&self, path: &Path) -> io::Result<Vec<usize>> {
        let (mut records, mut seen) = (Records::open(path, self.format)?, FileMark::default());
        if records.advance()? {
            seen.advance(records.record());
        }
        Ok(seen.first().and_then(|first| self.by_first.get(&first)).cloned().unwrap_or_default())
    }

    /// The longest mark whose records are this file's own, and not merely the same lines.
    fn longest(
        &mut self,
        mut candidates: Vec<usize>,
        (path, name): (&Path, &str),
        metadata: &Metadata,
    ) -> io::Result<Option<usize>> {
        candidates.sort_by_key(|mark| self.all[*mark].records);
        let (mut records, mut seen) = (Records::open(path, self.format)?, FileMark::default());
        let mut found = None;
        for mark in candidates {
            let fit = self.all[mark].fit(&mut records, &mut seen)?;
            let goes_on = matches!(fit, Fit::Same | Fit::LastGrew);
            let is_it = match self.all[mark].path.clone() {
                Some(old) if old == name => goes_on,
                Some(old) if is_suffixed(name, &old) && self.home_of(mark).is_some() => {
                    self.is_start_of(path, old.as_ref())?
                }
                _ if fit == Fit::Other => false,
                // The copy was exported before its original.
                Some(old) if is_suffixed(&old, name) && goes_on => true,
                _ => self.home_of(mark).is_none_or(|home| home == (metadata.dev(), metadata.ino())),
            };
            found = is_it.then_some(mark).or(found);
        }
        Ok(found)
    }

    /// The copy may end in the middle of a record.
    fn is_start_of(&self, copy: &Path, original: &Path) -> io::Result<bool> {
        let (mut copy, mut original) =
            (Records::open(copy, self.format)?, Records::open(original, self.format)?);
        while copy.advance()? {
            if !original.advance()? || !original.record().starts_with(copy.record()) {
                return Ok(false);
            } else if original.record().len() > copy.record().len() {
                return Ok(!copy.advance()?);
            }
        }
        Ok(true)
    }

    fn home_of(&mut self, mark: usize) -> Option<Identity> {
        let look = || {
            let path = Path::new(self.all[mark].path.as_deref()?);
            let found = path.metadata().ok().filter(Metadata::is_file)?;
            let is_there = self.all[mark].stamp == Some(stamp(&found))
                || matches!(self.go_on_from(mark, path), Ok(Some(_)));
            is_there.then(|| (found.dev(), found.ino()))
        };
        let home = self.homes.get(&mark).copied().unwrap_or_else(look);
        *self.homes.entry(mark).or_insert(home)
    }

    /// A copy shares the mark, which stays with the original for as long as that is there.
    fn adopt(&mut self, mark: usize, path: &Path, name: String) -> io::Result<Option<Resumed>> {
        let old = self.all[mark].path.clone();
        if self.notes.len() < NOTES_MAX && old.as_ref() != Some(&name) {
            self.notes.push(format!(
                "{} starts with records that were exported from {}, and those were passed over.",
                path.display(),
                old.as_deref().unwrap_or("an earlier file")
            ));
        }
        let resumed = self.go_on_from(mark, path)?;
        let is_original = old.is_some_and(|old| is_suffixed(&old, &name));
        if resumed.is_some() && (is_original || self.home_of(mark).is_none()) {
            self.rename(mark, name);
        }
        Ok(resumed)
    }

    fn rename(&mut self, mark: usize, name: String) {
        if let Some(old) = self.all[mark].path.replace(name.clone()) {
            self.by_path.remove(&old);
        }
        self.homes.remove(&mark);
        if let Some(displaced) = self.by_path.insert(name, mark) {
            self.all[displaced].path = None;
        }
    }
}

/// Like `app.log.1`, `app.log.gz` or `app.log-20260113` to `app.log`, in whatever folder.
fn is_suffixed(path: &str, base: &str) -> bool {
    let [name, base] = [path, base].map(|path| path.rsplit('/').next().unwrap_or(path));
    name.strip_prefix(base).is_some_and(|suffix| suffix.starts_with(|c: char| !c.is_alphanumeric()))
}
