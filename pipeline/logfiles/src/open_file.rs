//! A file during one look at it.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, OnceLock};

const HEAD_BYTES: usize = 4096;

/// Telling which log a file holds reads its start several times, so that is kept. A small file is
/// thereby read only once, and stays as it was then.
pub(crate) struct OpenFile {
    pub(crate) handle: Arc<File>,
    /// Its length at the time when it was opened.
    length: Option<u64>,
    head: OnceLock<Vec<u8>>,
}

impl OpenFile {
    pub(crate) fn new(handle: Arc<File>, metadata: Option<&Metadata>) -> Arc<Self> {
        Arc::new(Self { handle, length: metadata.map(Metadata::len), head: OnceLock::new() })
    }

    /// Its first bytes.
    pub(crate) fn head(&self) -> io::Result<&[u8]> {
        if let Some(head) = self.head.get() {
            return Ok(head);
        }
        let mut head = [0; HEAD_BYTES];
        let length = self.handle.read_at(&mut head, 0)?;
        Ok(self.head.get_or_init(|| head[..length].to_vec()))
    }

    /// All its bytes, if it is small. Zeros at its end may be filled in at any moment.
    pub(crate) fn whole(&self) -> Option<&[u8]> {
        let length = self.length.filter(|length| *length < HEAD_BYTES as u64)?;
        self.head().ok().filter(|head| head.len() as u64 == length && head.last() != Some(&0))
    }

    pub(crate) fn read_at(&self, into: &mut [u8], offset: u64) -> io::Result<usize> {
        let Some(whole) = self.whole() else { return self.handle.read_at(into, offset) };
        let rest = whole.get(offset as usize..).unwrap_or_default();
        let length = rest.len().min(into.len());
        into[..length].copy_from_slice(&rest[..length]);
        Ok(length)
    }
}
