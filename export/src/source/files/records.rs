//! A file's records: its lines, or protobuf messages that each have their length in front.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::mem::take;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::definition::Format;
use crate::format::{MESSAGE_BYTES_MAX, W3cHeader, take_directive};
use crate::limits::RECORD_BYTES_MAX;

const READ_BYTES: usize = 64 << 10;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Other compressors used with logrotate. Their files are refused, or every line would be rejected.
const OTHER_ARCHIVES: [(&str, &[u8]); 5] = [
    ("xz", b"\xfd7zXZ\0"),
    ("zstd", b"\x28\xb5\x2f\xfd"),
    ("bzip2", b"BZh"),
    ("lz4", b"\x04\x22\x4d\x18"),
    ("zip", b"PK\x03\x04"),
];
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// One more than a record may have, which is enough to reject it.
const KEPT_BYTES_MAX: usize = RECORD_BYTES_MAX + 1;
const VARINT_BYTES_MAX: usize = 10;

pub(super) struct Records {
    /// Shares its position with `stream`.
    file: File,
    stream: BufReader<Box<dyn Read>>,
    format: Format,
    /// The last line ended with CR, so an LF that follows is part of that line ending.
    is_after_return: bool,
    pub(super) heading: W3cHeader,
    /// The record's line, or its number among the messages, from 1.
    pub(super) line: i64,
    /// The line's length, if it is read in place from the stream's buffer, as most are.
    in_place: Option<usize>,
    /// A copy of the record, if it is not read in place.
    gathered: Vec<u8>,
    /// The file ended inside this message.
    pub(super) is_cut_off: bool,
    /// The file ended before a line ending, so the line may be unfinished.
    pub(super) lacks_line_end: bool,
}

impl Records {
    pub(super) fn open(path: &Path, format: Format) -> io::Result<Self> {
        let file = File::open(path)?;
        let mut raw = BufReader::new(file.try_clone()?);
        let head = raw.fill_buf()?;
        if let Some((name, _)) = OTHER_ARCHIVES.iter().find(|(_, magic)| head.starts_with(magic)) {
            return Err(io::Error::other(format!("it is compressed with {name}")));
        }
        let mut stream: Box<dyn Read> = match head.starts_with(&GZIP_MAGIC) {
            true => Box::new(MultiGzDecoder::new(raw)),
            false => Box::new(raw),
        };
        if format.is_text() {
            stream = Box::new(
                DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream),
            );
        }
        Ok(Self {
            file,
            stream: BufReader::with_capacity(READ_BYTES, stream),
            format,
            is_after_return: false,
            heading: W3cHeader::default(),
            line: 0,
            in_place: None,
            gathered: Vec::new(),
            is_cut_off: false,
            lacks_line_end: false,
        })
    }

    /// The position in the file, before any decompression.
    pub(super) fn bytes_read(&self) -> u64 {
        (&self.file).stream_position().unwrap_or(0)
    }

    /// The file's first bytes, and whether they are all of it.
    pub(super) fn head(self) -> io::Result<(Vec<u8>, bool)> {
        let mut head = Vec::new();
        let length = self.stream.take(READ_BYTES as u64).read_to_end(&mut head)?;
        Ok((head, length < READ_BYTES))
    }

    #[inline]
    pub(super) fn record(&self) -> &[u8] {
        let record =
            self.in_place.map_or(&self.gathered[..], |length| &self.stream.buffer()[..length]);
        if self.format.is_text() { without_bom(record) } else { record }
    }

    /// Moves to the next record, if there is one.
    #[inline]
    pub(super) fn advance(&mut self) -> io::Result<bool> {
        loop {
            self.stream.consume(self.in_place.take().map_or(0, |length| length + 1));
            self.gathered.clear();
            self.line += 1;
            if !self.format.is_text() {
                return self.read_message();
            } else if !self.read_line()? {
                return Ok(false);
            }
            let line = without_bom(
                self.in_place.map_or(&self.gathered, |end| &self.stream.buffer()[..end]),
            );
            let is_blank = line.trim_ascii_start().is_empty() && line.len() < KEPT_BYTES_MAX;
            if !is_blank && !take_directive(self.format, line, &mut self.heading) {
                return Ok(true);
            }
        }
    }

    /// A line ends with LF, CRLF, CR or the file.
    #[inline]
    fn read_line(&mut self) -> io::Result<bool> {
        if take(&mut self.is_after_return) && self.stream.fill_buf()?.starts_with(b"\n") {
            self.stream.consume(1);
        }
        loop {
            let bytes = self.stream.fill_buf()?;
            if bytes.first() == Some(&0) && self.gathered.is_empty() {
                // Skip a hole. A log has one if it was truncated while open, or preallocated.
                let zeros = bytes.iter().take_while(|byte| **byte == 0).count();
                self.stream.consume(zeros);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            self.is_after_return = end.is_some_and(|end| bytes[end] == b'\r');
            if end.is_some() && self.gathered.is_empty() {
                self.in_place = end;
                return Ok(true);
            }
            let length = end.unwrap_or(bytes.len());
            self.gathered
                .extend_from_slice(&bytes[..length.min(KEPT_BYTES_MAX - self.gathered.len())]);
            if end.is_some() {
                self.stream.consume(length + 1);
                return Ok(true);
            } else if length == 0 {
                // What a writer adds from now on must not be taken for a line of its own.
                self.stream = BufReader::with_capacity(0, Box::new(io::empty()));
                self.lacks_line_end = true;
                return Ok(!self.gathered.is_empty());
            }
            self.stream.consume(length);
        }
    }

    #[inline(never)]
    fn read_message(&mut self) -> io::Result<bool> {
        let mut prefix = Vec::with_capacity(VARINT_BYTES_MAX);
        while prefix.last().is_none_or(|byte| byte & 0x80 != 0) && prefix.len() < VARINT_BYTES_MAX {
            if self.is_cut_off || self.stream.by_ref().take(1).read_to_end(&mut prefix)? == 0 {
                self.is_cut_off = true;
                return Ok(!prefix.is_empty());
            }
        }
        let unframed = || {
            let reason = format!("message {} does not have its length in front", self.line);
            io::Error::new(io::ErrorKind::UnexpectedEof, reason)
        };
        let length = prost::decode_length_delimiter(&prefix[..]).map_err(|_| unframed())?;
        let mut message = self.stream.by_ref().take(length as u64);
        message.by_ref().take(KEPT_BYTES_MAX as u64).read_to_end(&mut self.gathered)?;
        io::copy(&mut message, &mut io::sink())?;
        self.is_cut_off = message.limit() > 0;
        // All later messages would otherwise count as one that is still being written.
        if self.is_cut_off && length > MESSAGE_BYTES_MAX {
            return Err(unframed());
        }
        Ok(true)
    }
}

/// Strips a byte order mark, which files joined with `cat` have in the middle too. An oversized
/// line keeps its mark, so that it is still long enough to be rejected.
#[inline]
fn without_bom(line: &[u8]) -> &[u8] {
    line.strip_prefix(BYTE_ORDER_MARK).filter(|_| line.len() < KEPT_BYTES_MAX).unwrap_or(line)
}
