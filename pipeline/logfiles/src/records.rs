//! A file's records, one at a time.

use std::fs::File;
use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::buffer::{Buffer, Ends, LineEnd};
use crate::container::{ContainerLine, OpenStreams};
use crate::framing::{Framing, Joining, MESSAGE_BYTES_MAX, Style};
use crate::json_scan::{self, Layout};
use crate::open_file::OpenFile;
use crate::plain_file::Guard;
use crate::stream::Stream;
use crate::utf_16::Place;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const VARINT_BYTES_MAX: usize = 10;
const DIRECTIVE_BYTES_MAX: usize = 17 << 10;
/// A shipped log's style is told from its first line, or from this much of it.
const STYLE_BYTES: usize = 256 << 10;

/// A W3C log's latest `#Software` and `#Fields` lines.
pub type Directives = [String; 2];

/// Where a record starts in a file that is not packed, with what is needed to read on from there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bookmark {
    offset: u64,
    line: i64,
    guard: Guard,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    utf_16: Option<Place>,
    layout: Layout,
    directives: Directives,
}

impl Bookmark {
    /// How far its file had been read.
    pub(crate) fn read_until(&self) -> u64 {
        self.guard.0
    }
}

/// Where a record starts, as cheaply as it can be noted for each.
#[derive(Clone, Copy, Default)]
pub(crate) struct Start {
    offset: u64,
    /// From 1. For a message, its number.
    pub(crate) line: i64,
    layout: Layout,
}

pub struct Records {
    buffer: Buffer,
    framing: Framing,
    ends: Ends,
    pub(crate) start: Start,
    /// The record's length, and with its line end.
    length: usize,
    taken: usize,
    /// What comes later may cut an unfinished record back to this length.
    certain_length: Option<usize>,
    next_line: i64,
    layout: Layout,
    pub(crate) directives: Directives,
    /// How often they have changed.
    pub(crate) directive_count: u64,
    /// The file ends inside it, or inside its last line.
    pub(crate) is_unfinished: bool,
    /// It is whole, but lines that come later could join it.
    pub(crate) may_go_on: bool,
    /// The file has ended, and its last record was unfinished.
    pub(crate) has_ended_inside_record: bool,
}

impl Records {
    /// Of a record above `bytes_max`, only one byte more than that is kept.
    pub fn open(file: &Arc<File>, framing: &Framing, bytes_max: usize) -> io::Result<Self> {
        Self::at_start(&OpenFile::new(Arc::clone(file), None), framing, bytes_max)
    }

    pub(crate) fn at_start(
        file: &Arc<OpenFile>,
        framing: &Framing,
        bytes_max: usize,
    ) -> io::Result<Self> {
        Ok(Self::new(
            Buffer::new(Stream::open(file, !matches!(framing, Framing::Messages))?, 0, bytes_max),
            framing,
        ))
    }

    /// The framing that suits the file as a new log, for a reader that has `framing`.
    pub(crate) fn framing_for(file: &Arc<OpenFile>, framing: &Framing) -> io::Result<Framing> {
        let Framing::Shipped(_, joining) = framing else { return Ok(framing.clone()) };
        let mut records = Self::at_start(file, framing, STYLE_BYTES)?;
        // A file that is cut off fails again when its records are read.
        _ = records.skip_to_text().and_then(|_| records.buffer.line_end(0, Ends::Feed));
        Ok(Framing::Shipped(Style::of_start(records.buffer.unread()), joining.clone()))
    }

    /// Before the bookmark's record. `None` unless the file is as it was.
    pub(crate) fn resume(
        file: &Arc<OpenFile>,
        framing: &Framing,
        bytes_max: usize,
        at: &Bookmark,
    ) -> Option<Self> {
        let is_text = !matches!(framing, Framing::Messages);
        let stream = Stream::resume(file, is_text, at.offset, at.guard, at.utf_16)?;
        let buffer = Buffer::new(stream, at.offset, bytes_max);
        Some(Self {
            next_line: at.line,
            layout: at.layout,
            directives: at.directives.clone(),
            ..Self::new(buffer, framing)
        })
    }

    fn new(buffer: Buffer, framing: &Framing) -> Self {
        Self {
            buffer,
            framing: framing.clone(),
            ends: match framing {
                Framing::Shipped(Style::AnyEnd, _) => Ends::Any,
                Framing::Shipped(..) => Ends::Feed,
                _ => Ends::FeedOrReturn,
            },
            start: Start::default(),
            length: 0,
            taken: 0,
            certain_length: None,
            next_line: 1,
            layout: Layout::Lines,
            directives: Directives::default(),
            directive_count: 0,
            is_unfinished: false,
            may_go_on: false,
            has_ended_inside_record: false,
        }
    }

    /// A packed file has no bookmarks.
    pub(crate) fn bookmark(&self, Start { offset, line, layout }: Start) -> Option<Bookmark> {
        let (guard, utf_16) = self.buffer.stream.way_back(offset)?;
        Some(Bookmark { offset, line, layout, guard, utf_16, directives: self.directives.clone() })
    }

    /// Fails unless this reader and an `earlier` one of the same file have met the same contents. A
    /// log may be emptied at any moment.
    pub(crate) fn check_is_like(&mut self, earlier: &Self) -> io::Result<()> {
        // One that has read nothing could not notice that later.
        self.buffer.byte_at(0)?;
        earlier.stream().check_guard()
    }

    pub(crate) fn stream(&self) -> &Stream {
        &self.buffer.stream
    }

    pub(crate) fn framing(&self) -> &Framing {
        &self.framing
    }

    #[inline]
    pub fn record(&self) -> &[u8] {
        &self.buffer.unread()[..self.length]
    }

    /// The start of the record that stays part of it, whatever is appended to the file.
    #[inline]
    pub(crate) fn certain_part(&self) -> &[u8] {
        &self.buffer.unread()[..self.certain_length.unwrap_or(self.length)]
    }

    /// Whether nothing can be added to the record's last line. A JSON object may lack its end even so.
    #[inline]
    pub(crate) fn has_line_end(&self) -> bool {
        !self.is_unfinished && !matches!(self.framing, Framing::Json)
    }

    /// Moves to the next record, if there is one.
    #[inline]
    pub fn advance(&mut self) -> io::Result<bool> {
        loop {
            self.buffer.consume(std::mem::take(&mut self.taken));
            self.has_ended_inside_record |= self.is_unfinished;
            self.length = 0;
            self.is_unfinished = false;
            self.may_go_on = false;
            self.certain_length = None;
            if matches!(self.framing, Framing::Messages) {
                return self.read_message();
            } else if self.layout != Layout::Lines {
                return self.read_object();
            } else if !self.skip_to_text()? {
                return Ok(false);
            }
            self.note_start();
            let end = self.buffer.line_end(0, self.ends)?;
            if matches!(self.framing, Framing::Json)
                && !end
                    .is_some_and(|end| json_scan::is_one_record(&self.buffer.unread()[..end.text]))
                && json_scan::starts_other_layout(&mut self.buffer)?
            {
                self.layout = Layout::Objects;
                continue;
            }
            let end = end.map_or_else(|| self.buffer.first_line_end(self.ends), Ok)?;
            self.take_line(end);
            let text = self.record().trim_ascii_start();
            match &self.framing {
                _ if text.is_empty() && self.length < self.buffer.kept_max => {}
                Framing::W3c if text.starts_with(b"#") => self.take_directive(),
                Framing::Shipped(Style::Container, _) => {
                    return self.join_container_lines().map(|()| true);
                }
                Framing::Shipped(_, Some(_)) => return self.join_lines().map(|()| true),
                _ => return Ok(true),
            }
        }
    }

    #[inline]
    fn note_start(&mut self) {
        self.start =
            Start { offset: self.buffer.offset(), line: self.next_line, layout: self.layout };
    }

    #[inline]
    fn take_line(&mut self, end: LineEnd) {
        self.length = end.text.min(self.buffer.kept_max);
        self.taken = end.next;
        self.is_unfinished = end.is_missing;
        self.next_line += 1;
    }

    /// A log has a hole if it was emptied while open, or preallocated. Files that were joined with
    /// `cat` have byte order marks in the middle.
    #[inline]
    fn skip_to_text(&mut self) -> io::Result<bool> {
        loop {
            let length = match self.buffer.byte_at(0)? {
                None => return Ok(false),
                Some(0) => self.buffer.unread().iter().take_while(|byte| **byte == 0).count(),
                Some(0xef)
                    if self.buffer.byte_at(2)?.is_some()
                        && self.buffer.unread().starts_with(BYTE_ORDER_MARK) =>
                {
                    BYTE_ORDER_MARK.len()
                }
                Some(_) => return Ok(true),
            };
            self.buffer.consume(length);
        }
    }

    #[cold]
    fn take_directive(&mut self) {
        let line = String::from_utf8_lossy(&self.record()[..self.length.min(DIRECTIVE_BYTES_MAX)])
            .into_owned();
        let name = line.trim_start()[1..].trim_start().to_lowercase();
        if let Some(kind) =
            ["software:", "fields:"].iter().position(|start| name.starts_with(start))
        {
            self.directives[kind] = line;
            self.directive_count += 1;
        }
    }

    /// Adds the lines up to the next that starts a record, or that would make this one too long.
    fn join_lines(&mut self) -> io::Result<()> {
        let Framing::Shipped(_, Some(Joining { start, bytes_max })) = &self.framing else {
            return Ok(());
        };
        let too_long = self.buffer.kept_max.min(bytes_max + 1);
        while !self.is_unfinished
            && self.taken < too_long
            && let Some(end) =
                self.buffer.line_end(self.taken, self.ends)?.filter(|end| end.text < too_long)
        {
            let line = &self.buffer.unread()[self.taken..end.text];
            if end.next == self.taken {
                self.may_go_on = true;
                break;
            } else if start.is_match(line) {
                break;
            } else if !line.trim_ascii().is_empty() {
                self.certain_length = end.is_missing.then_some(self.length);
                self.length = end.text;
                self.is_unfinished = end.is_missing;
            }
            self.taken = end.next;
            self.next_line += 1;
        }
        Ok(())
    }

    /// Adds the lines up to the end of the message, and then the messages that join it.
    #[inline(never)]
    fn join_container_lines(&mut self) -> io::Result<()> {
        let Framing::Shipped(_, joining) = &self.framing else { return Ok(()) };
        let too_long = self.buffer.kept_max;
        let mut open = OpenStreams::default();
        open.take(self.record());
        while !self.is_unfinished
            && (open.any() || joining.is_some())
            && self.taken < too_long
            && let Some(end) =
                self.buffer.line_end(self.taken, self.ends)?.filter(|end| end.text < too_long)
        {
            let line = &self.buffer.unread()[self.taken..end.text];
            let starts_record = |joining: &Joining| {
                let text = ContainerLine::parse(line).map_or(line, |line| line.text);
                end.text > joining.bytes_max || joining.start.is_match(text)
            };
            if end.next == self.taken {
                self.is_unfinished = open.any();
                self.may_go_on = !open.any();
                break;
            } else if !open.any() && joining.as_ref().is_some_and(starts_record) {
                break;
            }
            open.take(line);
            self.certain_length = end.is_missing.then_some(self.length);
            self.length = end.text;
            self.is_unfinished = end.is_missing;
            self.taken = end.next;
            self.next_line += 1;
        }
        Ok(())
    }

    #[inline(never)]
    fn read_object(&mut self) -> io::Result<bool> {
        if !json_scan::skip_separators(&mut self.buffer, &mut self.layout, &mut self.next_line)? {
            return Ok(false);
        }
        self.note_start();
        let extent = json_scan::next_record(&mut self.buffer, self.layout)?;
        self.length = extent.length.min(self.buffer.kept_max);
        self.taken = extent.length;
        self.is_unfinished = extent.is_unfinished;
        if self.length < self.buffer.kept_max {
            self.length = self.record().trim_ascii_end().len();
        }
        if self.is_unfinished {
            let first_end = memchr::memchr2(b'\n', b'\r', self.record());
            self.certain_length = first_end.map(|end| self.record()[..end].trim_ascii_end().len());
        }
        self.next_line += extent.line_ends;
        Ok(true)
    }

    #[inline(never)]
    fn read_message(&mut self) -> io::Result<bool> {
        self.note_start();
        self.next_line += 1;
        let number = self.start.line;
        let unframed = || {
            io::Error::new(
                io::ErrorKind::UnexpectedEof,
                format!("message {number} does not have its length in front"),
            )
        };
        self.buffer.byte_at(VARINT_BYTES_MAX)?;
        let mut rest = self.buffer.unread();
        let available = self.buffer.unread().len();
        let length = match prost::decode_length_delimiter(&mut rest) {
            Ok(length) => length,
            Err(_) if available < VARINT_BYTES_MAX => {
                self.taken = available;
                self.is_unfinished = true;
                return Ok(available > 0);
            }
            Err(_) => return Err(unframed()),
        };
        self.buffer.consume(available - rest.len());
        let mut dropped = 0;
        while self.buffer.unread().len() + dropped < length && !self.is_unfinished {
            dropped += self.buffer.unread().len() - self.buffer.drop_excess();
            self.is_unfinished = !self.buffer.fill()?;
        }
        // All later messages would otherwise count as one that is still being written.
        if self.is_unfinished && length > MESSAGE_BYTES_MAX {
            return Err(unframed());
        }
        self.taken = (length - dropped).min(self.buffer.unread().len());
        self.length = self.taken.min(self.buffer.kept_max);
        Ok(true)
    }
}

#[cfg(test)]
mod tests;
