//! A file's bytes: unpacked and as UTF-8.

use std::io::{self, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use lzma_rust2::XzReader;

use crate::open_file::OpenFile;
use crate::plain_file::{Guard, PlainFile};
use crate::utf_16::{Place, Utf16File, lacks_mark};

const GZIP: &[u8] = b"\x1f\x8b";
const XZ: &[u8] = b"\xfd7zXZ\0";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";
/// Their files are refused, or every line would be taken for a bad record.
const OTHER_ARCHIVES: [(&str, &[u8]); 3] =
    [("bzip2", b"BZh"), ("lz4", b"\x04\x22\x4d\x18"), ("zip", b"PK\x03\x04")];

pub(crate) enum Stream {
    Plain(PlainFile),
    Utf16(Utf16File),
    Packed { bytes: Box<dyn Read>, offset: Arc<AtomicU64> },
}

/// Reads without the file's own position, which other readers share.
struct Positioned(Arc<OpenFile>, Arc<AtomicU64>);

impl Read for Positioned {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0
            .read_at(into, self.1.load(Ordering::Relaxed))
            .inspect(|length| _ = self.1.fetch_add(*length as u64, Ordering::Relaxed))
    }
}

pub(crate) fn is_packed(file: &OpenFile) -> bool {
    file.head().is_ok_and(|head| [GZIP, XZ, ZSTD].iter().any(|magic| head.starts_with(magic)))
}

/// Whether a file of this length ends in room for more text. A writer that maps such a file into
/// memory changes neither its size nor always its time.
pub(crate) fn is_padded(file: &OpenFile, length: u64) -> bool {
    let mut tail = [1; 2];
    file.read_at(&mut tail, length.saturating_sub(2)).is_ok() && tail == [0; 2] && !is_packed(file)
}

impl Stream {
    pub(crate) fn open(file: &Arc<OpenFile>, is_text: bool) -> io::Result<Self> {
        let head = file.head()?;
        if let Some((name, _)) = OTHER_ARCHIVES.iter().find(|(_, magic)| head.starts_with(magic)) {
            let cause = format!("it is compressed with {name}");
            return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
        } else if is_text && lacks_mark(head) {
            let cause = "it is in UTF-16 without a byte order mark, and must be converted to UTF-8";
            return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
        }
        let offset = Arc::<AtomicU64>::default();
        let raw = || BufReader::new(Positioned(Arc::clone(file), Arc::clone(&offset)));
        let mut bytes: Box<dyn Read> = match head {
            head if head.starts_with(GZIP) => Box::new(MultiGzDecoder::new(raw())),
            head if head.starts_with(XZ) => Box::new(XzReader::new(raw(), true)),
            head if head.starts_with(ZSTD) => Box::new(zstd::Decoder::with_buffer(raw())?),
            head => {
                return Ok(match Place::first(head).filter(|_| is_text) {
                    Some(place) => {
                        let mut plain = PlainFile::new(file, false);
                        // The guard covers the mark too.
                        plain.read(&mut vec![0; place.file_offset as usize])?;
                        Self::Utf16(Utf16File::new(plain, place, 0))
                    }
                    None => Self::Plain(PlainFile::new(file, is_text)),
                });
            }
        };
        if is_text {
            bytes = Box::new(
                DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes),
            );
        }
        Ok(Self::Packed { bytes, offset })
    }

    /// At `offset` in the text. `None` unless the file still has the bytes of `guard`.
    pub(crate) fn resume(
        file: &Arc<OpenFile>,
        is_text: bool,
        offset: u64,
        guard: Guard,
        place: Option<Place>,
    ) -> Option<Self> {
        let Some(place) = place else {
            return PlainFile::new(file, is_text).resumed(offset, guard).map(Self::Plain);
        };
        let plain = PlainFile::new(file, false).resumed(place.file_offset, guard)?;
        Some(Self::Utf16(Utf16File::new(plain, place, offset)))
    }

    /// What [`Self::resume`] needs to get back to `offset`. A packed file cannot be resumed.
    pub(crate) fn way_back(&self, offset: u64) -> Option<(Guard, Option<Place>)> {
        match self {
            Self::Plain(plain) => Some((plain.guard(), None)),
            Self::Utf16(text) => Some((text.file.guard(), Some(text.place_before(offset)?))),
            Self::Packed { .. } => None,
        }
    }

    /// Fails if the file no longer has the bytes that were read last.
    pub(crate) fn check_guard(&self) -> io::Result<()> {
        match self {
            Self::Plain(plain) => plain.check_guard(),
            Self::Utf16(text) => text.file.check_guard(),
            Self::Packed { .. } => Ok(()),
        }
    }

    /// In the file, before any unpacking.
    pub(crate) fn offset(&self) -> u64 {
        match self {
            Self::Plain(plain) => plain.offset,
            Self::Utf16(text) => text.file.offset,
            Self::Packed { offset, .. } => offset.load(Ordering::Relaxed),
        }
    }

    pub(crate) fn is_small(&self) -> bool {
        matches!(self, Self::Plain(plain) if plain.is_small())
    }

    pub(crate) fn is_packed(&self) -> bool {
        matches!(self, Self::Packed { .. })
    }

    /// Passes over the rest of a long run of zero bytes, and returns their number.
    pub(crate) fn skip_zeros(&mut self) -> u64 {
        if let Self::Plain(plain) = self { plain.skip_zeros() } else { 0 }
    }

    pub(crate) fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(plain) => plain.read(into),
            Self::Utf16(text) => text.read(into),
            Self::Packed { bytes, .. } => bytes.read(into),
        }
    }
}
