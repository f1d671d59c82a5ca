//! A file in UTF-16 as UTF-8. Unlike a general decoder, it can start again in the middle.

use std::collections::VecDeque;
use std::io;

use serde::{Deserialize, Serialize};

use crate::plain_file::PlainFile;

const MARK_BYTES: u64 = 2;
/// Enough to reach back over the longest record.
const PLACES_MAX: usize = 1024;
/// So many characters in a row are no short lines that end in zero bytes.
const TELLING_UNITS: usize = 8;

/// A point between two characters.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) file_offset: u64,
    text_offset: u64,
    is_big_endian: bool,
}

pub(crate) struct Utf16File {
    pub(crate) file: PlainFile,
    next: Place,
    /// Where the latest reads began.
    places: VecDeque<Place>,
    /// The text before this offset is not handed on.
    wanted_from: u64,
    raw: Vec<u8>,
}

impl Place {
    /// After the byte order mark, if the file starts with one.
    pub(crate) fn first(head: &[u8]) -> Option<Self> {
        let is_big_endian = head.starts_with(b"\xfe\xff");
        let first = Self { file_offset: MARK_BYTES, text_offset: 0, is_big_endian };
        (is_big_endian || head.starts_with(b"\xff\xfe")).then_some(first)
    }
}

/// Whether a file starts with ASCII text in UTF-16, and so without a byte order mark.
pub(crate) fn lacks_mark(head: &[u8]) -> bool {
    let Some(units) = head.as_chunks::<2>().0.get(..TELLING_UNITS) else { return false };
    let is_text = |unit: u16| matches!(unit, 0x09 | 0x0a | 0x0d | 0x20..0x7f);
    [u16::from_le_bytes, u16::from_be_bytes]
        .iter()
        .any(|read| units.iter().copied().map(read).all(is_text))
}

impl Utf16File {
    /// `wanted_from` is an offset in the text, at or after `place`.
    pub(crate) fn new(file: PlainFile, place: Place, wanted_from: u64) -> Self {
        Self { file, next: place, places: VecDeque::new(), wanted_from, raw: Vec::new() }
    }

    /// From where to decode, to get to this offset in the text.
    pub(crate) fn place_before(&self, text_offset: u64) -> Option<Place> {
        self.places.iter().rev().find(|place| place.text_offset <= text_offset).copied()
    }

    pub(crate) fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        loop {
            let unwanted = self.wanted_from.saturating_sub(self.next.text_offset) as usize;
            let length = self.decode(into)?;
            if length == 0 || unwanted < length {
                into.copy_within(unwanted.min(length)..length, 0);
                return Ok(length.saturating_sub(unwanted));
            }
        }
    }

    /// A character that the file ends inside is left for later.
    fn decode(&mut self, into: &mut [u8]) -> io::Result<usize> {
        // Two bytes become three at most.
        self.raw.resize(into.len() / 3 * 2, 0);
        self.file.offset = self.next.file_offset;
        let raw_bytes = self.file.read(&mut self.raw)?;
        let unit = if self.next.is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
        let (mut pairs, _) = self.raw[..raw_bytes].as_chunks::<2>();
        if pairs.last().is_some_and(|last| (0xd800..0xdc00).contains(&unit(*last))) {
            pairs = &pairs[..pairs.len() - 1];
        }
        let mut length = 0;
        for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
            let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
            length += character.encode_utf8(&mut into[length..]).len();
        }
        if self.places.len() == PLACES_MAX {
            self.places.pop_front();
        }
        self.places.push_back(self.next);
        self.next.file_offset += 2 * pairs.len() as u64;
        self.next.text_offset += length as u64;
        Ok(length)
    }
}
