//! Finds where JSON objects begin and end, whatever their layout. It follows only strings and
//! brackets, so that an odd value costs nothing here, and a broken object costs no other.

use std::io;

use serde::{Deserialize, Serialize};

use crate::buffer::{Buffer, Ends};

/// What `jq --seq` writes before each value.
const RECORD_SEPARATOR: u8 = 0x1e;
/// A value that is nested deeper ends with its line. Otherwise each of many lines that open a
/// bracket and close none would be scanned to the end of them all.
const DEPTH_MAX: usize = 512;

/// How a file's objects have been laid out so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Layout {
    /// One on each line.
    #[default]
    Lines,
    Objects,
    Array,
}

/// A record at the start of the buffer.
pub(crate) struct Extent {
    pub(crate) length: usize,
    pub(crate) line_ends: i64,
    /// The file ends inside it.
    pub(crate) is_unfinished: bool,
}

#[derive(Default)]
struct Scanner {
    depth: usize,
    /// A bit for each of the innermost levels that is an object.
    objects: u64,
    is_in_string: bool,
    is_escaped: bool,
    /// The last byte outside strings that is not white space.
    last: u8,
    line_ends: i64,
}

enum End {
    /// After the value's last byte.
    Closed(usize),
    /// At a byte that the value cannot have.
    Broken(usize),
    OfFile,
    TooFar,
}

impl Scanner {
    /// The value that begins at `from`. One that is too long keeps only its start, if `may_drop`.
    fn scan(&mut self, buffer: &mut Buffer, mut from: usize, may_drop: bool) -> io::Result<End> {
        loop {
            if let Some(end) =
                (from..).zip(&buffer.unread()[from..]).find_map(|(at, byte)| self.take(at, *byte))
            {
                return Ok(end);
            } else if buffer.unread().len() > buffer.kept_max && !may_drop {
                return Ok(End::TooFar);
            }
            from = buffer.drop_excess();
            if !buffer.fill()? {
                return Ok(End::OfFile);
            }
        }
    }

    #[inline]
    fn take(&mut self, at: usize, byte: u8) -> Option<End> {
        if self.is_in_string {
            match byte {
                b'\n' | b'\r' => return Some(End::Broken(at)),
                _ if self.is_escaped => self.is_escaped = false,
                _ => (self.is_escaped, self.is_in_string) = (byte == b'\\', byte != b'"'),
            }
            return None;
        }
        let may_open = self.last == 0
            || self.last == b':'
            || (self.objects & 1 == 0 && matches!(self.last, b'[' | b','));
        match byte {
            b',' | b']' | b'\n' | b'\r' if self.depth == 0 && at > 0 => {
                return Some(End::Closed(at));
            }
            b'\n' | b'\r' if self.depth > DEPTH_MAX => return Some(End::Broken(at)),
            b'\n' => self.line_ends += 1,
            b'"' => self.is_in_string = true,
            b'{' if !may_open => return Some(End::Broken(at)),
            b'{' | b'[' => {
                (self.depth, self.objects) =
                    (self.depth + 1, self.objects << 1 | u64::from(byte == b'{'))
            }
            b'}' | b']' if self.depth <= 1 => return Some(End::Closed(at + 1)),
            b'}' | b']' => (self.depth, self.objects) = (self.depth - 1, self.objects >> 1),
            _ => {}
        }
        if !byte.is_ascii_whitespace() {
            self.last = byte;
        }
        None
    }
}

/// Whether a line is surely no more and no less than one record, as nearly all are.
#[inline]
pub(crate) fn is_one_record(line: &[u8]) -> bool {
    match line.trim_ascii() {
        [b'{', inner @ .., b'}'] => !memchr::memchr_iter(b'}', inner)
            .any(|at| inner[at + 1..].trim_ascii_start().starts_with(b"{")),
        [b'{' | b'[' | RECORD_SEPARATOR, ..] => false,
        _ => true,
    }
}

/// Whether a line is one object up to its closing bracket, which nothing can lengthen.
pub(crate) fn is_whole_object(line: &[u8]) -> bool {
    let text = line.trim_ascii();
    let mut scanner = Scanner::default();
    let end = text.iter().enumerate().find_map(|(at, byte)| scanner.take(at, *byte));
    text.starts_with(b"{\"") && matches!(end, Some(End::Closed(length)) if length == text.len())
}

/// Whether the bracket at `at` opens an array of objects, and not a line like `[INFO] started`.
fn opens_array(buffer: &mut Buffer, at: usize) -> io::Result<bool> {
    let (next, byte) = buffer.skip(at + 1, |byte| byte.is_ascii_whitespace())?;
    Ok(matches!(byte, Some(b'{' | b']') | None) || buffer.unread()[at..next].contains(&b'\n'))
}

/// Whether the first line starts something that is not one object on one line.
pub(crate) fn starts_other_layout(buffer: &mut Buffer) -> io::Result<bool> {
    let at = buffer.skip(0, |byte| matches!(byte, b' ' | b'\t'))?;
    let mut scanner = Scanner::default();
    Ok(match at {
        (_, Some(RECORD_SEPARATOR)) => true,
        (at, Some(b'[')) => opens_array(buffer, at)?,
        (at, Some(b'{')) => match scanner.scan(buffer, at, false)? {
            End::Closed(end) => {
                buffer.unread()[..end].iter().any(|byte| matches!(byte, b'\n' | b'\r'))
                    || matches!(
                        buffer.skip(end, |byte| matches!(byte, b' ' | b'\t'))?.1,
                        Some(b'{' | b'[' | b',')
                    )
            }
            End::Broken(_) | End::TooFar => member_indent(buffer)?.is_some(),
            End::OfFile => true,
        },
        _ => false,
    })
}

/// The indent of the second line, if that looks like a member of a pretty-printed object.
fn member_indent(buffer: &mut Buffer) -> io::Result<Option<usize>> {
    let Some(first) = buffer.line_end(0, Ends::FeedOrReturn)? else { return Ok(None) };
    let (at, byte) = buffer.skip(first.next, |byte| matches!(byte, b' ' | b'\t'))?;
    Ok((at > first.next && byte == Some(b'"')).then_some(at - first.next))
}

/// Passes over what lies between records, and counts its lines. Returns whether a record follows.
pub(crate) fn skip_separators(
    buffer: &mut Buffer,
    layout: &mut Layout,
    line: &mut i64,
) -> io::Result<bool> {
    while let Some(byte) = buffer.byte_at(0)? {
        let length = match byte {
            b'\n' | b'\r' | b' ' | b'\t' | b',' | 0 | RECORD_SEPARATOR => 1,
            0xef if buffer.byte_at(2)?.is_some()
                && buffer.unread().starts_with("\u{feff}".as_bytes()) =>
            {
                3
            }
            b'[' if *layout != Layout::Array && opens_array(buffer, 0)? => 1,
            b']' if *layout == Layout::Array => 1,
            _ => return Ok(true),
        };
        match byte {
            b'[' => *layout = Layout::Array,
            b']' => *layout = Layout::Objects,
            b'\n' => *line += 1,
            b'\r' => *line += i64::from(buffer.byte_at(1)? != Some(b'\n')),
            _ => {}
        }
        buffer.consume(length);
    }
    Ok(false)
}

/// An object, an array's element, or what has to be rejected in their place.
pub(crate) fn next_record(buffer: &mut Buffer, layout: Layout) -> io::Result<Extent> {
    let mut scanner = Scanner::default();
    let end = match buffer.unread()[0] == b'{' || layout == Layout::Array {
        true => scanner.scan(buffer, 0, true)?,
        false => End::Broken(usize::MAX),
    };
    let line_ends = scanner.line_ends;
    let unread = buffer.unread().len();
    let (length, is_unfinished) = match end {
        End::Closed(length) => (length, false),
        End::Broken(at)
            if at < unread
                && (line_ends == 0 && buffer.unread()[at] == b'{' || at >= buffer.kept_max) =>
        {
            (at, false)
        }
        // A line that was cut off must not take the whole lines after it.
        End::OfFile if !second_line_opens(buffer)? => (unread, true),
        _ => return broken_record(buffer),
    };
    Ok(Extent { length, line_ends, is_unfinished })
}

fn second_line_opens(buffer: &mut Buffer) -> io::Result<bool> {
    Ok(buffer
        .line_end(0, Ends::FeedOrReturn)?
        .is_some_and(|first| buffer.unread().get(first.next) == Some(&b'{')))
}

/// The first line. If it starts a pretty-printed object, the record goes on until the next one
/// opens, so that the objects inside it are not taken for records.
fn broken_record(buffer: &mut Buffer) -> io::Result<Extent> {
    let indent = member_indent(buffer)?;
    let mut end = buffer.first_line_end(Ends::FeedOrReturn)?;
    let mut line_ends = 0;
    while let Some(indent) = indent
        && let Some(next) = buffer.line_end(end.next, Ends::FeedOrReturn)?
        && next.next > end.next
    {
        let line = &buffer.unread()[end.next..next.text];
        if line.len() - line.trim_ascii_start().len() < indent
            && matches!(line.trim_ascii_start(), [b'{' | b']', ..])
        {
            break;
        }
        end = next;
        line_ends += 1;
    }
    // The rest of a line that is too long is dropped with it.
    let length = if end.text == buffer.kept_max {
        end.next - usize::from(!end.is_missing)
    } else {
        end.text
    };
    Ok(Extent { length, line_ends, is_unfinished: end.is_missing })
}
