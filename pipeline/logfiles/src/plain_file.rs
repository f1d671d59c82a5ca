//! A file's bytes as they are, from any offset.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rustix::fs::{SeekFrom, seek};
use rustix::io::Errno;
use twox_hash::XxHash3_64;

use crate::open_file::OpenFile;

const GUARD_BYTES: usize = 4096;
const SEARCH_BYTES: usize = 64 << 10;
/// The error of a file whose bytes changed under its reader.
pub(crate) const REPLACED: io::ErrorKind = io::ErrorKind::StaleNetworkFileHandle;

/// How far a file has been read, and a hash of the last bytes.
pub(crate) type Guard = (u64, u64);

/// After each read, it checks that the last bytes of the earlier reads are still there. A log
/// that is emptied and written again is thereby never read on from the old offset.
pub(crate) struct PlainFile {
    file: Arc<OpenFile>,
    pub(crate) offset: u64,
    guard: Vec<u8>,
    guard_end: u64,
    /// Zero bytes at the file's end are room that its writer has yet to fill, and are not read.
    may_be_padded: bool,
    /// Where the last run of zero bytes that a read has ended in began, and where it ends.
    zeros: std::ops::Range<u64>,
}

impl PlainFile {
    pub(crate) fn new(file: &Arc<OpenFile>, may_be_padded: bool) -> Self {
        let file = Arc::clone(file);
        Self { file, offset: 0, guard: Vec::new(), guard_end: 0, may_be_padded, zeros: 0..0 }
    }

    /// `None` unless the file still has the bytes of the guard.
    pub(crate) fn resumed(self, offset: u64, (guard_end, hash): Guard) -> Option<Self> {
        let length = guard_end.min(GUARD_BYTES as u64);
        let mut guard = vec![0; length as usize];
        let found = self.file.read_at(&mut guard, guard_end - length).ok()?;
        (XxHash3_64::oneshot(&guard[..found]) == hash).then_some(Self {
            offset,
            guard,
            guard_end,
            ..self
        })
    }

    /// Whether all of it came in one read, and so cannot be of two logs.
    pub(crate) fn is_small(&self) -> bool {
        self.file.whole().is_some()
    }

    pub(crate) fn guard(&self) -> Guard {
        (self.guard_end, XxHash3_64::oneshot(&self.guard))
    }

    pub(crate) fn check_guard(&self) -> io::Result<()> {
        if self.guard.is_empty() {
            return Ok(());
        }
        let mut found = [0; GUARD_BYTES];
        let found = &mut found[..self.guard.len()];
        if self.file.handle.read_at(found, self.guard_end - found.len() as u64)? < found.len()
            || *found != self.guard
        {
            return Err(io::Error::new(REPLACED, "it was replaced while it was being read"));
        }
        Ok(())
    }

    pub(crate) fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.read_written(into)?;
        if !self.is_small() {
            self.check_guard()?;
        }
        self.offset += length as u64;
        if let Some(new) = self.offset.checked_sub(self.guard_end) {
            self.guard.extend_from_slice(
                &into[length - (new as usize).min(length).min(GUARD_BYTES)..length],
            );
            self.guard.drain(..self.guard.len().saturating_sub(GUARD_BYTES));
            self.guard_end = self.offset;
        }
        Ok(length)
    }

    /// Reads at the offset, and leaves the padding out.
    fn read_written(&mut self, into: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.file.read_at(into, self.offset)?;
            let end = self.offset + length as u64;
            if !self.may_be_padded || into[..length].last() != Some(&0) || end <= self.zeros.end {
                return Ok(length);
            }
            let written = into[..length].iter().rposition(|byte| *byte != 0).map_or(0, |at| at + 1);
            let first_zero = self.offset + written as u64;
            let Some(next) = first_nonzero(&self.file.handle, end)? else {
                // A single one ends a record.
                let is_single = self.file.handle.metadata()?.len() == first_zero + 1;
                return Ok(if is_single { length } else { written });
            };
            // If the writer has filled them meanwhile, they are no hole.
            let mut byte = [0];
            self.file.read_at(&mut byte, first_zero)?;
            if byte == [0] {
                self.zeros = first_zero..next;
                return Ok(length);
            }
        }
    }

    /// Passes over the rest of a long run of zero bytes that it is in. Returns their number.
    pub(crate) fn skip_zeros(&mut self) -> u64 {
        let is_guard_all_zeros = self.offset >= self.zeros.start + GUARD_BYTES as u64;
        let skipped = self.zeros.end.saturating_sub(self.offset) * u64::from(is_guard_all_zeros);
        self.offset += skipped;
        skipped
    }
}

/// It does not read the holes of a sparse file.
fn first_nonzero(file: &File, mut from: u64) -> io::Result<Option<u64>> {
    let mut bytes = vec![0; SEARCH_BYTES];
    loop {
        from = match seek(file, SeekFrom::Data(from)) {
            Err(Errno::NXIO) => return Ok(None),
            found => found.unwrap_or(from),
        };
        let length = file.read_at(&mut bytes, from)?;
        if let Some(at) = bytes[..length].iter().position(|byte| *byte != 0) {
            return Ok(Some(from + at as u64));
        } else if length == 0 {
            return Ok(None);
        }
        from += length as u64;
    }
}
