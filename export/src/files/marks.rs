//! Which part of a file is in the table already. A file is known by its records and not only by
//! its name, since logs grow, are renamed and compressed, and give their name to the next.

use std::collections::HashMap;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::records::Records;
use crate::error::{Concerning, ExportError, Result};
use crate::format::Format;

/// A file's size, and when it was last written.
pub(super) type Stamp = (u64, i64, i64);

pub(super) fn stamp(metadata: &Metadata) -> Stamp {
    (metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileMark {
    /// Where it was last seen, unless another file has taken that name.
    path: Option<String>,
    records: u64,
    /// The first record's hash.
    first: u64,
    /// Of all records but the last.
    digest: u64,
    /// It is kept apart, since its writer may not have finished it.
    last: u64,
    last_bytes: usize,
    pub(super) is_last_rejected: bool,
    /// Once it has been read to its end. While that holds, it is not opened again.
    pub(super) stamp: Option<Stamp>,
}

impl FileMark {
    pub(super) fn has_records(&self) -> bool {
        self.records > 0
    }

    #[inline]
    pub(super) fn advance(&mut self, record: &[u8]) {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        self.digest = (self.digest.rotate_left(29) ^ self.last).wrapping_mul(ODD);
        self.records += 1;
        self.replace_last(record);
    }

    #[inline]
    pub(super) fn replace_last(&mut self, record: &[u8]) {
        (self.last, self.last_bytes) = (XxHash3_64::oneshot(record), record.len());
        if self.records == 1 {
            self.first = self.last;
        }
    }

    /// How a file fits that has been read up to `record`, which is as far as this mark.
    fn fit(&self, seen: &Self, record: &[u8]) -> Fit {
        let start = record.get(..self.last_bytes).map(XxHash3_64::oneshot);
        match (seen.digest == self.digest, seen.last == self.last) {
            (true, true) => Fit::Same,
            (true, false) if start == Some(self.last) => Fit::LastGrew,
            (false, true) => Fit::Edited,
            _ => Fit::Other,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Fit {
    Same,
    LastGrew,
    Edited,
    Other,
}

/// A file, with its mark's last record just read.
pub(super) struct Resumed {
    pub(super) records: Records,
    pub(super) mark: usize,
    pub(super) has_last_grown: bool,
}

pub(super) struct FileMarks {
    pub(super) all: Vec<FileMark>,
    format: Format,
    by_path: HashMap<String, usize>,
    /// A mark is listed once it has been read to its end or left.
    by_first: HashMap<u64, Vec<usize>>,
}

impl FileMarks {
    pub(super) fn new(all: Vec<FileMark>, format: Format) -> Self {
        let paths = all.iter().enumerate().filter_map(|(at, mark)| Some((mark.path.clone()?, at)));
        let mut marks = Self { by_path: paths.collect(), by_first: HashMap::new(), all, format };
        (0..marks.all.len()).for_each(|mark| marks.list(mark));
        marks
    }

    pub(super) fn list(&mut self, mark: usize) {
        let alike = self.by_first.entry(self.all[mark].first).or_default();
        if let Err(at) = alike.binary_search(&mark) {
            alike.insert(at, mark);
        }
    }

    /// `None` if it has not changed since it was read to its end.
    pub(super) fn resume(&mut self, path: &Path, metadata: &Metadata) -> Result<Option<Resumed>> {
        let name = path.canonicalize().reading(path)?.to_string_lossy().into_owned();
        let own = self.by_path.get(&name).copied();
        if own.is_some_and(|own| self.all[own].stamp == Some(stamp(metadata))) {
            return Ok(None);
        }
        let mut start = Records::open(path, self.format).reading(path)?;
        if !start.advance().reading(path)? {
            return Ok(None);
        }
        let first = XxHash3_64::oneshot(start.record());
        let resumed = match own.map(|own| self.compare(path, own)).transpose().reading(path)? {
            Some((Fit::Same | Fit::LastGrew, resumed)) => resumed,
            compared => match (self.find_moved(path, metadata, first).reading(path)?, compared) {
                (Some(resumed), _) => resumed,
                (None, Some((fit, Resumed { mark, .. })))
                    if fit == Fit::Edited || self.all[mark].first == first =>
                {
                    return Err(ExportError::Edited {
                        path: path.to_owned(),
                        records: self.all[mark].records,
                    });
                }
                (None, _) => {
                    let records = Records::open(path, self.format).reading(path)?;
                    self.all.push(FileMark::default());
                    Resumed { records, mark: self.all.len() - 1, has_last_grown: false }
                }
            },
        };
        self.rename(resumed.mark, name);
        self.all[resumed.mark].stamp = None;
        Ok(Some(resumed))
    }

    /// The longest mark that this file goes on from, unless that mark's own file is still there:
    /// then this is another file with the same lines.
    fn find_moved(
        &self,
        path: &Path,
        metadata: &Metadata,
        first: u64,
    ) -> io::Result<Option<Resumed>> {
        let mut alike = self.by_first.get(&first).cloned().unwrap_or_default();
        alike.sort_by_key(|mark| self.all[*mark].records);
        let (mut records, mut seen) = (Records::open(path, self.format)?, FileMark::default());
        let mut fitting = Vec::new();
        for mark in alike {
            if matches!(self.read_up_to(mark, &mut records, &mut seen)?, Fit::Same | Fit::LastGrew)
            {
                fitting.push(mark);
            }
        }
        let is_elsewhere = |mark: usize| {
            let Some(old) = self.all[mark].path.as_deref().map(Path::new) else { return false };
            old.metadata().is_ok_and(|found| {
                (found.dev(), found.ino()) != (metadata.dev(), metadata.ino())
                    && found.is_file()
                    && (self.all[mark].stamp == Some(stamp(&found))
                        || matches!(self.compare(old, mark), Ok((Fit::Same | Fit::LastGrew, _))))
            })
        };
        let moved = fitting.into_iter().rfind(|mark| !is_elsewhere(*mark));
        moved.map(|mark| Ok(self.compare(path, mark)?.1)).transpose()
    }

    fn compare(&self, path: &Path, mark: usize) -> io::Result<(Fit, Resumed)> {
        let mut records = Records::open(path, self.format)?;
        let fit = self.read_up_to(mark, &mut records, &mut FileMark::default())?;
        Ok((fit, Resumed { records, mark, has_last_grown: fit == Fit::LastGrew }))
    }

    fn read_up_to(
        &self,
        mark: usize,
        records: &mut Records,
        seen: &mut FileMark,
    ) -> io::Result<Fit> {
        while seen.records < self.all[mark].records {
            if !records.advance()? {
                return Ok(Fit::Other);
            }
            seen.advance(records.record());
        }
        Ok(self.all[mark].fit(seen, records.record()))
    }

    fn rename(&mut self, mark: usize, name: String) {
        self.all[mark].path.take().inspect(|old| _ = self.by_path.remove(old));
        if let Some(displaced) = self.by_path.insert(name.clone(), mark) {
            self.all[displaced].path = None;
        }
        self.all[mark].path = Some(name);
    }
}
