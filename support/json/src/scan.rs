//! Validates a JSON document in one pass that builds nothing, and stops only at the wanted keys.
//! It accepts what `serde_json` does, as the tests check, and takes about half as long.
//!
//! Each function takes the position where something starts, and returns the position after it.

use wide::u8x16;

use crate::search::is_same;
use crate::tree::PathTree;
use crate::unescape::unescape;

pub const DEPTH_MAX: usize = 512;
const BLOCK_BYTES: usize = u64::BITS as usize;

/// Each node lists the numbers of the fields whose paths end at it.
pub type WantedPaths = PathTree<Vec<usize>>;

/// It calls `found` with the number and the text of each wanted value.
pub struct Scan<'a, F> {
    text: &'a str,
    bytes: &'a [u8],
    found: F,
    /// The last wanted string that had escapes, without them.
    unescaped: &'a mut String,
    depth: usize,
    block_at: usize,
    /// A bit for each byte of the block that is a quote, a backslash or a control character.
    stops: u64,
    /// Whether the last string that was scanned had escapes.
    has_escapes: bool,
}

impl<'a, F: FnMut(usize, &str)> Scan<'a, F> {
    pub fn new(text: &'a str, unescaped: &'a mut String, found: F) -> Self {
        let bytes = text.as_bytes();
        Self {
            text,
            bytes,
            found,
            unescaped,
            depth: 0,
            block_at: 0,
            stops: stops_in(bytes),
            has_escapes: false,
        }
    }

    /// Whether the text is exactly one valid JSON value.
    #[inline]
    pub fn document(&mut self, root: &WantedPaths) -> bool {
        self.value(0, Some(root)) == Some(self.bytes.len())
    }

    pub fn is_too_deep(&self) -> bool {
        self.depth > DEPTH_MAX
    }

    #[inline(always)]
    fn value(&mut self, at: usize, node: Option<&WantedPaths>) -> Option<usize> {
        // Most values are strings, and one comparison is cheaper than a table of jumps.
        let (at, first) =
            if self.bytes.get(at) == Some(&b'"') { (at, b'"') } else { self.token(at)? };
        let end = match first {
            b'"' => self.string(at),
            b'{' => self.object(at, node),
            b'[' => self.array(at, node),
            _ => self.scalar(at),
        }?;
        if let Some(WantedPaths { paths: ending, .. }) = node.filter(|node| !node.paths.is_empty())
        {
            // A string gives its contents, and any other value but null its JSON.
            match first {
                b'n' => {}
                b'"' if self.has_escapes => {
                    unescape(&self.text[at + 1..end - 1], self.unescaped)?;
                    ending.iter().for_each(|field| (self.found)(*field, self.unescaped));
                }
                b'"' => self.keep(ending, &self.text[at + 1..end - 1]),
                _ => self.keep(ending, &self.text[at..end]),
            }
        }
        Some(end)
    }

    #[inline(always)]
    fn keep(&mut self, fields: &[usize], text: &str) {
        for field in fields {
            (self.found)(*field, text);
        }
    }

    fn object(&mut self, at: usize, node: Option<&WantedPaths>) -> Option<usize> {
        let children = node.map_or(&[][..], |node| &node.members);
        // A bit for each wanted key that has not been seen yet.
        let mut wanted = (1u128 << children.len()) - 1;
        self.members(at, b'}', |scan, key_at| {
            let key_at = scan.past(b'"', key_at)? - 1;
            let key_end = scan.string(key_at)?;
            let value_at = scan.past(b':', key_end)?;
            if wanted != 0
                && let Some(found) = scan.find(children, key_at, key_end)
                && wanted >> found & 1 == 1
            {
                wanted &= !(1 << found);
                return scan.value(value_at, Some(&children[found].1));
            }
            scan.value(value_at, None)
        })
    }

    /// The index in `children` of the quoted key at `at..end`.
    #[inline(always)]
    fn find(&mut self, children: &[(String, WantedPaths)], at: usize, end: usize) -> Option<usize> {
        let key = if self.has_escapes {
            unescape(&self.text[at + 1..end - 1], self.unescaped)?;
            self.unescaped.as_bytes()
        } else {
            &self.bytes[at + 1..end - 1]
        };
        let is_key = |name: &[u8]| is_same(name, key);
        children.iter().position(|(name, _)| is_key(name.as_bytes()))
    }

    fn array(&mut self, at: usize, node: Option<&WantedPaths>) -> Option<usize> {
        let mut index = 0;
        self.members(at, b']', |scan, at| {
            let found = node.and_then(|node| node.element(index));
            index += 1;
            scan.value(at, found)
        })
    }

    /// Calls `member` for each item between the bracket at `at` and its `closing` bracket.
    #[inline(always)]
    fn members(
        &mut self,
        at: usize,
        closing: u8,
        mut member: impl FnMut(&mut Self, usize) -> Option<usize>,
    ) -> Option<usize> {
        self.depth += 1;
        let (mut at, mut next) = self.token(at + 1).filter(|_| !self.is_too_deep())?;
        while next != closing {
            let end = member(self, at)?;
            match self.past(b',', end) {
                Some(following) => at = following,
                None => (at, next) = self.token(end).filter(|(_, byte)| *byte == closing)?,
            }
        }
        self.depth -= 1;
        Some(at + 1)
    }

    #[inline(always)]
    fn past(&self, expected: u8, at: usize) -> Option<usize> {
        if self.bytes.get(at) == Some(&expected) {
            return Some(at + 1);
        }
        self.token(at).filter(|(_, byte)| *byte == expected).map(|(at, _)| at + 1)
    }

    /// The first byte from `at` on that is not white space, and where it is.
    #[inline(always)]
    fn token(&self, mut at: usize) -> Option<(usize, u8)> {
        loop {
            match *self.bytes.get(at)? {
                byte @ b'!'.. => return Some((at, byte)),
                b' ' | b'\t' | b'\n' | b'\r' => at += 1,
                _ => return None,
            }
        }
    }

    #[inline(always)]
    fn string(&mut self, at: usize) -> Option<usize> {
        self.has_escapes = false;
        let mut at = self.string_stop(at + 1)?;
        while self.bytes[at] != b'"' {
            self.has_escapes = true;
            at = self.string_stop(at + escape_length(&self.bytes[at..])?)?;
        }
        Some(at + 1)
    }

    /// The next quote, backslash or control character. One look at a block serves several strings.
    #[inline(always)]
    fn string_stop(&mut self, mut at: usize) -> Option<usize> {
        loop {
            if at - self.block_at >= BLOCK_BYTES {
                // The last block ends with the text, where that is long enough.
                self.bytes.get(at)?;
                self.block_at = at.min(self.bytes.len().saturating_sub(BLOCK_BYTES));
                self.stops = stops_in(&self.bytes[self.block_at..]);
            }
            match self.stops >> (at - self.block_at) {
                0 => at = self.block_at + BLOCK_BYTES,
                stops => return Some(at + stops.trailing_zeros() as usize),
            }
        }
    }

    fn scalar(&self, at: usize) -> Option<usize> {
        let digits = |at: usize| {
            let count = leading_digits(self.bytes.get(at..)?);
            (count > 0).then_some(at + count)
        };
        let mut at = match &self.bytes[at..] {
            [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => return Some(at + 4),
            [b'f', b'a', b'l', b's', b'e', ..] => return Some(at + 5),
            [b'0', ..] => at + 1,
            [b'-', b'0', ..] => at + 2,
            [b'-', ..] => digits(at + 1)?,
            _ => digits(at)?,
        };
        if self.bytes.get(at) == Some(&b'.') {
            at = digits(at + 1)?;
        }
        match &self.bytes[at..] {
            [b'e' | b'E', b'+' | b'-', ..] => digits(at + 2),
            [b'e' | b'E', ..] => digits(at + 1),
            _ => Some(at),
        }
    }
}

/// A bit for each quote, backslash and control character in the first block of `bytes`.
#[inline(never)]
fn stops_in(bytes: &[u8]) -> u64 {
    let Some(block) = bytes.first_chunk::<BLOCK_BYTES>() else {
        let mut padded = [b' '; BLOCK_BYTES];
        padded[..bytes.len()].copy_from_slice(bytes);
        return stops_in(&padded);
    };
    block.as_chunks().0.iter().rev().fold(0, |stops, lane| {
        let lane = u8x16::from(*lane);
        let is_control = lane.min(u8x16::splat(0x1f)).simd_eq(lane);
        let is_stop =
            lane.simd_eq(u8x16::splat(b'"')) | lane.simd_eq(u8x16::splat(b'\\')) | is_control;
        stops << 16 | u64::from(is_stop.to_bitmask())
    })
}

#[inline]
fn escape_length(rest: &[u8]) -> Option<usize> {
    match rest {
        [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Some(2),
        [b'\\', b'u', code @ ..] => code.get(..4)?.iter().all(u8::is_ascii_hexdigit).then_some(6),
        _ => None,
    }
}

/// How many digits `bytes` start with. One look at eight bytes serves most numbers.
#[inline(always)]
fn leading_digits(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let mut count = 0;
    while let Some(word) = bytes[count..].first_chunk() {
        let values = u64::from_le_bytes(*word) ^ (ONES * u64::from(b'0'));
        // A byte's high bit is set if it is above 9. A carry spoils only the bytes after that one.
        match (values.wrapping_add(ONES * (0x80 - 10)) | values) & (ONES * 0x80) {
            0 => count += 8,
            others => return count + others.trailing_zeros() as usize / 8,
        }
    }
    count + bytes[count..].iter().take_while(|byte| byte.is_ascii_digit()).count()
}
