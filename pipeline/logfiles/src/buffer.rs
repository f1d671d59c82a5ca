//! A stream's unread bytes, with room to look ahead by one record.

use std::io;

use crate::stream::Stream;

const READ_BYTES: usize = 64 << 10;
/// Clearing a large buffer would be most of the work for a small file.
const SMALL_READ_BYTES: usize = 512;

pub(crate) struct Buffer {
    pub(crate) stream: Stream,
    bytes: Vec<u8>,
    start: usize,
    end: usize,
    /// The stream's offset at `end`.
    end_offset: u64,
    /// What a writer adds after the first end must not be taken for a line of its own.
    has_ended: bool,
    /// One more than a record may have, which is enough to refuse it.
    pub(crate) kept_max: usize,
}

/// What ends a line.
#[derive(Clone, Copy)]
pub(crate) enum Ends {
    /// LF or CRLF.
    Feed,
    /// Also CR.
    FeedOrReturn,
    /// Also a zero byte.
    Any,
}

/// Where a line's text ends, and where the next line starts. They are equal if it has no line end.
#[derive(Clone, Copy)]
pub(crate) struct LineEnd {
    pub(crate) text: usize,
    pub(crate) next: usize,
    pub(crate) is_missing: bool,
}

/// Positions count from the first unread byte.
impl Buffer {
    pub(crate) fn new(stream: Stream, offset: u64, record_bytes_max: usize) -> Self {
        Self {
            stream,
            bytes: Vec::new(),
            start: 0,
            end: 0,
            end_offset: offset,
            has_ended: false,
            kept_max: record_bytes_max + 1,
        }
    }

    #[inline]
    pub(crate) fn unread(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    /// Of the first unread byte.
    #[inline]
    pub(crate) fn offset(&self) -> u64 {
        self.end_offset - (self.end - self.start) as u64
    }

    #[inline]
    pub(crate) fn consume(&mut self, length: usize) {
        self.start += length;
    }

    /// Returns whether there was more to read.
    #[inline(never)]
    pub(crate) fn fill(&mut self) -> io::Result<bool> {
        if self.has_ended {
            return Ok(false);
        }
        if self.start > 0 {
            self.bytes.copy_within(self.start..self.end, 0);
            self.end -= self.start;
            self.start = 0;
        }
        // No record keeps zero bytes before its start or beyond the longest length.
        if self.end == 0 || self.end >= self.kept_max {
            self.end_offset += self.stream.skip_zeros();
        }
        let room = if self.stream.is_small() { SMALL_READ_BYTES } else { READ_BYTES };
        self.bytes.resize(self.bytes.len().max(self.end + room), 0);
        let length = self.stream.read(&mut self.bytes[self.end..self.end + room])?;
        self.end += length;
        self.end_offset += length as u64;
        self.has_ended = length == 0;
        Ok(length > 0)
    }

    #[inline]
    pub(crate) fn byte_at(&mut self, at: usize) -> io::Result<Option<u8>> {
        while at >= self.end - self.start && self.fill()? {}
        Ok(self.unread().get(at).copied())
    }

    /// The first position from `at` on whose byte is not skipped, and that byte. It gives up at the longest record.
    pub(crate) fn skip(
        &mut self,
        mut at: usize,
        is_skipped: impl Fn(u8) -> bool,
    ) -> io::Result<(usize, Option<u8>)> {
        while at < self.kept_max && self.byte_at(at)?.is_some_and(&is_skipped) {
            at += 1;
        }
        Ok((at, self.byte_at(at)?))
    }

    /// Forgets what a record that is too long has beyond its first bytes. Returns how many are left.
    pub(crate) fn drop_excess(&mut self) -> usize {
        self.end = self.end.min(self.start + self.kept_max);
        self.end - self.start
    }

    /// The end of the line that starts at `from`. `None` if it lies beyond the longest record.
    #[inline]
    pub(crate) fn line_end(&mut self, from: usize, ends: Ends) -> io::Result<Option<LineEnd>> {
        let mut searched = from;
        loop {
            let rest = &self.unread()[searched..];
            let found = match ends {
                Ends::Feed => memchr::memchr(b'\n', rest),
                Ends::FeedOrReturn => memchr::memchr2(b'\n', b'\r', rest),
                Ends::Any => memchr::memchr3(b'\n', b'\r', 0, rest),
            };
            let at = searched + found.unwrap_or(rest.len());
            let is_missing = found.is_none();
            if is_missing && at > self.kept_max {
                return Ok(None);
            } else if is_missing && self.fill()? {
                searched = at;
                continue;
            }
            let has_pair =
                !is_missing && self.unread()[at] == b'\r' && self.byte_at(at + 1)? == Some(b'\n');
            let has_return = at > from && self.unread()[at - 1] == b'\r';
            let next = at + usize::from(!is_missing) + usize::from(has_pair);
            return Ok(Some(LineEnd { text: at - usize::from(has_return), next, is_missing }));
        }
    }

    /// The end of the first line. Of one that is too long, only the start is kept.
    #[inline]
    pub(crate) fn first_line_end(&mut self, ends: Ends) -> io::Result<LineEnd> {
        let mut from = 0;
        loop {
            match self.line_end(from, ends)? {
                Some(end) => return Ok(LineEnd { text: end.text.min(self.kept_max), ..end }),
                None => from = self.drop_excess(),
            }
        }
    }
}
