//! A file's bytes: unpacked and as UTF-8, or for a plain file as they are, from any offset.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use lzma_rust2::XzReader;
use twox_hash::XxHash3_64;

const GUARD_BYTES: usize = 4096;
const GZIP: &[u8] = b"\x1f\x8b";
const XZ: &[u8] = b"\xfd7zXZ\0";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";
const UTF_16: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];
/// Their files are refused, or every line would be taken for a bad record.
const OTHER_ARCHIVES: [(&str, &[u8]); 3] =
    [("bzip2", b"BZh"), ("lz4", b"\x04\x22\x4d\x18"), ("zip", b"PK\x03\x04")];
/// The error of a file whose bytes changed under its reader.
pub(crate) const REPLACED: io::ErrorKind = io::ErrorKind::StaleNetworkFileHandle;

pub(crate) enum Stream {
    Plain(PlainFile),
    Decoded { bytes: Box<dyn Read>, offset: Arc<AtomicU64>, is_packed: bool },
}

/// After each read, it checks that the last bytes of the earlier reads are still there. A log
/// that is emptied and written again is thereby never read on from the old offset.
pub(crate) struct PlainFile {
    file: Arc<File>,
    offset: u64,
    guard: Vec<u8>,
    guard_end: u64,
}

/// Reads without the file's own position, which other readers share.
struct Positioned(Arc<File>, Arc<AtomicU64>);

impl Read for Positioned {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0
            .read_at(into, self.1.load(Ordering::Relaxed))
            .inspect(|length| _ = self.1.fetch_add(*length as u64, Ordering::Relaxed))
    }
}

fn head_of(file: &File) -> io::Result<Vec<u8>> {
    let mut head = [0; XZ.len()];
    file.read_at(&mut head, 0).map(|length| head[..length].to_vec())
}

pub(crate) fn is_packed(file: &File) -> bool {
    head_of(file).is_ok_and(|head| [GZIP, XZ, ZSTD].iter().any(|magic| head.starts_with(magic)))
}

impl Stream {
    pub(crate) fn open(file: &Arc<File>, is_text: bool) -> io::Result<Self> {
        let (head, is_packed, offset) =
            (head_of(file)?, is_packed(file), Arc::<AtomicU64>::default());
        if let Some((name, _)) = OTHER_ARCHIVES.iter().find(|(_, magic)| head.starts_with(magic)) {
            return Err(io::Error::other(format!("it is compressed with {name}")));
        }
        let raw = || BufReader::new(Positioned(Arc::clone(file), Arc::clone(&offset)));
        let mut bytes: Box<dyn Read> = match &head[..] {
            head if head.starts_with(GZIP) => Box::new(MultiGzDecoder::new(raw())),
            head if head.starts_with(XZ) => Box::new(XzReader::new(raw(), true)),
            head if head.starts_with(ZSTD) => Box::new(zstd::Decoder::with_buffer(raw())?),
            head if is_text && UTF_16.iter().any(|mark| head.starts_with(mark)) => Box::new(raw()),
            _ => {
                return Ok(Self::Plain(PlainFile {
                    file: Arc::clone(file),
                    offset: 0,
                    guard: Vec::new(),
                    guard_end: 0,
                }));
            }
        };
        if is_text {
            bytes = Box::new(
                DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes),
            );
        }
        Ok(Self::Decoded { bytes, offset, is_packed })
    }

    /// `None` unless the file still has the bytes of `guard`, which is from [`Self::guard`].
    pub(crate) fn resume(
        file: &Arc<File>,
        offset: u64,
        (guard_end, hash): (u64, u64),
    ) -> Option<Self> {
        let mut guard = vec![0; guard_end.min(GUARD_BYTES as u64) as usize];
        file.read_exact_at(&mut guard, guard_end - guard_end.min(GUARD_BYTES as u64)).ok()?;
        (XxHash3_64::oneshot(&guard) == hash)
            .then(|| Self::Plain(PlainFile { file: Arc::clone(file), offset, guard, guard_end }))
    }

    /// How far a plain file has been read, and a hash of the last bytes.
    pub(crate) fn guard(&self) -> Option<(u64, u64)> {
        let Self::Plain(plain) = self else { return None };
        Some((plain.guard_end, XxHash3_64::oneshot(&plain.guard)))
    }

    /// In the file, before any unpacking.
    pub(crate) fn offset(&self) -> u64 {
        match self {
            Self::Plain(plain) => plain.offset,
            Self::Decoded { offset, .. } => offset.load(Ordering::Relaxed),
        }
    }

    pub(crate) fn is_packed(&self) -> bool {
        matches!(self, Self::Decoded { is_packed: true, .. })
    }

    pub(crate) fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(plain) => plain.read(into),
            Self::Decoded { bytes, .. } => bytes.read(into),
        }
    }
}

impl PlainFile {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read_at(into, self.offset)?;
        let mut found = [0; GUARD_BYTES];
        let found = &mut found[..self.guard.len()];
        if self.file.read_at(found, self.guard_end - found.len() as u64)? < found.len()
            || *found != self.guard
        {
            return Err(io::Error::new(REPLACED, "it was replaced while it was being read"));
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
}
